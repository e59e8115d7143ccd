"""True ground metres and true north, in any CRS."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike
from pyproj.exceptions import ProjError

from aerialscan.errors import DataError
from aerialscan.geo.proj_data import own_proj_data

# pyproj's wheel prefers its own database, but conda's build follows the environment.
if _own_data := own_proj_data(Path(pyproj.__file__).parent / "proj_dir" / "share" / "proj"):
    pyproj.datadir.set_data_dir(_own_data)

_GEOD = pyproj.Geod(ellps="WGS84")
LON_LAT = "OGC:CRS84"
Shapes = TypeVar("Shapes")
"""One geometry, or an array of them."""


class PlacementError(DataError, ProjError):
    """Coordinates have no counterpart in another CRS."""

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)  # ProjError would append whatever PROJ last complained of.


@cache
def parsed_crs(crs: str | None) -> pyproj.CRS | None:
    return pyproj.CRS(crs) if crs else None


def known_crs(crs: str | None) -> str | None:
    """None for the placeholders that programs write, since a GeoPackage cannot leave the CRS out."""
    parsed = parsed_crs(crs)
    return crs if parsed and not parsed.name.lower().startswith("undefined") else None


@cache
def _transformer(source: str, target: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def reproject(geometry: Shapes, source: str | None, target: str | None, lenient: bool = False) -> Shapes:
    """A shape beyond the reach of either CRS raises a PlacementError, or with `lenient` becomes None.

    PROJ gives infinity there, as a UTM zone does a quarter of the way round the earth.
    """
    if source == target:
        return geometry
    moved = shapely.transform(geometry, _transformer(source, target).transform, interleaved=False)
    xy, owners = shapely.get_coordinates(moved, return_index=True)
    lost = owners[~np.isfinite(xy).all(1)]
    if not lost.size:
        return moved
    if not lenient:
        raise PlacementError(
            f"some features in {pyproj.CRS(source).name} lie beyond where {pyproj.CRS(target).name} is "
            "defined: check their CRS, and keep places that are far apart in files of their own"
        )
    shapes = np.array(moved, object)
    shapes.flat[lost] = None
    return cast(Shapes, shapes[()])


@cache
def world_width(crs: str | None) -> float | None:
    """The distance after which x repeats itself: 360 in degrees, and the equator's length in a Mercator."""
    parsed = parsed_crs(crs)
    if not (parsed and parsed.geodetic_crs):
        return None
    if parsed.is_geographic:
        return round(2 * np.pi / parsed.axis_info[0].unit_conversion_factor, 6)
    # In a cylindrical projection x is the same at all latitudes, and half the world's width at 180° apart.
    x, _ = _transformer(LON_LAT, crs).transform([-89, 91, -89, 91], [0, 0, 50, 50])
    if np.isfinite(x).all() and np.allclose(x[:2], x[2:], rtol=1e-4) and x[0] != x[1]:
        return 2 * abs(x[1] - x[0])
    return None


def unwrapped(geometry: Shapes, crs: str | None, near_x: float | None = None) -> Shapes:
    """With each shape that a reprojection tore at the antimeridian in one piece, and by choice near an x."""
    world = world_width(crs)
    if not world:
        return geometry
    xy, owners = shapely.get_coordinates(geometry, return_index=True)
    first_x = xy[np.searchsorted(owners, owners), 0]
    if near_x is not None:
        first_x -= world * np.round((first_x - near_x) / world)
    xy[:, 0] -= world * np.round((xy[:, 0] - first_x) / world)
    return shapely.transform(geometry, lambda _: xy)


def angle_between(a_deg: np.ndarray, b_deg: np.ndarray, period_deg: float = 360) -> np.ndarray:
    return np.abs((a_deg - b_deg + period_deg / 2) % period_deg - period_deg / 2)


@dataclass(frozen=True)
class Ground:
    """How map coordinates lie on the ground.

    `flat_unit_m` is set where the map is not tied to the earth (a site grid, or bare pixels):
    a unit is then that long everywhere, and up counts as north.
    """

    crs: str | None
    flat_unit_m: float | None = None

    @staticmethod
    @cache
    def of(crs: str) -> "Ground":
        parsed = pyproj.CRS(crs)
        return Ground(crs, None if parsed.geodetic_crs else parsed.axis_info[0].unit_conversion_factor)

    def lon_lat(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return _transformer(self.crs, LON_LAT).transform(x, y)

    def step_m(self, x: ArrayLike, y: ArrayLike, dx: ArrayLike, dy: ArrayLike) -> np.ndarray:
        """Metres east and north (last axis) of a short step (dx, dy) from each point."""
        x, y, dx, dy = (np.array(part, float) for part in np.broadcast_arrays(x, y, dx, dy))
        if self.flat_unit_m:
            return np.stack([dx, dy], -1) * self.flat_unit_m
        # Lists, since pyproj takes an array of one element for a scalar.
        start = self.lon_lat(x.ravel().tolist(), y.ravel().tolist())
        end = self.lon_lat((x + dx).ravel().tolist(), (y + dy).ravel().tolist())
        azimuth, _, length = np.reshape(_GEOD.inv(*start, *end), (3, *x.shape))
        return np.stack([length * np.sin(np.radians(azimuth)), length * np.cos(np.radians(azimuth))], -1)

    def azimuth_deg(self, x: ArrayLike, y: ArrayLike, dx: ArrayLike, dy: ArrayLike) -> np.ndarray:
        """The direction of each short step, clockwise from true north."""
        step = self.step_m(x, y, dx, dy)
        return np.degrees(np.arctan2(step[..., 0], step[..., 1])) % 360

    def area_m2(self, polygons: np.ndarray) -> np.ndarray:
        """Map areas times the scale at each centroid, which holds for shapes up to a city's size."""
        area = shapely.area(polygons)
        x, y = shapely.get_coordinates(shapely.centroid(polygons)).T
        step = np.sqrt(area) / 100
        right, up = self.step_m(x, y, step, 0), self.step_m(x, y, 0, step)
        return np.abs(right[:, 0] * up[:, 1] - right[:, 1] * up[:, 0]) * 100**2

    def local(self, x: float, y: float) -> "Ground":
        """A conformal map in metres, true to scale and north at this point."""
        lon, lat = self.lon_lat(x, y)
        return Ground(pyproj.CRS(proj="stere", lon_0=lon, lat_0=lat, datum="WGS84").to_wkt())

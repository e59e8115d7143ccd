"""True ground metres and true north, in any CRS."""

from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

_GEOD = pyproj.Geod(ellps="WGS84")
LON_LAT = "OGC:CRS84"
Shapes = TypeVar("Shapes")
"""One geometry, or an array of them."""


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


def reproject(geometry: Shapes, source: str | None, target: str | None) -> Shapes:
    if source == target:
        return geometry
    return shapely.transform(geometry, _transformer(source, target).transform, interleaved=False)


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

"""The flat map in true metres on which every analysis works."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj
import shapely

from aerialscan.geo.ground import LON_LAT, Ground, parsed_crs, reproject

_EARTH_RADIUS_M = 6_371_000
_LONGEST_EDGE_M = 200
_NEAR_ANTIMERIDIAN = 10 / 360
"""As a share of the world's width."""


@dataclass(frozen=True)
class Plane:
    ground: Ground
    """The map of the result."""
    local_crs: str | None = None
    """A CRS in metres around the result, if it lies on the earth."""
    middle_x: float = 0.0
    """On the map. It tells on which side of the antimeridian the result's coordinates lie."""

    @staticmethod
    def around(ground: Ground, x: float, y: float) -> "Plane":
        return Plane(ground) if ground.flat_unit_m else Plane(ground, ground.local(x, y).crs, x)

    def to_metres(self, shapes: np.ndarray, source: Ground | None = None) -> np.ndarray:
        source = source or self.ground
        if unit_m := source.flat_unit_m:
            return shapely.transform(shapes, lambda xy: xy * unit_m)
        return reproject(shapes, source.crs, self.local_crs)

    def to_map(self, shapes: np.ndarray, source: Ground | None = None) -> np.ndarray:
        """From the plane, or from another map. Across the antimeridian, x runs on as it does in a raster."""
        if unit_m := self.ground.flat_unit_m:
            return shapes if source else shapely.transform(shapes, lambda xy: xy / unit_m)
        on_map = reproject(shapes, source.crs if source else self.local_crs, self.ground.crs)
        return _unwrapped(on_map, self.middle_x, _world_width(self.ground))


def with_short_edges(shapes: np.ndarray, ground: Ground) -> np.ndarray:
    """An edge that is straight in one CRS bends in another, so a long one needs points along it."""
    crs = parsed_crs(ground.crs)
    if crs is None or ground.flat_unit_m:
        return shapes
    unit_m = crs.axis_info[0].unit_conversion_factor * (_EARTH_RADIUS_M if crs.is_geographic else 1)
    shapes = _joined_across_antimeridian(shapes, _world_width(ground))
    long = shapely.length(shapes) > 2 * _LONGEST_EDGE_M / unit_m
    shapes[long] = shapely.segmentize(shapes[long], _LONGEST_EDGE_M / unit_m)
    return shapes


@cache
def _world_width(ground: Ground) -> float:
    """The jump in x at the antimeridian, in map units. Infinite for a map that has none, such as UTM."""
    crs = parsed_crs(ground.crs)
    assert crs is not None
    unit = crs.axis_info[0].unit_conversion_factor
    if crs.is_geographic:
        return round(2 * math.pi / unit, 6)
    west, east = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform([-180, 180], [0, 0])[0]
    return east - west if (east - west) * unit > _EARTH_RADIUS_M else math.inf


def _unwrapped(shapes: np.ndarray, middle_x: float, world_width: float) -> np.ndarray:
    """With each x moved by whole turns of the earth to lie nearest to `middle_x`."""
    if math.isinf(world_width):
        return shapes

    def unwrap(xy: np.ndarray) -> np.ndarray:
        turns = np.nan_to_num(np.round((xy[:, 0] - middle_x) / world_width), posinf=0, neginf=0)
        return xy - np.outer(turns, (world_width, 0))

    return shapely.transform(shapes, unwrap)


def _joined_across_antimeridian(shapes: np.ndarray, world_width: float) -> np.ndarray:
    """A shape with all its points just east and west of it is a small one, not a belt round the earth."""
    shapes = shapes.copy()
    left, _, right, _ = shapely.bounds(shapes).T
    for index in np.flatnonzero(right - left > world_width / 2):
        (joined,) = _unwrapped(shapes[[index]], world_width / 2, world_width)
        if 0 < joined.bounds[2] - joined.bounds[0] < _NEAR_ANTIMERIDIAN * world_width:
            shapes[index] = joined
    return shapes

"""The flat map in true metres on which every analysis works."""

from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.geo.ground import Ground, parsed_crs, reproject, unwrapped, world_width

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
        return unwrapped(on_map, self.ground.crs, self.middle_x)


def with_short_edges(shapes: np.ndarray, ground: Ground) -> np.ndarray:
    """An edge that is straight in one CRS bends in another, so a long one needs points along it."""
    crs = parsed_crs(ground.crs)
    if crs is None or ground.flat_unit_m:
        return shapes
    unit_m = crs.axis_info[0].unit_conversion_factor * (_EARTH_RADIUS_M if crs.is_geographic else 1)
    shapes = _joined_across_antimeridian(shapes, ground)
    long = shapely.length(shapes) > 2 * _LONGEST_EDGE_M / unit_m
    shapes[long] = shapely.segmentize(shapes[long], _LONGEST_EDGE_M / unit_m)
    return shapes


def _joined_across_antimeridian(shapes: np.ndarray, ground: Ground) -> np.ndarray:
    """A shape with all its points just east and west of it is a small one, not a belt round the earth."""
    shapes, world = shapes.copy(), world_width(ground.crs)
    if world:
        left, _, right, _ = shapely.bounds(shapes).T
        wide = np.flatnonzero(right - left > world / 2)
        joined = unwrapped(shapes[wide], ground.crs)
        left, _, right, _ = shapely.bounds(joined).T
        is_small = (right > left) & (right - left < _NEAR_ANTIMERIDIAN * world)
        shapes[wide[is_small]] = joined[is_small]
    return shapes

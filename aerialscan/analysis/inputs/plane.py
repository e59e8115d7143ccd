"""The flat map in true metres on which every analysis works."""

from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.geo.ground import Ground, parsed_crs, reproject

_EARTH_RADIUS_M = 6_371_000
_LONGEST_EDGE_M = 200


@dataclass(frozen=True)
class Plane:
    """`ground` is the map of the result, and `local` a CRS in metres around it, if it lies on the earth."""

    ground: Ground
    local: str | None

    @staticmethod
    def around(ground: Ground, x: float, y: float) -> "Plane":
        return Plane(ground, None if ground.flat_unit_m else ground.local(x, y).crs)

    def to_metres(self, shapes: np.ndarray, source: Ground | None = None) -> np.ndarray:
        source = source or self.ground
        if unit_m := source.flat_unit_m:
            return shapely.transform(shapes, lambda xy: xy * unit_m)
        return reproject(shapes, source.crs, self.local)

    def to_map(self, shapes: np.ndarray) -> np.ndarray:
        if unit_m := self.ground.flat_unit_m:
            return shapely.transform(shapes, lambda xy: xy / unit_m)
        return reproject(shapes, self.local, self.ground.crs)


def with_short_edges(shapes: np.ndarray, ground: Ground) -> np.ndarray:
    """An edge that is straight in one CRS bends in another, so a long one needs points along it."""
    crs = parsed_crs(ground.crs)
    if crs is None or ground.flat_unit_m:
        return shapes
    unit_m = crs.axis_info[0].unit_conversion_factor * (_EARTH_RADIUS_M if crs.is_geographic else 1)
    shapes, long = shapes.copy(), shapely.length(shapes) > 2 * _LONGEST_EDGE_M / unit_m
    shapes[long] = shapely.segmentize(shapes[long], _LONGEST_EDGE_M / unit_m)
    return shapes

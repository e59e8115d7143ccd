"""What the layers' painters share: cutting features to the view, measuring them, and a sheet."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.geo.grid import Grid, transformed
from aerialscan.pictures.legend import em_px
from aerialscan.pictures.sheet import Sheet

POINTS, LINES, POLYGONS = range(3)
_DETAIL_PX = 0.2


@dataclass(frozen=True)
class Parts:
    """Single shapes within the view."""

    feature: np.ndarray
    """Which feature each belongs to."""
    on_map: np.ndarray
    in_pixels: np.ndarray

    def __iter__(self) -> Iterator[tuple[int, shapely.Geometry]]:
        return zip(self.feature.tolist(), self.in_pixels, strict=True)


class Pen:
    def __init__(self, view: Grid, over_imagery: bool) -> None:
        self.view, self.over_imagery = view, over_imagery
        self.sheet = Sheet(view.width, view.height)
        self.mm_px = em_px(view) / 4.5
        """Symbols are sized in millimetres, as in QGIS."""
        self._seen = view.outline(view.ground.crs)

    def parts(self, geometry: np.ndarray, dimension: int) -> Parts:
        """Shapes of another dimension, such as a line among polygons, are left out."""
        parts, feature = shapely.get_parts(geometry, return_index=True)
        # Each point on its own, since an intersection would merge those that coincide.
        crossing = ~shapely.covers(self._seen, parts)
        parts[crossing] = shapely.intersection(parts[crossing], self._seen)
        parts, whole = shapely.get_parts(parts, return_index=True)
        keep = (shapely.get_dimensions(parts) == dimension) & ~shapely.is_empty(parts)
        in_pixels = shapely.simplify(transformed(parts[keep], ~self.view.transform), _DETAIL_PX)
        return Parts(feature[whole][keep], parts[keep], in_pixels)

    def areas_m2(self, polygons: Parts) -> np.ndarray:
        return self.view.ground.area_m2(polygons.on_map)

    def lengths_m(self, lines: Parts) -> np.ndarray:
        points, line = shapely.get_coordinates(lines.on_map, return_index=True)
        joined = line[1:] == line[:-1]
        steps_m = self.view.ground.step_m(*points[:-1][joined].T, *np.diff(points, axis=0)[joined].T)
        return np.bincount(line[1:][joined], np.hypot(*steps_m.T), len(lines.on_map))

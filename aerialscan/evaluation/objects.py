"""Lots and crossings, counted as objects. One is confirmed if the other side covers at least half of it.

Nothing is matched one to one, since two crossings that touch at a corner are one shape or two by chance.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio import features

from aerialscan.geo.grid import Grid
from aerialscan.imagery.settings import gdal_settings
from aerialscan.surfaces.rasterize import rasterize

_SMALLEST_M2 = 2
"""Less of an object than this is a scrap that the edge of the labels has cut off."""
_ENOUGH_M2 = 100
"""An object is judged if half of it lies on labelled ground, or this much."""


@dataclass(frozen=True)
class Judged:
    count: int = 0
    confirmed: int = 0

    def __add__(self, other: "Judged") -> "Judged":
        return Judged(self.count + other.count, self.confirmed + other.confirmed)


def judge(shapes: np.ndarray, is_confirming: np.ndarray, is_known: np.ndarray, grid: Grid) -> Judged:
    """`shapes` are in the pixels of `grid`, which the two masks cover."""
    number = rasterize(shapely.STRtree(shapes), np.arange(1, len(shapes) + 1, dtype=np.int32), grid.box)
    known_px, confirmed_px = (
        np.bincount(number[mask & (number > 0)], minlength=len(shapes) + 1)[1:]
        for mask in (is_known, is_known & is_confirming)
    )
    pixel_m2 = grid.pixel_m.prod()
    needed_px = np.clip(shapely.area(shapes) / 2, _SMALLEST_M2 / pixel_m2, _ENOUGH_M2 / pixel_m2)
    judged = known_px >= needed_px
    return Judged(int(judged.sum()), int((judged & (2 * confirmed_px >= known_px)).sum()))


def objects_in(mask: np.ndarray) -> np.ndarray:
    """Its connected parts, as polygons in its pixels."""
    with gdal_settings():
        parts = [shapely.geometry.shape(shape) for shape, _ in features.shapes(mask.view(np.uint8), mask)]
    return np.array(parts, object)

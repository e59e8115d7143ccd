"""The map's pixels: upright in the result's CRS, and square on the ground."""

import math

import numpy as np
import shapely
from affine import Affine

from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground, parsed_crs
from aerialscan.pictures.request import Bounds, Request
from aerialscan.pictures.result import DrawnResult

_MARGIN_M = 10
"""Around features where no coverage says what was scanned, so that the outermost cars are whole."""
_FINEST_PIXEL_M = 0.001


def choose_view(result: DrawnResult, request: Request, scenes_extent: Bounds | None = None) -> Grid:
    extents = [shapely.box(*bounds) for bounds in (result.extent(), scenes_extent) if bounds]
    if not extents:
        raise DataError(f"{result.path} has neither features nor coverage, so there is nothing to draw")
    extent = shapely.total_bounds(extents)
    unit_m = _unit_m(result.ground, extent)
    if not (unit_m > 0).all():
        raise DataError(f"{result.path} has coordinates that do not fit its CRS: assign it the right one")
    if not scenes_extent and not any(row.geometry for row in result.coverage):
        extent += np.concatenate([-_MARGIN_M / unit_m, _MARGIN_M / unit_m])
    if request.bbox:
        overlaps = shapely.box(*request.bbox).intersects(shapely.box(*extent))
        unit_m = _unit_m(result.ground, np.array(request.bbox, float))
        if not overlaps or not (unit_m > 0).all():
            spanned = ",".join(f"{value:.9g}" for value in extent)
            raise DataError(
                f"--bbox does not fit {result.path}, which spans {spanned}: give it in those coordinates"
            )
        extent = np.array(request.bbox, float)
    return _grid(result.ground, extent, unit_m, request.size)


def metres_per_pixel(view: Grid, points: np.ndarray) -> np.ndarray:
    """At each point on the map, (to the next column, to the next row) × (east, north)."""
    t = view.transform
    return view.ground.step_m(points[:, :1], points[:, 1:], [t.a, t.b], [t.d, t.e])


def north_px(view: Grid) -> np.ndarray | None:
    """The direction of true north on the picture, where the result has a place on earth."""
    if view.ground.flat_unit_m:
        return None
    step = np.linalg.inv(view.axes_m)[1]
    return step / np.hypot(*step)


def _axes_m(ground: Ground, extent: np.ndarray) -> np.ndarray:
    crs = parsed_crs(ground.crs)
    step = 1e-5 if crs and crs.is_geographic else 1
    with np.errstate(invalid="ignore"):
        x, y = (extent[:2] + extent[2:]) / 2
        return ground.step_m(x, y, [step, 0], [0, step]) / step


def _unit_m(ground: Ground, extent: np.ndarray) -> np.ndarray:
    """The ground length of a unit of x and of y. Not a number off the earth."""
    return np.hypot(*_axes_m(ground, extent).T)


def _grid(ground: Ground, extent: np.ndarray, unit_m: np.ndarray, size_px: int) -> Grid:
    left, bottom, right, top = extent.tolist()
    sides_m = (extent[2:] - extent[:2]) * unit_m
    pixel_m = max(sides_m.max() / size_px, _FINEST_PIXEL_M)
    width, height = (max(1, math.floor(side / pixel_m + 0.5)) for side in sides_m)
    if np.linalg.det(_axes_m(ground, extent)) < 0:  # axes such as south and west would mirror the map
        left, right = right, left
    transform = Affine((right - left) / width, 0, left, 0, (bottom - top) / height, top)
    return Grid(width, height, transform, ground)

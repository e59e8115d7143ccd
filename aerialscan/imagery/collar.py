"""Black or white surrounds that a file does not declare as empty."""

import math
from collections.abc import Callable

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from aerialscan.geo.grid import Box
from aerialscan.imagery.blank import is_blank
from aerialscan.imagery.decoding import Decoded
from aerialscan.imagery.scene import Scene

Decode = Callable[[Box, int], Decoded]
"""Gives a box of a scene, shrunk by a factor."""

_OVERVIEW_PX = 2048
_ENTRY_PX = 8
_SHORTEST_RUN_M = 8
_LARGEST_WHITE_ROOF_M2 = 10_000


def may_hold_collar(rgba: np.ndarray, white: bool) -> bool:
    """A cheap first look, so that ordinary scenes never pay for `find_collar`.

    A collar enters a window through its rim. Only a declared gap can lie wholly within.
    """
    rim = is_blank(np.vstack([rgba[0], rgba[:, -1], rgba[-1, ::-1], rgba[::-1, 0]]), white)
    if np.convolve(rim, np.ones(_ENTRY_PX)).max() == _ENTRY_PX:
        return True
    blank = is_blank(rgba[::12, ::12], white)
    return bool((blank[1:, 1:] & blank[:-1, 1:] & blank[1:, :-1] & blank[:-1, :-1]).any())


def find_collar(decode: Decode, scene: Scene, white: bool) -> shapely.Geometry:
    """The blank regions that reach the border of what a scene stores, in its pixels, with a margin."""
    parts = (part for part in shapely.get_parts(scene.stored) if part.area)
    return shapely.union_all([shapely.Polygon(), *(_collar_of(part, decode, scene, white) for part in parts)])


def _collar_of(part: shapely.Polygon, decode: Decode, scene: Scene, white: bool) -> shapely.Geometry:
    """An overexposed roof is as white as a collar, so white must reach a corner or run along half a side.

    Where white is the declared nodata, any region larger than a roof counts too.
    """
    box = Box.around(part)
    declared = white and scene.bands.white_nodata
    shortest_px = min(_SHORTEST_RUN_M / scene.pixel_m, max(box.width, box.height))

    def blank(area: Box, shrink: int) -> np.ndarray:
        return is_blank(decode(area, shrink).rgba, white)

    rows = [blank(Box(box.left, y, box.right, y + 1), 1)[0] for y in (box.top, box.bottom - 1)]
    columns = [blank(Box(x, box.top, x + 1, box.bottom), 1)[:, 0] for x in (box.left, box.right - 1)]
    if not declared and all(side.sum() < shortest_px for side in rows + columns):
        return shapely.Polygon()

    step = 2 ** max(2, math.ceil(math.log2(max(box.width, box.height) / _OVERVIEW_PX)))
    mask = blank(box, step)
    # A collar thinner than a step shows only in the outermost pixels.
    for end in (0, -1):
        mask[end] |= rows[end][::step]
        mask[:, end] |= columns[end][::step]
    to_scene = Affine.translation(box.left, box.top) @ Affine.scale(step)
    shapes = features.shapes(mask.view(np.uint8), mask, transform=to_scene)
    regions = np.array([shapely.geometry.shape(shape) for shape, _ in shapes], object)
    border = box.polygon.buffer(-0.25).exterior
    run_px = shapely.length(shapely.intersection(regions, border))
    keep = run_px >= shortest_px
    if white:
        at_corner = shapely.intersects(regions, shapely.MultiPoint(border.coords))
        keep &= at_corner | (run_px > min(box.width, box.height) / 2)
    if declared:
        keep |= shapely.area(regions) * scene.pixel_m**2 > _LARGEST_WHITE_ROOF_M2
    return shapely.union_all(shapely.buffer(regions[keep], 2 * step, join_style="mitre"))

"""Hanging a mosaic's pixels on its CRS's origin, so that they stay where they are as tiles come and go."""

import math

import numpy as np
from affine import Affine

from aerialscan.geo.grid import Grid, ceil_div
from aerialscan.imagery.scaling import SCALE_STEPS

_OFF_ROUND = 0.3719
"""Added before rounding down, since real corners lie within noise of whole pixels, halves or thirds."""


def anchored(
    canvas: Grid, shrink: int, scale: np.ndarray, anchor_px: int
) -> tuple[Grid, tuple[int, int], np.ndarray]:
    """A canvas that begins earlier. Also its corner and the margin added, in the scaled grid's pixels."""
    step_px = math.lcm(anchor_px, SCALE_STEPS)  # a whole number of the canvas's pixels
    unshrunk = canvas.transform @ Affine.scale(1 / shrink)
    corner = corner_from_origin(unshrunk)
    # Halving still counts from the scenes' corner, as their overviews and JPEG tiles do.
    corner -= corner % math.gcd(shrink, 2**30)
    steps, margin = np.divmod(corner, np.round(step_px * scale * shrink).astype(int))
    left, top = margin.tolist()
    grown = Grid(
        canvas.width + ceil_div(left, shrink),
        canvas.height + ceil_div(top, shrink),
        unshrunk @ Affine.translation(-left, -top) @ Affine.scale(shrink),
        canvas.ground,
    )
    return grown, (int(steps[0]) * step_px, int(steps[1]) * step_px), margin / (scale * shrink)


def corner_from_origin(transform: Affine) -> np.ndarray:
    """A grid's corner, in its whole columns and rows from the CRS's origin."""
    return np.floor(_OFF_ROUND - np.array(~transform @ (0, 0))).astype(int)

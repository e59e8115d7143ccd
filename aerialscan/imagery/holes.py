"""Large black or white holes within the imagery that nothing declares, such as a missing tile of a mosaic.

A hole is what a morphological opening leaves of the pure black or white pixels: it has room for a square
of 12 m if black, or of 40 m if white. Shadows and overexposed roofs are seldom that pure over such a square.
"""

from collections.abc import Callable

import numpy as np

from aerialscan.geo.grid import Box
from aerialscan.imagery.blank import EDGE_NOISE, dilate, is_blank
from aerialscan.imagery.decoding import Decoded
from aerialscan.imagery.scene import Scene

_BLACK_SIDE_M, _WHITE_SIDE_M = 12, 40
_LEAST_RADIUS_PX = 4


def in_holes(
    decode: Callable[[Box, int], Decoded], scene: Scene, box: Box, shrink: int, rgba: np.ndarray, white: bool
) -> np.ndarray | None:
    """Which of a box's pixels, as read so far, lie in a hole. The surroundings are read only if some may."""
    side_px = (_WHITE_SIDE_M if white else _BLACK_SIDE_M) / (scene.pixel_m * shrink)
    radius_px = max(_LEAST_RADIUS_PX, round(side_px / 2))
    if not _may_hold_hole(rgba, white, radius_px // 2):
        return None
    # Dilating twice as far gives a hole its corners back.
    reach_px = 3 * radius_px
    left, top = (min(reach_px, start // shrink) for start in (box.left, box.top))
    far = box.grown(reach_px * shrink)
    around = Box(box.left - left * shrink, box.top - top * shrink, far.right, far.bottom) & scene.grid.box
    pixels, gaps = decode(around, shrink)
    other = ~is_blank(pixels, white) if gaps is None else ~is_blank(pixels, white) | gaps
    centres = ~dilate(np.pad(other, 1, constant_values=True), radius_px)[1:-1, 1:-1]
    if not centres.any():
        return None
    near = dilate(centres, 2 * radius_px)[top : top + rgba.shape[0], left : left + rgba.shape[1]]
    return near & is_blank(rgba, white, EDGE_NOISE)


def _may_hold_hole(rgba: np.ndarray, white: bool, step_px: int) -> bool:
    """Whether a blank run crosses the rim, or a blank patch lies within."""

    def blank(pixels: np.ndarray) -> np.ndarray:
        return is_blank(pixels, white) & (pixels[..., 3] > 0)

    rim = blank(np.vstack([rgba[0], rgba[:, -1], rgba[-1, ::-1], rgba[::-1, 0]]))
    if rim.any() and np.convolve(rim, np.ones(step_px)).max() >= min(step_px, len(rim)):
        return True
    sparse = blank(rgba[::step_px, ::step_px])
    return bool((~dilate(~sparse, 1))[1:-1, 1:-1].any())

"""How a scene's pixels become a model's: shrunk by a whole factor, and then scaled by less than two."""

import math

import numpy as np

SAME_SIZE = 0.02
SCALE_STEPS = 256
"""Scales are whole numbers of such parts, so window offsets are exact in floating point, and a pixel gets
the same value whichever window it is read in."""
_LARGEST_EXACT_SHRINK = 8


def shrink_factor(ratio: float) -> int:
    """The ratio itself if it is whole, as from 5 cm to 15. Else halvings, which overviews are made for."""
    whole = round(ratio)
    if 1 <= whole <= _LARGEST_EXACT_SHRINK and abs(ratio / whole - 1) <= SAME_SIZE:
        return whole
    return 2 ** max(0, math.floor(math.log2(ratio * (1 + SAME_SIZE))))


def rounded_scale(ratio: float) -> float:
    return 1.0 if abs(ratio - 1) <= SAME_SIZE else max(1, round(ratio * SCALE_STEPS)) / SCALE_STEPS


def period_px(own_pixel_m: np.ndarray, pixel_m: float) -> list[int]:
    """After how many of a scene's columns, and rows, the model's pixels and strides fall on them alike."""
    shrink = shrink_factor(pixel_m / own_pixel_m.max())
    return [
        shrink * round(rounded_scale(pixel_m / (size_m * shrink)) * SCALE_STEPS) for size_m in own_pixel_m
    ]

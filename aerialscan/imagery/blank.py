"""Pure black and pure white, with which programs fill ground that they have no imagery of."""

import numpy as np

_NOISE = 3
EDGE_NOISE = 24
"""How far JPEG ringing takes a collar's pixels from pure black or white, beside the imagery."""
_ALL_COLORS = np.array([True, True, True, False]).view(np.uint32)[0]


def is_blank(rgba: np.ndarray, white: bool, noise: int = _NOISE) -> np.ndarray:
    """Which of (..., 4) pixels are black, or white."""
    channels = np.ascontiguousarray(rgba >= 255 - noise if white else rgba <= noise)
    # A pixel's four answers as one number, which is several times faster than `all` along a short axis.
    return channels.view(np.uint32)[..., 0] & _ALL_COLORS == _ALL_COLORS


def dilate(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """By a square, in steps that double."""
    reached_px = 0
    while step := min(reached_px + 1, radius_px - reached_px):
        for ahead, behind in ((np.s_[step:], np.s_[:-step]), (np.s_[:, step:], np.s_[:, :-step])):
            grown = mask.copy()
            grown[ahead] |= mask[behind]
            grown[behind] |= mask[ahead]
            mask = grown
        reached_px += step
    return mask

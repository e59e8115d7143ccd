"""Telling a photograph from the other things that a server sends with status 200."""

from collections.abc import Sequence

import numpy as np
import shapely
from rasterio import features

from aerialscan.imagery.blank import EDGE_NOISE, is_blank

_LEAST_BACKGROUND = 0.4
"""The share of a drawn picture that has one exact colour. In a photograph only water or glare reach it."""
_RINGING = 8
"""How far JPEG takes a background from its colour, in at least one pixel of a cell beside lettering."""
_CELL_PX = 12
"""Wider than the strokes of lettering, and narrower than a street."""
_LEAST_PHOTO_CELLS = 0.02
_LEAST_SHADES = 16
ENLARGEMENT = 6
"""From about this factor on, `look_enlarged` notices."""
_LEAST_CONTRAST = 8
_SMOOTH_GROWTH = 12
"""How much the mean squared difference grows from one pixel's distance to four. It is 16 on a ramp, and
under 10 in photographs."""
_REPEATED_SHARE = 0.8


def imagery_of(rgba: np.ndarray) -> np.ndarray | None:
    """A (row, column, 4) tile with 255 or zeros as its validity says, or None if it shows no ground."""
    packed = rgba.view(np.uint32)[..., 0]
    is_opaque = rgba[..., 3] > 127
    rgba[..., 3] = 255
    packed[~is_opaque] = 0
    if _is_drawn(rgba):
        return None
    if is_opaque.all():
        for white in (False, True):
            if (margin := _margin(rgba, white)) is not None:
                packed[margin] = 0
    return rgba


def look_enlarged(tiles: Sequence[np.ndarray]) -> bool:
    """Whether a server has blown coarse imagery up, by interpolating or by repeating pixels.

    This reads the tiles' variograms. Those with gaps or without contrast tell nothing.
    """
    verdicts = []
    for tile in tiles:
        green = tile[..., 1].astype(np.float32)
        near, middle, far = (green[:, lag_px:] - green[:, :-lag_px] for lag_px in (1, 4, 16))
        if tile[..., 3].all() and far.std() > _LEAST_CONTRAST and np.mean(far == 0) < 1 - _REPEATED_SHARE:
            verdicts.append(
                middle.var() > _SMOOTH_GROWTH * near.var() or np.mean(near == 0) > _REPEATED_SHARE
            )
    return bool(verdicts) and all(verdicts)


def _is_drawn(rgba: np.ndarray) -> bool:
    """Whether it is one colour, bare or with lettering or a symbol: a blank, an exception or a placeholder.

    A tile that is mostly water or beyond the survey has one colour too. But it also has cells that are free
    of that colour and rich in shades.
    """
    colors, counts = np.unique(rgba.view(np.uint32)[::3, ::3], return_counts=True)
    if counts.max() < _LEAST_BACKGROUND * counts.sum():
        return False
    background = colors[[counts.argmax()]].view(np.uint8).astype(int)
    rows, columns = (side // _CELL_PX for side in rgba.shape[:2])
    cells = rgba[: rows * _CELL_PX, : columns * _CELL_PX].reshape(rows, _CELL_PX, columns, _CELL_PX, 4)
    cells = np.ascontiguousarray(cells.swapaxes(1, 2)).reshape(rows * columns, _CELL_PX**2, 4)
    shades = (np.diff(np.sort(cells.view(np.uint32)[..., 0])) != 0).sum(1) + 1
    is_photo = (np.abs(cells - background).max(2) > _RINGING).all(1) & (shades >= _LEAST_SHADES)
    # The corner of a survey may be small, but it reaches the tile's rim, where a logo does not.
    on_rim = is_photo.sum() - is_photo.reshape(rows, columns)[1:-1, 1:-1].sum()
    return bool(is_photo.mean() < _LEAST_PHOTO_CELLS and not on_rim)


def _margin(rgba: np.ndarray, white: bool) -> np.ndarray | None:
    """The black or white with which a server fills a tile beyond the survey: it runs along a whole side."""
    sides = (rgba[0], rgba[-1], rgba[:, 0], rgba[:, -1])
    if not any(is_blank(side, white, EDGE_NOISE).all() for side in sides):
        return None
    blank = is_blank(rgba, white, EDGE_NOISE)
    height, width = blank.shape
    lines = [shapely.box(0, y, width, y + 1) for y in (0, height - 1)]
    lines += [shapely.box(x, 0, x + 1, height) for x in (0, width - 1)]
    regions = [shapely.geometry.shape(shape) for shape, _ in features.shapes(blank.view(np.uint8), blank)]
    along = [region for region in regions if shapely.covers(region, lines).any()]
    margin = features.geometry_mask(along, blank.shape, features.IDENTITY, invert=True)
    # A deep shadow is dark, but not pure black.
    return margin if is_blank(rgba[margin], white).mean() > 0.8 else None

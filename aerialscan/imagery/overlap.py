"""How much of a scene's imagery other scenes hide, judged from patches spread over it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.geo.grid import Box, Grid
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.mosaic import Mosaic, with_shared_stretch
from aerialscan.imagery.scene import Scene

_PATCHES_A_SIDE = 6
_CELLS_A_PATCH, _CELL_PX = 8, 6
"""Pixels are compared as the means of cells, which a shift by a fraction of a pixel hardly changes."""
_PATCH_PX = _CELLS_A_PATCH * _CELL_PX
_MOST_MEAN_DIFFERENCE = 6
_CHANGED_CELL, _MOST_CHANGED_SHARE = 40, 0.003


class Hidden(NamedTuple):
    share: float
    differs: bool
    """Whether the hidden imagery shows something else than what hides it."""


def compare_hidden(scene: Scene, above: Sequence[Scene]) -> Hidden:
    pixel_m = max(each.pixel_m for each in (scene, *above))
    imagery, differences = 0, []
    with closing(Datasets()) as datasets:
        own, *others = (Mosaic([each], pixel_m, datasets) for each in with_shared_stretch([scene, *above]))
        for patch in _patches(own):
            beneath = _cells(own.read(patch).rgba)
            on_top = _cells(_as_seen(others, own.grid, patch))
            has_imagery = beneath[:, 3] > 250
            imagery += has_imagery.sum()
            differences.append(np.abs(beneath - on_top)[has_imagery & (on_top[:, 3] > 250), :3].max(1))
    difference = np.concatenate([[], *differences])
    if not difference.size:
        return Hidden(0, False)
    changed = np.mean(difference > _CHANGED_CELL)
    differs = difference.mean() > _MOST_MEAN_DIFFERENCE or changed > _MOST_CHANGED_SHARE
    return Hidden(difference.size / imagery, bool(differs))


def _patches(mosaic: Mosaic) -> Iterator[Box]:
    if mosaic.footprints[0].is_empty:
        return
    area = Box.around(mosaic.footprints[0])
    shares = (np.arange(_PATCHES_A_SIDE) + 0.5) / _PATCHES_A_SIDE
    for row in (area.top + shares * area.height).astype(int).tolist():
        for column in (area.left + shares * area.width).astype(int).tolist():
            yield Box(column, row, column, row).grown(_PATCH_PX // 2)


def _as_seen(mosaics: Sequence[Mosaic], grid: Grid, patch: Box) -> np.ndarray:
    """What the first of the mosaics with imagery shows at each pixel of a patch of `grid`."""
    seen = np.zeros((patch.height, patch.width, 4), np.uint8)
    rows, columns = np.indices(seen.shape[:2]) + 0.5
    corners = shapely.points([(patch.left + x, patch.top + y) for x, y in ((0, 0), (1, 0), (0, 1))])
    for mosaic in reversed(mosaics):
        crs = mosaic.grid.ground.crs
        origin, right, down = shapely.get_coordinates(mosaic.grid.to_pixels(grid.to_map(corners, crs), crs))
        at = np.floor(
            origin + columns[..., None] * (right - origin) + rows[..., None] * (down - origin)
        ).astype(int)
        box = Box(*at.min((0, 1)).tolist(), *(at.max((0, 1)) + 1).tolist())
        pixels = mosaic.read(box).rgba[at[..., 1] - box.top, at[..., 0] - box.left]
        np.copyto(seen, pixels, where=pixels[..., 3:] > 127)
    return seen


def _cells(rgba: np.ndarray) -> np.ndarray:
    return rgba.reshape(_CELLS_A_PATCH, _CELL_PX, _CELLS_A_PATCH, _CELL_PX, 4).mean((1, 3)).reshape(-1, 4)

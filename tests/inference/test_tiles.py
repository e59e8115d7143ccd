from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aerialscan.inference.tiles import TileFeatures

TILE_PX = 4
GROUND = np.random.default_rng(0).integers(0, 256, (40, 40, 4), np.uint8)
CORNERS = [(top, left) for top in (0, 16) for left in (0, 16)]


def window(top, left):
    """A core of four strides, with one of context."""
    return GROUND[top : top + 24, left : left + 24]


def test_each_tile_is_transformed_once_for_all_windows_and_threads():
    tiles, seen = TileFeatures(), []

    def channels_first(tile):
        seen.append(tile.tobytes())
        return tile.transpose(2, 0, 1)

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda at: tiles.of_window(window(*at), TILE_PX, channels_first), CORNERS))
    for corner, features in zip(CORNERS, found, strict=True):
        np.testing.assert_array_equal(features.transpose(1, 2, 0), window(*corner)[2:-2, 2:-2])
    assert len(seen) == len(set(seen)) == 9 * 9


def test_a_failed_tile_is_not_kept():
    def failing(tile):
        raise MemoryError

    tiles = TileFeatures()
    with pytest.raises(MemoryError):
        tiles.of_window(window(0, 0), TILE_PX, failing)
    assert tiles.of_window(window(0, 0), TILE_PX, np.transpose).shape == (4, 20, 20)

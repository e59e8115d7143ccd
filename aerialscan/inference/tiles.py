"""The tiles that a model's transformer takes, shared between the windows that overlap them.

    window   |     :     |     :     |     :     |      strides, each as wide as a tile
    tiles          [-----------][-----------]           half a stride off
    core                 [===========]

Tiles lie on one lattice over the whole mosaic, so every window gets the same features for the same ground.
The transformer is nearly all of such a model's time, and a tile on a core's border belongs to two windows or
four. So the features of those tiles are kept for a while, under a digest of their pixels.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

Transformer = Callable[[np.ndarray], np.ndarray]
"""From a (row, column, 4) tile to its (channel, row, column) features, one for each patch."""

_MOST_KEPT = 512
"""About 90 MB, which lasts from one row of windows to the next in a mosaic 10 km wide."""


class TileFeatures:
    def __init__(self) -> None:
        self._kept: OrderedDict[bytes, Future[np.ndarray]] = OrderedDict()
        self._lock = threading.Lock()

    def of_window(self, rgba: np.ndarray, tile_px: int, transformer: Transformer) -> np.ndarray:
        """The features of all its tiles side by side, as (channel, row, column)."""
        rows, columns = (px // tile_px - 1 for px in rgba.shape[:2])
        tiled = rgba[tile_px // 2 :, tile_px // 2 :]
        features = []
        for row, column in np.ndindex(rows, columns):
            top, left = row * tile_px, column * tile_px
            tile = np.ascontiguousarray(tiled[top : top + tile_px, left : left + tile_px])
            is_shared = row in (0, rows - 1) or column in (0, columns - 1)
            features.append(self._started(tile, transformer, is_shared))
        # Only now does it wait for the tiles that other threads had begun.
        planes = [future.result() for future in features]
        return np.block([planes[first : first + columns] for first in range(0, len(planes), columns)])

    def _started(self, tile: np.ndarray, transformer: Transformer, is_shared: bool) -> Future[np.ndarray]:
        key, features = hashlib.sha256(tile.data).digest(), Future[np.ndarray]()
        with self._lock:
            if key in self._kept:
                return self._kept[key]
            if is_shared:
                self._kept[key] = features
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        try:
            features.set_result(transformer(tile))
        except BaseException as error:
            with self._lock:
                self._kept.pop(key, None)
            features.set_exception(error)
            raise
        return features

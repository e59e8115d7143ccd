"""A level's tiles as pixels. Each is fetched once, however many windows and threads want it."""

from __future__ import annotations

import hashlib
import logging
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import shapely

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, ceil_div
from aerialscan.imagery.datasets import READING
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.client import CONNECTIONS
from aerialscan.imagery.services.fetching import TileError, fetch
from aerialscan.imagery.services.judging import imagery_of
from aerialscan.imagery.services.levels import Level, Tile
from aerialscan.imagery.settings import gdal_settings

log = logging.getLogger(__name__)

_LEAST_KEPT_BYTES = 256 << 20
_KEPT_ROWS_PX = 8192
"""Windows go row by row, and each row of them overlaps the last."""
_TOO_OFTEN = 3
"""Ground never repeats, but it takes this many equal tiles to end a scan."""


class Tiles:
    """Safe for threads. A copy in another process starts with nothing fetched."""

    def __init__(
        self,
        address: Address,
        level: Level,
        box: Box,
        area: shapely.Geometry,
        placeholders: frozenset[bytes] = frozenset(),
    ) -> None:
        self.address, self.level = address, level
        self.box = box
        """The scene, in the level's pixels."""
        self._area = area
        """What was asked for, in the level's pixels."""
        self._placeholders = placeholders
        tile_bytes = level.tile.width * level.tile.height * 4
        self._kept = _Ring(max(_LEAST_KEPT_BYTES, box.width * _KEPT_ROWS_PX * 4) // tile_bytes)
        self._digests: dict[Tile, bytes] = {}
        self._times_seen: Counter[bytes] = Counter()
        self._empty: set[Tile] = set()
        self._told_empty = 0
        self._fetching: set[Tile] = set()
        self._failure: TileError | None = None
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple:
        return Tiles, (self.address, self.level, self.box, self._area, self._placeholders)

    @property
    def has_kept_all(self) -> bool:
        """Whether it has been read, and can be again without a request."""
        return len(self._kept) == len(self._digests) > 0

    def sample(self, tiles: Sequence[Tile], settings: Mapping[str, object]) -> list[np.ndarray]:
        """The pixels of those that show ground. A picture that comes for two of them is a placeholder."""
        samples = dict(zip(tiles, self._get_all(tiles, settings), strict=True))
        self._placeholders = frozenset(digest for digest, times in self._times_seen.items() if times > 1)
        self._empty |= {tile for tile, digest in self._digests.items() if digest in self._placeholders}
        return [pixels for tile, pixels in samples.items() if pixels is not None and tile not in self._empty]

    def under(self, box: Box) -> list[Tile]:
        """Those that a box of the scene touches."""
        box, size = box.moved(self.box.left, self.box.top) & self.level.grid.box, self.level.tile
        return [
            Tile(column, row)
            for row in range(box.top // size.height, ceil_div(box.bottom, size.height))
            for column in range(box.left // size.width, ceil_div(box.right, size.width))
        ]

    def box_of(self, tile: Tile) -> Box:
        """In the scene's pixels."""
        return self.level.box_of(tile).moved(-self.box.left, -self.box.top)

    def read(self, box: Box, tiles: Sequence[Tile], settings: Mapping[str, object]) -> np.ndarray:
        """(row, column, 4) pixels of a box of the scene from these tiles, with zeros without imagery."""
        rgba = np.zeros((box.height, box.width, 4), np.uint8)
        for tile, pixels in zip(tiles, self._get_all(tiles, settings), strict=True):
            if pixels is not None:
                own = self.box_of(tile)
                rgba[(own & box).within(box)] = pixels[(own & box).within(own)]
        if max(self._times_seen.values(), default=0) >= _TOO_OFTEN and self._has_late_placeholder():
            raise SceneError(
                f"{self.address} began to send one and the same picture for different places: "
                "check the key and its quota, and that the layer covers all of --aoi"
            )
        return rgba

    def tell_of_empty(self) -> None:
        """Once, and only of those in the area itself."""
        with self._changed:
            boxes = [self.level.box_of(tile).grown(-1).polygon for tile in self._empty]
        count = int(shapely.intersects(self._area, boxes).sum())
        if count > self._told_empty:
            self._told_empty = count
            log.warning(
                "%s sent missing, blank or error pictures for %d of the tiles in --aoi, "
                "so `coverage` leaves their ground out",
                self.address,
                count,
            )

    def _has_late_placeholder(self) -> bool:
        """One that the samples did not show, and that has been taken for ground by now."""
        with self._changed:
            return any(n >= _TOO_OFTEN and d not in self._placeholders for d, n in self._times_seen.items())

    def _get_all(self, tiles: Sequence[Tile], settings: Mapping[str, object]) -> list[np.ndarray | None]:
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            return list(pool.map(partial(self._get, settings), tiles))

    def _get(self, settings: Mapping[str, object], tile: Tile) -> np.ndarray | None:
        with self._changed:
            self._changed.wait_for(lambda: tile not in self._fetching)
            if tile in self._empty:
                return None
            if (kept := self._kept.get(tile)) is not None:
                return np.frombuffer(kept, np.uint8).reshape(self.level.tile.height, self.level.tile.width, 4)
            if self._failure:  # The scene is lost, so the server is spared the rest.
                raise self._failure
            self._fetching.add(tile)
        try:
            with gdal_settings({**READING, **settings}):
                return self._keep(tile, imagery_of(fetch(self.address, self.level, tile)))
        except TileError as error:
            self._failure = error
            raise
        finally:
            with self._changed:
                self._fetching.remove(tile)
                self._changed.notify_all()

    def _keep(self, tile: Tile, pixels: np.ndarray | None) -> np.ndarray | None:
        content = b"" if pixels is None else pixels.tobytes()
        digest = hashlib.sha256(content).digest()[:16]
        with self._changed:
            if pixels is None or digest in self._placeholders:
                self._empty.add(tile)
                return None
            if tile not in self._digests:
                self._digests[tile] = digest
                self._times_seen[digest] += 1
            try:
                self._kept.put(tile, content)
            except OSError as error:
                raise SceneError(
                    f"{self.address} has tiles that cannot be kept in {tempfile.gettempdir()} "
                    f"({error.strerror}): free space there, or set TMPDIR"
                ) from None
        return pixels


class _Ring:
    """The latest tiles, in a file without a name, since a row of windows across a city outgrows memory."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._slots: dict[Tile, int] = {}
        self._slot_bytes = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._slots)

    def get(self, tile: Tile) -> bytes | None:
        if tile not in self._slots:
            return None
        self._file.seek(self._slots[tile] * self._slot_bytes)
        return self._file.read(self._slot_bytes)

    def put(self, tile: Tile, content: bytes) -> None:
        is_full = len(self._slots) == self._capacity
        slot = self._slots.pop(next(iter(self._slots))) if is_full else len(self._slots)
        self._slot_bytes = len(content)
        self._file.seek(slot * self._slot_bytes)
        self._file.write(content)
        self._file.flush()
        self._slots[tile] = slot

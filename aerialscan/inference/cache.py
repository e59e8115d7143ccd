"""A folder of finished work, each piece under a digest of all that made it.

So an entry is never out of date, only unused, and one that is missing or damaged is merely made again.
Entries are plain arrays, never pickles, since the folder may come from someone else.
"""

import hashlib
import io
import logging
import os
import re
import zipfile
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from aerialscan import __version__
from aerialscan.imagery.scene import Scene
from aerialscan.results.files import unique_word

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]

_OUR_FILE = re.compile(r"[0-9a-f]{32}(\.[0-9a-f]+\.part)?")
_LAST_RUN = "0" * 32
"""The entry with the number of runs that have ended, and the keys that the last one used."""
_READ_BYTES = 4 << 20


def digest_of(*contents: bytes) -> str:
    digest = hashlib.sha256(__version__.encode())
    for content in contents:
        digest.update(b"%d:" % len(content))
        digest.update(content)
    return digest.hexdigest()[:32]


def packed(shapes: np.ndarray | list[shapely.Polygon]) -> np.ndarray:
    return np.frombuffer(shapely.GeometryCollection(list(shapes)).wkb, np.uint8)


def unpacked(content: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.from_wkb(content.tobytes()))


class Cache:
    def __init__(self, folder: Path, reuse: bool) -> None:
        """Without `reuse` it is only filled, for a later run."""
        self.folder, self._reuse = folder, reuse
        self._used: set[str] = set()
        self._checksums: dict[Path, int] = {}
        self._is_writable = True
        last_run = self._read(_LAST_RUN) or {}
        self._runs, self._used_last = int(last_run.get("runs", 0)), set(last_run.get("keys", ()))

    def get(self, key: str) -> Arrays | None:
        self._used.add(key)
        return self._read(key) if self._reuse else None

    def put(self, key: str, arrays: Arrays) -> None:
        """No scan is given up because its cache cannot be written."""
        if not self._is_writable:
            return
        content, unfinished = io.BytesIO(), self.folder / f"{key}.{unique_word()}.part"
        np.savez(content, **arrays)  # type: ignore[arg-type]
        try:
            self.folder.mkdir(exist_ok=True)
            unfinished.write_bytes(zlib.compress(content.getbuffer(), 1))
            unfinished.replace(self.folder / key)
        except OSError as error:
            self._is_writable = False
            log.warning(
                "%s cannot be written (%s), so --update will scan this again", self.folder, error.strerror
            )

    def content_of(self, scene: Scene) -> str:
        """Changes when any of a scene's pixels do. Its identity rests on samples, and can miss a retouch."""
        is_tiff = scene.source.name.lower().endswith((".tif", ".tiff")) and not scene.extract
        if not (scene.files or (scene.source.is_url and is_tiff)):
            # A TIFF on a server lists the size of every block. Of a service, only fetching it tells whether
            # it has changed, so its entries serve only to resume a run.
            return f"{scene.identity} in run {self._runs}"
        # A zip file has checksums of its own, and QGIS writes an .aux.xml on merely showing a raster.
        files = (file for file in scene.files if not file.name.lower().endswith((".zip", ".aux.xml")))
        return repr((scene.identity, [self._checksum(file) for file in files]))

    def end_run(self) -> None:
        """Delete what neither this run nor the last one used, so that one wrong call costs nothing."""
        self.put(_LAST_RUN, {"runs": np.array(self._runs + 1), "keys": np.array(sorted(self._used), "U32")})
        wanted = {_LAST_RUN, *self._used, *self._used_last}
        with suppress(OSError):
            for name in os.listdir(self.folder):
                if _OUR_FILE.fullmatch(name) and name not in wanted:
                    (self.folder / name).unlink()

    def _read(self, key: str) -> Arrays | None:
        try:
            with np.load(io.BytesIO(zlib.decompress((self.folder / key).read_bytes()))) as arrays:
                return dict(arrays)
        except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile):
            return None

    def _checksum(self, path: Path) -> int:
        """A file is read again only once its size or its time has changed."""
        if path not in self._checksums:
            try:
                status = path.stat()
                key = digest_of(os.fsencode(path), b"%d %d" % (status.st_size, status.st_mtime_ns))
                if not (stored := self.get(key)):
                    self.put(key, stored := {"crc": np.array(_crc_of(path))})
                self._checksums[path] = int(stored["crc"])
            except OSError:
                return -1  # Reading its pixels will say what is wrong.
        return self._checksums[path]


def _crc_of(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        for piece in iter(partial(file.read, _READ_BYTES), b""):
            crc = zlib.crc32(piece, crc)
    return crc

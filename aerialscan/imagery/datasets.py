"""Opening GDAL datasets, lending them to one thread at a time, and trying a server again."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.imagery.secrets import redact, without_secrets_of
from aerialscan.imagery.settings import gdal_settings, retry_delays_s, users_settings
from aerialscan.imagery.sources import Source

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
READING = {
    # Listing a folder of thousands of tiles for each one of them costs more than probing for sidecars.
    "GDAL_DISABLE_READDIR_ON_OPEN": True,
    # Otherwise a truncated JPEG or PNG reads as grey or black.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
}
"""The settings with which a scene is read, unless it needs others."""
_MOST_IDLE = 32

T = TypeVar("T")


class CorruptTile(Exception):
    """The fast path's counterpart to GDAL's errors."""


class ReadError(SceneError):
    """GDAL failed to open or read a raster, which with a server may pass."""


def reading_settings(source: Source) -> dict[str, object]:
    """GDAL seeks sidecars by adding to an address. After a query, the server answers each with the scene."""
    if source.is_remote and "?" in source.address and not source.address.endswith(source.name):
        return {**READING, "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
    return dict(READING)


def gdal_reason(error: BaseException, source: Source) -> str:
    """GDAL's own words for the first cause, without the address's secrets."""
    while error.__cause__:
        error = error.__cause__
    words = without_secrets_of(source.address, str(error)) if source.is_url else redact(str(error))
    return " ".join(words.split()).rstrip(".")


def damaged(source: Source, error: BaseException) -> ReadError:
    reason = gdal_reason(error, source)
    if source.is_remote:
        return ReadError(
            f"{source} cannot be read to its end ({reason}): "
            "check the connection, that the link has not expired, and that the file is not truncated"
        )
    return ReadError(f"{source} is truncated or damaged ({reason}): copy or download it again")


def forget_last_error(dataset: DatasetReader) -> None:
    """GDAL keeps a thread's last error, which rasterio then raises once, for whichever dataset comes next."""
    with suppress(*GDAL_ERRORS):
        _ = dataset.colorinterp


def with_retries(read: Callable[[], T], remote: tuple[Source, ...], delays_s: list[float]) -> T:
    """Read, and after each delay again if that fails and some of the sources are on a server.

    GDAL itself asks again only after an error status. It takes a response that was cut short for the
    file's content, and caches it.
    """
    for delay_s in delays_s if remote else ():
        with suppress(ReadError):
            return read()
        time.sleep(delay_s)
        # Closing a file that is marked as not cached drops what was cached of it.
        for source in remote:
            uncached = {**reading_settings(source), "CPL_VSIL_CURL_NON_CACHED": "/vsi"}
            with gdal_settings(uncached), suppress(*GDAL_ERRORS):
                rasterio.open(source.gdal_path).close()
    return read()


@dataclass
class _Idle:
    source: Source
    dataset: DatasetReader
    thread: int = 0


class Datasets:
    """Keeps the most recently used datasets open, since their decoded blocks die with them."""

    def __init__(self) -> None:
        self._idle: list[_Idle] = []
        self._exclusive: set[Source] = set()
        self._changed = threading.Condition()
        self._of_thread = threading.local()
        self.users_settings = users_settings()
        self.retry_delays_s = retry_delays_s()
        self.on_close: set[Callable[[], object]] = set()

    def __reduce__(self) -> tuple:
        return Datasets, ()

    @property
    def kept_tiles(self) -> dict:
        """Where the fast path leaves decoded tiles for this thread's next read."""
        return vars(self._of_thread)

    @contextmanager
    def borrow(
        self, source: Source, settings: Mapping[str, object], exclusive: bool
    ) -> Iterator[DatasetReader]:
        """With `exclusive`, threads take turns on one dataset, and so share what it has decoded."""
        with self._changed:
            self._changed.wait_for(lambda: source not in self._exclusive)
            if exclusive:
                self._exclusive.add(source)
            # A thread's own dataset still has the blocks along the edge of its last read.
            same = [idle for idle in self._idle if idle.source == source]
            idle = max(reversed(same), key=lambda idle: idle.thread == threading.get_ident(), default=None)
            if idle:
                self._idle.remove(idle)
        try:
            with gdal_settings({**settings, **self.users_settings}):
                idle = idle or _Idle(source, rasterio.open(source.gdal_path))
                forget_last_error(idle.dataset)
                yield idle.dataset
        except (*GDAL_ERRORS, CorruptTile, OSError) as error:
            if idle:
                forget_last_error(idle.dataset)
                idle.dataset.close()  # It may hold a half-read block.
            raise damaged(source, error) from None
        finally:
            with self._changed:
                self._exclusive.discard(source)
                if idle and not idle.dataset.closed:
                    idle.thread = threading.get_ident()
                    self._idle.append(idle)
                if len(self._idle) > _MOST_IDLE:
                    self._idle.pop(0).dataset.close()
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._of_thread = threading.local()
            while self._idle:
                self._idle.pop().dataset.close()
        while self.on_close:
            self.on_close.pop()()

"""Open GDAL datasets, lent to one thread at a time."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.imagery.sources import Source, redact

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
_OPTIONS = {
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    # Listing a folder of thousands of tiles for each one of them costs more than probing for sidecars.
    "GDAL_DISABLE_READDIR_ON_OPEN": True,
    # Otherwise a truncated JPEG or PNG reads as grey or black.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
}
_MOST_IDLE = 32

# A missing georeference is refused with a remedy, or supplied by the user.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def gdal_env() -> rasterio.Env:
    return rasterio.Env(**_OPTIONS)


def gdal_reason(error: BaseException, source: Source) -> str:
    """GDAL's own words for the first cause, without the address's secrets."""
    while error.__cause__:
        error = error.__cause__
    _, _, query = source.address.partition("?") if source.is_url else ("", "", "")
    return redact(str(error).replace(f"?{query}", "")).strip().rstrip(".")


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

    def __reduce__(self) -> tuple:
        return Datasets, ()

    @contextmanager
    def borrow(self, source: Source, exclusive: bool) -> Iterator[DatasetReader]:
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
            with gdal_env():
                idle = idle or _Idle(source, rasterio.open(source.gdal_path))
                yield idle.dataset
        except GDAL_ERRORS as error:
            raise damaged(source, error) from None
        finally:
            with self._changed:
                self._exclusive.discard(source)
                if idle:
                    idle.thread = threading.get_ident()
                    self._idle.append(idle)
                if len(self._idle) > _MOST_IDLE:
                    self._idle.pop(0).dataset.close()
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().dataset.close()


def damaged(source: Source, error: BaseException) -> SceneError:
    reason = gdal_reason(error, source)
    if source.is_url:
        return SceneError(
            f"{source} cannot be read to its end ({reason}): "
            "check the connection, that the link has not expired, and that the file is not truncated"
        )
    return SceneError(f"{source} is truncated or damaged ({reason}): copy or download it again")

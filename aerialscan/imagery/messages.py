"""GDAL's messages on their way through rasterio's loggers, where they could carry a key into a user's log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aerialscan.imagery.secrets import redact

_LOGGERS = [logging.getLogger(f"rasterio.{name}") for name in ("_base", "_env", "_err", "_io")]

_lock = threading.Lock()
_listeners = 0
_of_thread = threading.local()


@contextmanager
def overheard(silenced: bool = False) -> Iterator[list[str]]:
    """Collect what GDAL says in this thread. It reaches the log redacted, or with `silenced` not at all."""
    global _listeners
    heard: list[str] = []
    listening = vars(_of_thread).setdefault("listening", [])
    listening.append((heard, silenced))
    with _lock:
        _listeners += 1
        for logger in _LOGGERS:
            logger.addFilter(_overhear)
    try:
        yield heard
    finally:
        listening.pop()
        with _lock:
            _listeners -= 1
            for logger in () if _listeners else _LOGGERS:
                logger.removeFilter(_overhear)


def hears_warnings() -> bool:
    """False where the user has turned them off."""
    return all(logger.isEnabledFor(logging.WARNING) for logger in _LOGGERS)


def _overhear(record: logging.LogRecord) -> bool:
    listening = getattr(_of_thread, "listening", ())
    if listening:
        record.msg, record.args = redact(record.getMessage()), ()
    for heard, _ in listening:
        heard.append(record.msg)
    return not any(silenced for _, silenced in listening)

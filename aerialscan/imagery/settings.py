"""The one owner of GDAL's settings. The user's own win over ours, and ours end with the call."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import rasterio
from rasterio._env import del_gdal_config, get_gdal_config, set_gdal_config, set_proj_data_search_path
from rasterio.env import env_ctx_if_needed, getenv, hasenv
from rasterio.errors import NotGeoreferencedWarning

from aerialscan.geo.proj_data import own_proj_data
from aerialscan.imagery.messages import overheard

if TYPE_CHECKING:
    from aerialscan.imagery.mosaic import Mosaic

_DEFAULTS = {
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": 0.5,
    "GDAL_HTTP_CONNECTTIMEOUT": 30,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
}
_CACHE_BYTES_A_THREAD = 16 << 20
_MOST_CACHE_BYTES = 2 << 30
_OUR_FILTER = "(?#aerialscan)"
"""Matches every message, and tells our warning filter from a like one of the user's."""

_lock = threading.RLock()
_set_here = threading.local()
_set_for_all_threads: set[str] = set()
"""rasterio sets an option for the whole process from the main thread, and for itself from any other."""
_calls = 0
_cache_requests: list[int] = []
_users_cache_bytes = 0


def users_settings() -> dict[str, object]:
    """Those of the `rasterio.Env` that this thread is in, for handing to the threads that work for it."""
    return {name: value for name, value in getenv().items() if name != "GDAL_CACHEMAX"} if hasenv() else {}


def retry_delays_s() -> list[float]:
    """How long to wait before each new try at a server."""
    with gdal_settings():
        count, delay_s = (get_gdal_config(f"GDAL_HTTP_{name}") for name in ("MAX_RETRY", "RETRY_DELAY"))
    try:
        return [float(delay_s)] * int(count)
    except ValueError:  # GDAL takes what is no number for zero.
        return []


@contextmanager
def gdal_settings(more: Mapping[str, object] | None = None) -> Iterator[None]:
    """Our settings, and `more`, for this thread's use of GDAL, wherever the user has set nothing.

    It also sends GDAL's messages to rasterio's logger, redacted, instead of standard error, and silences
    the warning about a missing georeference, which is refused with a remedy or supplied by the user.
    """
    with (
        overheard(),
        env_ctx_if_needed(),
        _options({**_DEFAULTS, **(more or {})}),
        _no_georeference_warning(),
    ):
        yield


def block_cache(mosaic: Mosaic, window_px: int, threads: int) -> AbstractContextManager[None]:
    """Size GDAL's block cache so that a scan decodes each block once. It would grow to 5% of memory.

    `window_px` is a window's side with its context, in the mosaic's pixels.
    """
    return cache_of(_CACHE_BYTES_A_THREAD * threads + mosaic.bytes_to_keep(window_px, threads))


@contextmanager
def cache_of(size_bytes: int) -> Iterator[None]:
    """Give GDAL's block cache this size, unless the user chose one. Calls that overlap add up."""
    global _users_cache_bytes
    if "GDAL_CACHEMAX" in os.environ or (hasenv() and "GDAL_CACHEMAX" in getenv()):
        yield
        return
    with _lock:
        if not _cache_requests:
            _users_cache_bytes = get_gdal_config("GDAL_CACHEMAX")
        _cache_requests.append(size_bytes)
        _resize_cache()
    try:
        yield
    finally:
        with _lock:
            _cache_requests.remove(size_bytes)
            _resize_cache()


def _resize_cache() -> None:
    size_bytes = min(sum(_cache_requests), _MOST_CACHE_BYTES) if _cache_requests else _users_cache_bytes
    set_gdal_config("GDAL_CACHEMAX", size_bytes)


@contextmanager
def _options(options: Mapping[str, object]) -> Iterator[None]:
    """Set those that are unset. A `rasterio.Env` would override the user's, and unset them for a moment."""
    mine = vars(_set_here).setdefault("names", set())
    if threading.current_thread() is threading.main_thread():
        mine = _set_for_all_threads
    with _lock:
        # The main thread can withdraw its own at any time, so other threads do not rely on them.
        names = {n for n in options if get_gdal_config(n) is None or n in _set_for_all_threads} - mine
        for name in names:
            set_gdal_config(name, options[name])
        mine |= names
    try:
        yield
    finally:
        with _lock:
            for name in names:
                del_gdal_config(name)
            mine -= names


@contextmanager
def _no_georeference_warning() -> Iterator[None]:
    """`warnings.catch_warnings` would do for one thread, but on several it restores the wrong filters."""
    global _calls
    with _lock:
        if not _calls:
            warnings.filterwarnings("ignore", _OUR_FILTER, NotGeoreferencedWarning)
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                others = [f for f in warnings.filters if getattr(f[1], "pattern", None) != _OUR_FILTER]
                warnings.filters[:] = others  # type: ignore[index]


def _pin_proj_data() -> None:
    """Keep rasterio to its own PROJ database, for the rest of the process.

    rasterio points PROJ at the environment's folder anew with every `Env`, which each `open` starts, and
    for all threads. So setting the path once would not hold, and the function that sets it is replaced.
    """
    if own := own_proj_data(Path(rasterio.__file__).with_name("proj_data")):
        set_proj_data_search_path(own)
        rasterio._env.set_proj_data_search_path = lambda path: None


_pin_proj_data()

"""The threads on which a batch opens, scans and writes its jobs."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import rasterio.env

from aerialscan.inference.scheduler import result_of

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_LAST_WRITES_S = 0.5
"""How long a run that is stopped waits for the files that are being written."""


class JobThreads:
    """A pool whose threads see the caller's `rasterio.Env`, and which nobody waits for without a timeout."""

    def __init__(self, count: int) -> None:
        self._pool = ThreadPoolExecutor(count)
        self._callers_settings = rasterio.env.getenv() if rasterio.env.hasenv() else {}

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        futures = deque(self._pool.submit(self._call, function, item) for item in items)
        while futures:
            yield result_of(futures.popleft())

    def close(self) -> None:
        closer = threading.Thread(target=self._pool.shutdown, kwargs={"cancel_futures": True}, daemon=True)
        closer.start()
        closer.join(_LAST_WRITES_S)

    def _call(self, function: Callable[[_Item], _Result], item: _Item) -> _Result:
        with rasterio.Env():
            rasterio.env.setenv(**self._callers_settings)
            return function(item)

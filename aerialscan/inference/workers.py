"""Running what the cache lacks, and keeping it there."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from aerialscan.inference.cache import Arrays, Cache
from aerialscan.inference.scheduler import Scheduler

_Item = TypeVar("_Item")

_MOST_LARGE_ITEMS = 16


@dataclass(frozen=True)
class Call:
    """Work on a few items, which one worker does in a row."""

    keys: Sequence[str | None]
    """Each item's, or None where there is no cache."""
    submit: Callable[[list[int]], Future[list[Arrays]]]
    """Starts it for the items of these indexes."""


@dataclass
class Workers:
    scheduler: Scheduler
    cache: Cache | None = None
    reused: int = 0
    """How many items came from the cache."""

    def run(
        self,
        calls: Iterable[Call],
        is_sound: Callable[[Arrays], bool] = lambda result: True,
        ahead: int | None = None,
    ) -> Generator[list[Arrays], None, None]:
        """Each call's results, in order. Only sound ones are kept."""
        started: deque[tuple[Call, list[Arrays | None]]] = deque()

        def futures() -> Iterator[Future[list[Arrays]]]:
            for call in calls:
                stored = [self.cache.get(key) if self.cache and key else None for key in call.keys]
                missing = [index for index, result in enumerate(stored) if result is None]
                self.reused += len(stored) - len(missing)
                started.append((call, stored))
                yield call.submit(missing) if missing else _nothing_to_do()

        with closing(self.scheduler.in_order(futures(), ahead)) as made:
            for fresh in map(iter, made):
                call, stored = started.popleft()
                results = [next(fresh) if result is None else result for result in stored]
                for key, earlier, result in zip(call.keys, stored, results, strict=True):
                    if self.cache and key and earlier is None and is_sound(result):
                        self.cache.put(key, result)
                yield results

    def map(
        self, function: Callable[[_Item], Arrays], items: Iterable[_Item], key: Callable[[_Item], str]
    ) -> Iterator[Arrays]:
        """For items that take much memory, of which few wait at a time."""

        def submit(item: _Item, _: list[int]) -> Future[list[Arrays]]:
            return self.scheduler.submit(_alone, function, item)

        calls = (Call([key(item) if self.cache else None], partial(submit, item)) for item in items)
        for (result,) in self.run(calls, ahead=min(self.scheduler.threads, _MOST_LARGE_ITEMS)):
            yield result


def _alone(function: Callable[[_Item], Arrays], item: _Item) -> list[Arrays]:
    return [function(item)]


def _nothing_to_do() -> Future[list[Arrays]]:
    future: Future[list[Arrays]] = Future()
    future.set_result([])
    return future

"""Where windows run: on this machine's threads, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aerialscan.errors import AerialscanError, UsageError
from aerialscan.imagery.sources import redact
from aerialscan.inference.cores import usable_cores


class Scheduler:
    """Runs on threads. GDAL, Pillow and onnxruntime all release the interpreter's lock."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or usable_cores()
        self._pool = ThreadPoolExecutor(self.threads)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def share(self, value: Any) -> Any:
        """A stand-in for an argument that many calls take."""
        return value

    def submit(self, function: Callable, *arguments: Any) -> Any:
        return self._pool.submit(function, *arguments)

    def result(self, future: Any) -> Any:
        return future.result()

    def in_order(self, calls: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
        """Take (key, future) pairs a bounded way ahead, and give (key, result) in the same order."""
        pending: deque = deque()
        for call in calls:
            pending.append(call)
            # Far enough ahead that the workers stay busy while the caller imports or writes.
            while len(pending) > 8 + 2 * self.threads or (pending and pending[0][1].done()):
                key, future = pending.popleft()
                yield key, self.result(future)
        while pending:
            key, future = pending.popleft()
            yield key, self.result(future)


class DaskScheduler(Scheduler):
    """Workers read the scenes themselves. Dask repeats what a lost worker had done."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask: install aerialscan with its extra, '.[cluster]'"
            ) from None
        self._address = redact(address)
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError):
            raise AerialscanError(
                f"no Dask scheduler answers at {self._address}: start one with `dask scheduler`"
            ) from None
        try:
            self._client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            self._client.close()
            raise AerialscanError(f"{self._address} has no workers: start some with `dask worker`") from None
        self.threads = sum(self._client.nthreads().values())

    def close(self) -> None:
        self._client.close()

    def share(self, value: Any) -> Any:
        # A task's result can be made again when its worker dies, which scattered data cannot.
        return self.submit(_Parcel(value))

    def submit(self, function: Callable, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)

    def result(self, future: Any) -> Any:
        try:
            return future.result()
        except AerialscanError:
            raise
        except Exception as error:
            raise AerialscanError(
                f"the cluster at {self._address} failed ({redact(repr(error))}): "
                "check that it is up, and that every worker has this release of aerialscan"
            ) from None


class _Parcel:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value

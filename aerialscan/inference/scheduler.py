"""Where windows run: on this machine's threads, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, ParamSpec, TypeVar, cast

from aerialscan.errors import AerialscanError, UsageError
from aerialscan.imagery.secrets import redact
from aerialscan.inference.cores import usable_cores

_Value = TypeVar("_Value")
_Arguments = ParamSpec("_Arguments")

_WAIT_S = 0.1
_AHEAD = 8
"""Calls that wait beyond two a thread, so that the workers stay busy while the caller imports or writes."""


def result_of(future: Future[_Value]) -> _Value:
    """In short waits, since on Windows Ctrl-C cannot interrupt one without a timeout."""
    while not future.done():
        with suppress(TimeoutError):
            future.exception(_WAIT_S)
    return future.result()


class Scheduler:
    """Runs on threads. GDAL, Pillow and onnxruntime all release the interpreter's lock."""

    is_remote = False

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads or usable_cores()
        self._pool = ThreadPoolExecutor(self.threads)

    def close(self) -> None:
        """Drop the calls that wait. Those that run may be stuck on a server, and are left to end alone."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def share(self, value: _Value) -> _Value:
        """A stand-in for an argument that many calls take."""
        return value

    def submit(
        self, function: Callable[_Arguments, _Value], *arguments: _Arguments.args, **named: _Arguments.kwargs
    ) -> Future[_Value]:
        return self._pool.submit(function, *arguments, **named)

    def in_order(
        self, futures: Iterable[Future[_Value]], ahead: int | None = None
    ) -> Generator[_Value, None, None]:
        """The results in the same order. `futures` is drawn on only a bounded way ahead, to bound memory."""
        pending: deque[Future[_Value]] = deque()
        try:
            for future in futures:
                pending.append(future)
                if len(pending) > (ahead or _AHEAD + 2 * self.threads):
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def _result(self, future: Future[_Value]) -> _Value:
        return result_of(future)


class DaskScheduler(Scheduler):
    """Workers read the scenes themselves. Dask repeats what a lost worker had done."""

    is_remote = True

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

    def share(self, value: _Value) -> _Value:
        # A task's result can be made again when its worker dies, which scattered data cannot.
        # Dask puts it in the place of its future in the arguments of a call.
        return cast(_Value, self.submit(_Parcel(value)))

    def submit(
        self, function: Callable[_Arguments, _Value], *arguments: _Arguments.args, **named: _Arguments.kwargs
    ) -> Future[_Value]:
        # Dask's futures have the methods that we use, but not the base class.
        return cast("Future[_Value]", self._client.submit(function, *arguments, **named, pure=False))

    def _result(self, future: Future[_Value]) -> _Value:
        try:
            return future.result()
        except AerialscanError:
            raise
        except Exception as error:
            raise AerialscanError(
                f"the cluster at {self._address} failed ({redact(repr(error))}): "
                "check that it is up, and that every worker has this release of aerialscan"
            ) from None


@dataclass(frozen=True, eq=False, repr=False)
class _Parcel(Generic[_Value]):
    value: _Value

    def __call__(self) -> _Value:
        return self.value

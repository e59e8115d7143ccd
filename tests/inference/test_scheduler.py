import threading
from concurrent.futures import CancelledError, Future
from contextlib import closing

import pytest

from aerialscan.inference.scheduler import Scheduler, result_of


@pytest.fixture
def scheduler():
    with closing(Scheduler(2)) as scheduler:
        yield scheduler


def test_results_keep_their_order_whichever_ends_first(scheduler):
    second_ended = threading.Event()
    calls = (lambda: second_ended.wait(30) and "first", lambda: second_ended.set() or "second")
    assert list(scheduler.in_order(map(scheduler.submit, calls))) == ["first", "second"]


def test_it_works_ahead_of_the_caller_but_not_far(scheduler):
    drawn = []
    results = scheduler.in_order(drawn.append(n) or scheduler.submit(abs, n) for n in range(1000))
    assert next(results) == 0
    assert 2 * scheduler.threads < len(drawn) < 20
    assert list(results) == list(range(1, 1000))


@pytest.mark.parametrize("kind", [ValueError, TimeoutError])
def test_an_error_comes_in_its_turn(scheduler, kind):
    def fail():
        raise kind

    results = scheduler.in_order(map(scheduler.submit, (int, fail, int)))
    assert next(results) == 0
    with pytest.raises(kind):
        next(results)


def test_a_caller_that_stops_cancels_what_waits(scheduler):
    futures = [scheduler.submit(int), Future(), Future()]
    with closing(scheduler.in_order(futures)) as results:
        next(results)
    assert all(future.cancelled() for future in futures[1:])


def test_closing_waits_for_no_call_that_is_stuck(scheduler):
    started, released = threading.Barrier(3), threading.Event()
    stuck = [scheduler.submit(lambda: (started.wait(30), released.wait(30))) for _ in range(2)]
    waiting = scheduler.submit(int)
    started.wait(30)
    scheduler.close()
    assert not any(future.done() for future in stuck)
    released.set()
    with pytest.raises(CancelledError):
        result_of(waiting)


def test_no_wait_is_without_a_timeout(monkeypatch):
    """On Windows, Ctrl-C could not interrupt it."""
    future, timeouts = Future(), []

    def wait(self, timeout=None):
        timeouts.append(timeout)
        if len(timeouts) == 3:
            future.set_result("done")

    monkeypatch.setattr(threading.Condition, "wait", wait)
    assert result_of(future) == "done"
    assert all(timeout and timeout < 1 for timeout in timeouts)

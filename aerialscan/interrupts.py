"""Ctrl-C ends the command with one line and status 130, whatever it is doing.

Python raises KeyboardInterrupt only between the main thread's bytecodes, so not while GDAL waits for a
server, nor on Windows during a wait without a timeout. And at exit it joins threads that may be stuck
likewise. So a second thread hears of the signal through `signal.set_wakeup_fd`, and ends the process if the
main thread has not tidied up soon.
"""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

EXIT_STATUS = 130
_TIDYING_S = 1.0
heard = threading.Event()
"""Set once Ctrl-C is ending the process."""
_ending = threading.Lock()


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Does nothing where Ctrl-C is ignored, as in a background job, or has a handler already."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    listener, notifier = socket.socketpair()
    notifier.setblocking(False)
    threading.Thread(target=_watch, args=(listener,), daemon=True).start()
    earlier_descriptor = signal.set_wakeup_fd(notifier.fileno())
    try:
        signal.signal(signal.SIGINT, _on_signal)
        yield
    finally:
        # Not `except KeyboardInterrupt`: an extension module that is being imported turns it into an error.
        if heard.is_set():
            _end()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.set_wakeup_fd(earlier_descriptor)
        notifier.close()


def _on_signal(number: int, frame: FrameType | None) -> None:
    if not heard.is_set():
        heard.set()
        sys.unraisablehook = lambda _: None  # it may land in a destructor, which would print it
        raise KeyboardInterrupt


def _watch(listener: socket.socket) -> None:
    with listener, suppress(OSError):
        while numbers := listener.recv(64):
            # Training puts its own handler in place, and then needs time to save its weights.
            if signal.SIGINT in numbers and signal.getsignal(signal.SIGINT) is _on_signal:
                time.sleep(_TIDYING_S)
                _end()


def _end() -> NoReturn:
    with _ending:
        try:
            os.write(2, b"Interrupted\n")
            atexit._run_exitfuncs()  # they remove the temporary folders of threads that are still at work
        finally:
            os._exit(EXIT_STATUS)

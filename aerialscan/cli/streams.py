"""Standard output for results and standard error for messages, either of which may be full or closed."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO

import click

from aerialscan.errors import NOTICE, OutputError

_READER_GONE = (errno.EPIPE, errno.EINVAL)
"""Windows gives EINVAL for a closed pipe."""


class _Results(io.TextIOWrapper):
    """Its first failure raises BrokenPipeError or OutputError. What is written later is discarded."""

    def write(self, text: str) -> int:
        if text == "":
            return 0  # click probes a stream so, and would swallow the failure
        with self._failing_once():
            return super().write(text)

    def flush(self) -> None:
        with self._failing_once():
            super().flush()

    @contextmanager
    def _failing_once(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            _discard(self)
            if error.errno in _READER_GONE:
                raise BrokenPipeError from None
            raise OutputError(
                f"standard output cannot be written ({error.strerror}): free space, or send it elsewhere"
            ) from None


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def say(message: str) -> None:
    """Write a line to standard error. No work is given up because nobody listens there."""
    try:
        click.echo(message, err=True)
    except OSError:
        _discard(sys.stderr)


@contextmanager
def results_on_stdout() -> Iterator[None]:
    """In UTF-8, as lists of scenes are read, since a code page cannot spell every file's name."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        yield
        return
    results = _Results(sys.stdout.buffer, "utf-8", "surrogateescape", write_through=True)
    try:
        with redirect_stdout(results):
            yield
    finally:
        results.detach()


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    log = logging.getLogger("aerialscan")
    handlers, level = log.handlers, log.level
    log.handlers = [_Messages()]
    log.setLevel(NOTICE)
    try:
        yield
    finally:
        log.handlers = handlers
        log.setLevel(level)


def _discard(stream: IO[str]) -> None:
    """Otherwise Python would complain once more when it flushes the stream at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())

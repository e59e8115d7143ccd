"""What holds for every verb: how arguments are taken, and how a failure becomes a line and a status."""

import atexit
import gc
import glob
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from aerialscan import interrupts
from aerialscan.cli.streams import messages_on_stderr, results_on_stdout, say
from aerialscan.errors import AerialscanError, UsageError
from aerialscan.imagery.secrets import redact


class Verbs(click.Group):
    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        """Run as a process of its own."""
        # Our own threads fill the cores, and OpenBLAS's would spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Sweeping the libraries' objects at exit would take a tenth of a small scan's time.
        atexit.register(gc.freeze)
        with interrupts.ending_on_interrupt():
            return super().__call__(*arguments, **settings)

    def main(self, *arguments: Any, **settings: Any) -> Any:
        # Click would read `tile[1].tif` as a pattern for tile1.tif, and expand the values of options.
        settings["windows_expand_args"] = False
        with results_on_stdout(), messages_on_stderr():
            return super().main(*arguments, **settings)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _exit_statuses():
            return super().invoke(ctx)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, verb, words = super().resolve_command(ctx, args)
        if verb is None or ctx.resilient_parsing:
            return name, verb, words
        trial = click.Context(verb, ctx, name, resilient_parsing=True)
        values, _, occurrences = verb.make_parser(trial).parse_args(list(words))
        _refuse_repeats(occurrences)
        lists = [values.get(p.name or "") for p in verb.params if isinstance(p, click.Argument)]
        listed = {word for value in lists if isinstance(value, tuple) for word in value}
        words = [match for word in words for match in (_matches(word) if word in listed else [word])]
        return name, verb, [_with_home(word) for word in words]


@contextmanager
def _exit_statuses() -> Iterator[None]:
    try:
        yield
    except AerialscanError as error:
        failure = click.ClickException(str(error))
        failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
        raise failure from None
    except click.UsageError as error:
        # Click repeats the words that it cannot place.
        error.message = redact(error.message)  # type: ignore[misc]
        raise
    except BrokenPipeError:
        raise click.exceptions.Exit(0) from None  # the reader has all that it wants
    except KeyboardInterrupt:
        if not interrupts.heard.is_set():
            say("Interrupted")
        raise click.exceptions.Exit(interrupts.EXIT_STATUS) from None


def _refuse_repeats(occurrences: list[click.Parameter]) -> None:
    """Click would keep the last value, and drop the others without a word."""
    for option, times in Counter(occurrences).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise UsageError(
                f"{'/'.join(option.opts)} is given {times} times but takes one value: give it once"
            )


def _matches(word: str) -> list[str]:
    """The files that `*` and `?` stand for, which the shells of Windows leave to the program."""
    if not {"*", "?"} & set(word) or os.path.lexists(word):
        return [word]
    return sorted(glob.glob(_with_home(word).replace("[", "[[]"), recursive=True)) or [word]


def _with_home(word: str) -> str:
    """Nor do they expand `~`."""
    return os.path.expanduser(word) if word.startswith(("~/", "~\\")) else word

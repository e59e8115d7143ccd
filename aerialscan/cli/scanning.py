"""What `scan`, `cars` and `segment` print."""

import json
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from typing import Any

import click

from aerialscan.batch.jobs import STANDARD_OUTPUT
from aerialscan.batch.outcome import BatchError, Outcome, Totals
from aerialscan.cli.options import is_quiet
from aerialscan.cli.streams import say
from aerialscan.errors import OutputError, UsageError
from aerialscan.results.contract import SURFACES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Bar:
    show: Callable[[float], object] | None = None
    hidden: Callable[[], AbstractContextManager[object]] = nullcontext


def run_scan(
    write: Callable[..., object],
    given: dict[str, Any],
    closing_lines: Callable[[Sequence[Outcome]], list[str]] | None = None,
) -> None:
    """`given` are the command's options, which but for --json and --progress are the keywords of `write`.

    A verb with `closing_lines` measures too, so its JSON lines have `totals`.
    """
    as_json, streaming = given.pop("as_json"), given["output"] == STANDARD_OUTPUT
    if as_json and streaming:
        raise UsageError("-o - fills standard output with features, so it cannot go with --json")
    outcomes: list[Outcome] = []
    failed = False

    def report(outcome: Outcome) -> None:
        nonlocal failed
        outcomes.append(outcome)
        with bar.hidden():
            for message in outcome.errors:
                log.error("%s", message)
            if not streaming:
                failed |= not _printed(_lines(outcome, as_json, with_totals=closing_lines is not None))

    with _progress_lines() if given.pop("progress") else _progress_bar() as bar:
        try:
            write(**given, on_progress=bar.show, on_outcome=report)
        except BatchError:
            failed = True
    if not is_quiet():
        for line in filter(None, [_summary(outcomes), *(closing_lines(outcomes) if closing_lines else ())]):
            say(line)
    if failed:
        raise click.exceptions.Exit(1)


@contextmanager
def _progress_lines() -> Iterator[_Bar]:
    """One for each whole percent that is reached, even with --quiet."""
    shown = -1

    def show(share: float) -> None:
        nonlocal shown
        if (percent := int(round(100 * share, 6))) > shown:
            shown = percent
            say(f"Progress: {percent}%")

    show(0)
    yield _Bar(show)


@contextmanager
def _progress_bar() -> Iterator[_Bar]:
    if is_quiet() or not (sys.stderr and sys.stderr.isatty()):
        yield _Bar()
        return
    from tqdm import tqdm

    with tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}", leave=False) as bar:
        yield _Bar(lambda share: bar.update(share - bar.n), bar.external_write_mode)


def _lines(outcome: Outcome, as_json: bool, with_totals: bool) -> list[str]:
    if as_json:
        totals = {"totals": outcome.measured} if with_totals else {}
        return [json.dumps(asdict(scene) | totals, default=str) for scene in outcome.scenes]
    return [str(path) for path in outcome.written]


def _printed(lines: list[str]) -> bool:
    """The files are the result, so the run goes on when standard output takes no more."""
    try:
        with suppress(BrokenPipeError):
            for line in lines:
                click.echo(line)
    except OutputError as error:
        log.error("%s", error)
        return False
    return True


def _summary(outcomes: Sequence[Outcome]) -> str | None:
    """Such as `Found 412 cars in 3 scenes (1 skipped).`"""
    totals = [outcome.totals for outcome in outcomes if outcome.totals]
    if not totals:
        return None
    scenes = [scene for outcome in outcomes for scene in outcome.scenes]
    others = {
        "skipped": sum(scene.status == "skipped" for scene in scenes),
        "not seen": sum(scene.note is not None for scene in scenes),
        "failed": sum(scene.status == "failed" for scene in scenes),
    }
    text = f"Found {', '.join(_findings(Totals.summed(totals)))}"
    if len(scenes) > 1:
        text += f" in {len(scenes):,} scenes"
        if remarks := [f"{count:,} {what}" for what, count in others.items() if count]:
            text += f" ({', '.join(remarks)})"
    if reused := sum(outcome.windows_reused for outcome in outcomes):
        windows = sum(outcome.windows for outcome in outcomes)
        text += f". Scanned {windows - reused:,} of {windows:,} windows, and reused the rest"
    return f"{text}."


def _findings(totals: Totals) -> list[str]:
    largest_first = sorted(totals.area_m2.items(), key=lambda pair: -pair[1])
    findings = []
    for layer, count in totals.features.items():
        if layer == SURFACES.name and count:
            findings += [f"{_two_figures(area_m2):,} m² of {name}" for name, area_m2 in largest_first]
        else:
            findings.append(f"{count:,} {layer.removesuffix('s') if count == 1 else layer}")
    return findings


def _two_figures(value: float) -> int:
    """An area is known to a few percent at best."""
    return round(float(f"{value:.2g}"))

"""What `cars` and `segment` do alike: run the batch and report on it."""

import json
import logging
import threading
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click
from tqdm import tqdm

from aerialscan.batch.jobs import STANDARD_OUTPUT, Destination, plan_jobs
from aerialscan.batch.run import Batch, Outcome
from aerialscan.batch.scanner import Scanner
from aerialscan.cli.options import is_quiet
from aerialscan.errors import UsageError
from aerialscan.imagery.gather import gather_sources
from aerialscan.inference.task import Task, layer_names
from aerialscan.options import ScanOptions

log = logging.getLogger(__name__)


def run_scan(make_task: Callable[[ScanOptions], Task], given: dict[str, Any]) -> None:
    def named_in(kind: type) -> dict[str, Any]:
        return {field.name: given[field.name] for field in fields(kind) if field.name in given}

    options, destination = ScanOptions(**named_in(ScanOptions)), Destination(**named_in(Destination))
    if destination.output == STANDARD_OUTPUT and (given["as_json"] or options.gsd):
        raise UsageError(
            "-o - fills standard output with features in WGS 84, so it cannot go with --json or --gsd"
        )
    sources = gather_sources(given["scenes"])
    jobs = plan_jobs(sources, destination)
    task, failed, lock = make_task(options), False, threading.Lock()
    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        Scanner(task, options) as scanner,
        tqdm(total=len(sources), disable=is_quiet() or None, bar_format=shape, leave=False) as bar,
    ):

        def advance(scenes: float) -> None:
            with lock:
                bar.update(min(scenes, len(sources) - bar.n))

        for outcome in Batch(scanner, destination, advance).run(jobs):
            failed |= bool(outcome.failures)
            with bar.external_write_mode():
                _report(outcome, layer_names(task)[0], given["as_json"])
    if failed:
        raise click.exceptions.Exit(1)


def _report(outcome: Outcome, layer: str, as_json: bool) -> None:
    job = outcome.job
    for message in dict.fromkeys(outcome.failures.values()):
        log.error("%s", message)
    if outcome.skipped:
        log.info("%s already has %s: skipped", job.path, layer)
    if as_json:
        for source in job.sources:
            error = outcome.failures.get(source)
            summary = {
                "scene": source.name,
                "source": str(source),
                "status": "failed" if error else "skipped" if outcome.skipped else "done",
                "output": None if error else str(outcome.path),
                "layer": layer,
                "count": None if error or outcome.skipped else outcome.features[source],
                "error": error,
            }
            click.echo(json.dumps(summary))
    elif job.path:
        for path in outcome.written:
            click.echo(path)

import json
from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options
from aerialscan.options import ScanOptions


@click.command()
@options.task
@options.data
@options.reading
@options.model
@options.threshold
@options.threads
@options.as_json
@options.loudness
def evaluate(task: str, data: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Score a model against labelled images.

    DATA is a folder of images with a labels.gpkg, or with masks. The images take the same path as in a scan.
    """
    from aerialscan.batch.scanner import read_options
    from aerialscan.evaluation import cars, surfaces
    from aerialscan.labels.folders import Folder

    scoring = cars if task == "cars" else surfaces
    settings = ScanOptions(**given, allow_coarse=True)
    rows = scoring.evaluate([Folder(path, read_options(settings)) for path in data], settings)
    click.echo("\n".join(map(json.dumps, rows)) if as_json else scoring.table(rows))

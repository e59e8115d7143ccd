import json
from pathlib import Path

import click

from aerialscan.cli import options
from aerialscan.options import ScanOptions


@click.command()
@options.task
@options.data
@options.model
@options.threshold
@options.threads
@options.as_json
@options.loudness
def evaluate(
    task: str, data: tuple[Path, ...], model: str, threshold: float | None, threads: int | None, as_json: bool
) -> None:
    """Score a model against labelled images.

    DATA is a folder of images with a labels.gpkg, or with masks. The images take the same path as in a scan.
    """
    from aerialscan.evaluation import cars, surfaces
    from aerialscan.evaluation.folders import Folder

    scoring = cars if task == "cars" else surfaces
    settings = ScanOptions(model=model, threshold=threshold, threads=threads, allow_coarse=True)
    rows = scoring.evaluate([Folder(path) for path in data], settings)
    click.echo("\n".join(map(json.dumps, rows)) if as_json else scoring.table(rows))

import json
from pathlib import Path
from typing import Any, Literal

import click

from aerialscan.cli import options


@click.command()
@options.task
@options.data
@options.reading
@options.model
@options.threshold
@options.threads
@options.as_json
@options.loudness
def evaluate(task: Literal["cars", "segment"], data: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Score a model against labelled images.

    DATA is a folder of images with a labels.gpkg, or with masks. The images take the same path as in a scan.
    """
    from aerialscan.api.evaluate import evaluate
    from aerialscan.evaluation import cars, surfaces

    rows: Any = evaluate(task, data, **given)
    if as_json:
        click.echo("\n".join(map(json.dumps, rows)))
    else:
        click.echo(cars.table(rows) if task == "cars" else surfaces.table(rows))

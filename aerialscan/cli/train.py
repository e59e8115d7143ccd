from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options
from aerialscan.errors import UsageError
from aerialscan.options import ScanOptions


@click.command()
@options.task
@options.data
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), metavar="MODEL.onnx")
@click.option("--from", "start", metavar="NAME_OR_PATH", help="Fine-tune this model, such as default.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Default: 10 to fine-tune, else the recipe's steps.",
)
@click.option("--recipe", metavar="NAME_OR_PATH", help="Follow this recipe, on all of the ground.")
@options.reading
@options.threads
@options.overwrite
@options.loudness
def train(task: str, data: tuple[Path, ...], output: Path, **given: Any) -> None:
    """Train a model on labelled images, or teach one your own city.

    DATA is a folder of images with a labels.gpkg, or with masks. Writes MODEL.onnx, and its float weights
    beside it. A run that was stopped goes on when the command is repeated.
    """
    settings = ScanOptions(
        threads=given["threads"], **{key: given.pop(key) for key in ("crs", "gsd", "bands")}
    )
    try:
        from aerialscan.training.train import TrainOptions, train_model
    except ModuleNotFoundError as error:
        raise UsageError(
            f"training needs {error.name}: install aerialscan with its extra, '.[train]'"
        ) from None
    from aerialscan.batch.scanner import read_options
    from aerialscan.labels.folders import Folder

    folders = [Folder(path, read_options(settings)) for path in data]
    for line in train_model(task, folders, output, TrainOptions(**given)):
        if not options.is_quiet():
            click.echo(line, err=True)
    click.echo(output)

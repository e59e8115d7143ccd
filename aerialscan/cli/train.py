from pathlib import Path

import click

from aerialscan.cli import options
from aerialscan.errors import UsageError


@click.command()
@options.task
@options.data
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), metavar="MODEL.onnx")
@click.option("--recipe", metavar="NAME_OR_PATH", help="Default: that of --from, or of the default model.")
@click.option("--from", "start", metavar="NAME_OR_PATH", help="Start from this model's weights.")
@click.option(
    "--minutes", type=click.FloatRange(0, min_open=True), help="Train this long, not the recipe's steps."
)
@click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="Default: the cores that this process may use."
)
@options.overwrite
@options.loudness
def train(task: str, data: tuple[Path, ...], output: Path, **given: object) -> None:
    """Train a model on labelled images.

    DATA is a folder of images with a labels.gpkg, or with masks. Writes MODEL.onnx, and its float weights
    beside it. A run that was stopped goes on when the command is repeated.
    """
    try:
        from aerialscan.training.train import TrainOptions, train_model
    except ModuleNotFoundError as error:
        raise UsageError(
            f"training needs {error.name}: install aerialscan with its extra, '.[train]'"
        ) from None

    train_model(task, data, output, TrainOptions(**given))  # type: ignore[arg-type]
    click.echo(output)

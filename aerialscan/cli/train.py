from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options


@click.command()
@options.task
@options.data
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), metavar="MODEL.onnx")
@click.option("--from", "start", metavar="NAME_OR_PATH", help="Fine-tune this model, such as default.")
@click.option("--classes", metavar="NAME,...", help="Classes of your own to add, such as pool,solar.")
@click.option("--minutes", type=float, metavar="N", help="Default: 10 to fine-tune, else the recipe's steps.")
@click.option("--recipe", metavar="NAME_OR_PATH", help="Follow this recipe, on all of the ground.")
@options.reading
@options.threads
@click.option("--device", default="cpu", type=click.Choice(["cpu", "cuda"]), help="Where to train.")
@options.overwrite
@options.loudness
def train(classes: str | None, **given: Any) -> None:
    """Train a model on labelled images, or teach one your own city or classes.

    DATA is a folder of images with a labels.gpkg, or with masks. Writes MODEL.onnx, and its float weights
    beside it. A run that was stopped goes on when the command is repeated.
    """
    from aerialscan.api.train import train as run

    def report(line: str) -> None:
        if not options.is_quiet():
            click.echo(line, err=True)

    click.echo(run(classes=() if classes is None else classes.split(","), report=report, **given))

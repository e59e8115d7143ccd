from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options
from aerialscan.pages.study.request import MIN_SIDEWALK_M


@click.command()
@click.argument("result", metavar="RESULT.gpkg", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, metavar="STUDY.html", type=click.Path(path_type=Path), help="The study."
)
@options.overwrite
@click.option("--title", metavar="TEXT", help="Default: the result's name.")
@click.option("--credit", metavar="TEXT", help="A line under each map, such as the imagery's owner.")
@click.option(
    "--name-field",
    multiple=True,
    metavar="FIELD",
    help="Your field that names streets, lots or zones. May be repeated. Default: the likeliest.",
)
@click.option(
    "--min-sidewalk",
    "min_sidewalk_m",
    default=MIN_SIDEWALK_M,
    show_default=True,
    metavar="METRES",
    help="The width that sidewalks are held to.",
)
@click.option(
    "--image",
    multiple=True,
    metavar="SCENE",
    help="The imagery, if it has moved. May be a folder, or repeated.",
)
@click.option("--no-imagery", is_flag=True, help="Draw the maps without it.")
@options.loudness
def report(result: Path, output: Path, image: tuple[str, ...], **given: Any) -> None:
    """Write a study to hand on: findings, maps, tables and the method.

    It is one HTML file that needs no network, and prints well. Prints its path.
    """
    from aerialscan.api.report import report

    click.echo(report(result, output, image=image or None, **given))

import json
from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("result", metavar="RESULT.gpkg", type=_PATH)
@click.option("-o", "--output", metavar="PAGE.html", type=_PATH, help="The page to write.")
@click.option("--sample", type=int, metavar="N", help="How many found cars it shows. Default: 100.")
@click.option("--answers", metavar="FILE", type=_PATH, help="The file that the page saved.")
@click.option("--labels", metavar="DIR", type=_PATH, help="Also write the answers as a folder for `train`.")
@click.option(
    "--image",
    multiple=True,
    metavar="SCENE",
    help="The imagery, if it has moved. May be a folder, or repeated.",
)
@options.overwrite
@options.as_json
@options.loudness
def review(result: Path, output: Path | None, image: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Check a sample of the cars, for a corrected count with a 95% interval.

    With -o, writes a page to work through in a web browser, and prints its path. With --answers, prints
    the corrected count and stores it in the result.
    """
    from aerialscan.api.review import review

    outcome = review(result, output, image=image or None, **given)
    if as_json:
        click.echo(json.dumps(outcome))
    else:
        click.echo(output or _in_words(outcome))


def _in_words(figures: dict) -> str:
    return (
        "{estimate:,} cars, with a 95% interval of {low:,} to {high:,}\n"
        "The scan found {found:,}. About {false:,} of them are false, and it missed about {missed:,}.\n"
        "Checked: {cars_checked:,} cars and {plots_checked:,} plots. Could not tell: {unsure:,}."
    ).format_map(figures)

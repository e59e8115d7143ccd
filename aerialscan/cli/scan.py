from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from aerialscan.cli import options
from aerialscan.cli.measure import measure

if TYPE_CHECKING:
    from aerialscan.batch.outcome import Outcome


@click.command()
@options.scenes
@click.option(
    "-o",
    "--output",
    metavar="FILE.gpkg|DIR/",
    help="One mosaic, or one file a scene. Default: scene.gpkg beside scene.tif.",
)
@click.option(
    "--update", is_flag=True, help="Scan only what changed since FILE.gpkg was made, or is unfinished."
)
@click.option("--model", default="default", metavar="fast|large", help="The tier of both models.")
@click.option("--cars-model", metavar="NAME_OR_PATH", help="Another model for cars.")
@click.option("--segment-model", metavar="NAME_OR_PATH", help="Another model for surfaces.")
@click.option("--threshold", type=float, metavar="X", help="Another score limit for cars than the model's.")
@options.min_area
@options.scanning
@click.option("--no-measure", is_flag=True, help="Only find cars and surfaces.")
def scan(no_measure: bool, **given: Any) -> None:
    """Do the whole job: find cars and surfaces, and measure them.

    SCENE is a raster, a URL, a folder or zip file of rasters, or - for a list on standard input.
    Writes the layers of `cars`, `segment` and `measure`, and prints the path of each file written.
    """
    from aerialscan.api.scan import scan as run
    from aerialscan.cli.scanning import run_scan

    if given["population"] is not None:
        from aerialscan.analysis.inputs.options import parse_population

        given["population"] = parse_population(given["population"])
    run_scan(run, {**given, "measure": not no_measure}, _closing_lines)


_own = {option.name for option in scan.params}
scan.params += [
    option for option in measure.params if isinstance(option, click.Option) and option.name not in _own
]


def _closing_lines(outcomes: Sequence[Outcome]) -> list[str]:
    """The totals of a single result, and a next step."""
    measured = [outcome for outcome in outcomes if outcome.measured]
    if not measured:
        return []
    from aerialscan.analysis.summary import measure_table

    path = str(measured[0].written[0])
    result, study = (_as_one_word(text) for text in (path, f"{path[: -len('.gpkg')]}.html"))
    next_step = f"Next: open {result} in QGIS, or make a study of it: aerialscan report {result} -o {study}"
    return [measure_table(measured[0].measured or {}), next_step] if len(measured) == 1 else [next_step]


def _as_one_word(path: str) -> str:
    return path if re.fullmatch(r"[\w./\\:-]+", path) else f'"{path}"'

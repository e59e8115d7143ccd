import json
from pathlib import Path
from typing import Any

import click

from aerialscan.cli import options

lots = click.option(
    "--lots",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Surveyed lots, with their own `capacity`, in place of the ones found.",
)


@click.command()
@click.argument("result", type=click.Path(path_type=Path), metavar="RESULT.gpkg")
@lots
@click.option(
    "--zones", type=click.Path(path_type=Path), metavar="FILE", help="Totals within these polygons."
)
@click.option(
    "--grid", "grid_m", type=float, metavar="METRES", help="Totals within square cells of this size."
)
@click.option(
    "--population",
    metavar="N|FIELD",
    help="Spread N people over the zones, or each zone's FIELD over --grid, by building area.",
)
@click.option("--people-per-m2", type=float, metavar="X", help="Estimate people from building area.")
@options.overwrite
@options.as_json
@options.loudness
def measure(result: Path, population: str | None, as_json: bool, **given: Any) -> None:
    """Measure parking use, street widths and totals by zone.

    RESULT.gpkg is what `cars` and `segment` wrote. Adds the layers `parking`, `streets` and, with --zones
    or --grid, `zones` to it, and prints their totals.
    """
    from aerialscan.analysis.inputs.options import MeasureOptions, parse_population

    settings = MeasureOptions(population=parse_population(population), **given)

    from aerialscan.analysis.measure import measure as run
    from aerialscan.analysis.summary import measure_table

    summary = run(result, settings)
    click.echo(json.dumps(summary) if as_json else measure_table(summary))

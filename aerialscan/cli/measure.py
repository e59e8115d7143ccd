import json
from pathlib import Path

import click

from aerialscan.cli import options

lots = click.option(
    "--lots",
    multiple=True,
    metavar="FILE",
    help="Surveyed lots, with their own `capacity`, in place of the ones found. May be repeated.",
)


@click.command()
@click.argument("result", type=click.Path(path_type=Path), metavar="RESULT.gpkg")
@lots
@click.option("--zones", multiple=True, metavar="FILE", help="Totals within these polygons. May be repeated.")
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
def measure(
    result: Path,
    lots: tuple[str, ...],
    zones: tuple[str, ...],
    grid_m: float | None,
    population: str | None,
    people_per_m2: float | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Measure parking use, street widths and totals by zone.

    RESULT.gpkg is what `cars` and `segment` wrote. Adds the layers `parking`, `streets` and, with --zones
    or --grid, `zones` to it, and prints their totals.
    """
    from aerialscan.analysis.inputs.options import parse_population
    from aerialscan.analysis.summary import measure_table
    from aerialscan.api.measure import measure as run

    summary = run(
        result,
        lots=lots,
        zones=zones,
        grid_m=grid_m,
        population=parse_population(population),
        people_per_m2=people_per_m2,
        overwrite=overwrite,
    )
    click.echo(json.dumps(summary) if as_json else measure_table(summary))

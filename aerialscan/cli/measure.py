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
@click.option(
    "--streets",
    multiple=True,
    metavar="FILE",
    help="Your own street lines, for the rows to follow, with their fields. May be repeated.",
)
@lots
@click.option(
    "--no-parking",
    multiple=True,
    metavar="FILE",
    help="Lines, polygons or points where the kerb has no spaces. May be repeated.",
)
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
    streets: tuple[str, ...],
    lots: tuple[str, ...],
    no_parking: tuple[str, ...],
    zones: tuple[str, ...],
    grid_m: float | None,
    population: str | None,
    people_per_m2: float | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Measure parking at kerbs and in lots, streets, sidewalks and totals by zone.

    RESULT.gpkg is what `cars` and `segment` wrote. Gives each car its `place`, adds the layers `kerbs`,
    `parking`, `streets`, `footways` and, with --zones or --grid, `zones`, and prints their totals.
    """
    from aerialscan.analysis.inputs.options import parse_population
    from aerialscan.analysis.summary import measure_table
    from aerialscan.api.measure import measure as run

    summary = run(
        result,
        streets=streets,
        lots=lots,
        no_parking=no_parking,
        zones=zones,
        grid_m=grid_m,
        population=parse_population(population),
        people_per_m2=people_per_m2,
        overwrite=overwrite,
    )
    click.echo(json.dumps(summary) if as_json else measure_table(summary))

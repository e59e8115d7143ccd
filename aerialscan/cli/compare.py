import json
from pathlib import Path

import click

from aerialscan.cli import measure, options


@click.command()
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="RESULT.gpkg...")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="OUT.gpkg",
    help="The file to write.",
)
@click.option("--dates", metavar="DATE,DATE...", help="One for each file. Default: 1, 2, ... in file order.")
@measure.lots
@click.option(
    "--allow-mixed", is_flag=True, help="Compare results of different models, releases or thresholds."
)
@options.overwrite
@options.as_json
@options.loudness
def compare(
    results: tuple[Path, ...],
    output: Path,
    dates: str | None,
    lots: tuple[str, ...],
    allow_mixed: bool,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Compare parking and buildings on several dates.

    Each RESULT.gpkg is a scan of the same place. Writes the layers `usage` and `stays` from their cars, and
    `changes` from their buildings, and prints a row for each date.
    """
    from aerialscan.analysis.dates.summary import compare_table
    from aerialscan.api.compare import compare as run

    names = None if dates is None else dates.split(",")
    summary = run(results, output, dates=names, lots=lots, allow_mixed=allow_mixed, overwrite=overwrite)
    click.echo(json.dumps(summary) if as_json else compare_table(summary))

from pathlib import Path

import click

from aerialscan.cli import options


@click.command()
@click.argument("result", metavar="RESULT.gpkg", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE.xlsx|csv|geojson|fgb|shp|parquet",
    type=click.Path(path_type=Path),
    help="Its suffix names the format.",
)
@click.option(
    "--layer", multiple=True, metavar="NAME", help="Only this layer. May be repeated for a workbook."
)
@options.overwrite
@options.loudness
def export(result: Path, output: Path, layer: tuple[str, ...], overwrite: bool) -> None:
    """Write layers as a spreadsheet, or in another GIS format.

    A workbook gets a sheet for each layer. The other formats hold one layer, which --layer names unless
    the result has only one besides `coverage`. Prints the path of the file.
    """
    from aerialscan.api.export import export

    export(result, output, layer=layer, overwrite=overwrite)
    click.echo(output)

from typing import Any

import click

from aerialscan.cli import options
from aerialscan.results.classes import MIN_AREA_M2


@click.command()
@options.scan
@click.option(
    "--min-area",
    type=click.FloatRange(min=0),
    default=MIN_AREA_M2,
    show_default=True,
    metavar="M2",
    help="Specks and pinholes below this ground area go to their surroundings.",
)
@click.option("--mask", metavar="FILE.tif|DIR/", help="Also write the class raster.")
@click.option("--probabilities", metavar="FILE.tif|DIR/", help="Also write one band a class, in percent.")
def segment(min_area: float, **given: Any) -> None:
    """Outline streets, sidewalks, parking and buildings.

    SCENE is a raster, a URL, a folder or zip file of rasters, or - for a list on standard input.
    Writes the layer `surfaces`, and prints the path of each file written. --threshold drops polygons.
    """
    from aerialscan.cli.scanning import run_scan
    from aerialscan.inference.model import Model
    from aerialscan.surfaces.task import SurfaceScan

    run_scan(lambda o: SurfaceScan(Model.load(o.model, "segment", o.device), o.threshold, min_area), given)

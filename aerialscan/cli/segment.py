from typing import Any

import click

from aerialscan.cli import options


@click.command()
@options.one_model_scan
@options.min_area
@click.option("--mask", metavar="FILE.tif|DIR/", help="Also write the class raster.")
@click.option("--probabilities", metavar="FILE.tif|DIR/", help="Also write one band a class, in percent.")
def segment(**given: Any) -> None:
    """Outline streets, sidewalks, parking, buildings and more.

    SCENE is a raster, a URL, a folder or zip file of rasters, or - for a list on standard input.
    Writes the layer `surfaces`, and `crossings` if the model finds them, and prints the path of each file
    written. --threshold drops polygons.
    """
    from aerialscan.api.scans import write_surfaces
    from aerialscan.cli.scanning import run_scan

    run_scan(write_surfaces, given)

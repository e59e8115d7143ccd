from typing import Any

import click

from aerialscan.cli import options


@click.command()
@options.one_model_scan
def cars(**given: Any) -> None:
    """Find every car, as a point with colour and orientation.

    SCENE is a raster, a URL, a folder or zip file of rasters, or - for a list on standard input.
    Writes the layer `cars`, and prints the path of each file written.
    """
    from aerialscan.api.scans import write_cars
    from aerialscan.cli.scanning import run_scan

    run_scan(write_cars, given)

"""`measure` as a Python function."""

import os

from aerialscan.analysis.inputs.options import ZoneOptions, geopackage_path
from aerialscan.analysis.inputs.supplied import VectorInputs, listed
from aerialscan.analysis.measure import measure_file


def measure(
    result: str | os.PathLike,
    *,
    lots: VectorInputs | None = None,
    zones: VectorInputs | None = None,
    grid_m: float | None = None,
    population: float | str | None = None,
    people_per_m2: float | None = None,
    overwrite: bool = False,
) -> dict:
    """Add the layers `parking`, `streets` and `zones` to a result, as far as its contents allow.

    Args:
        result: A GeoPackage that a scan wrote.
        lots: Surveyed lots, with a field `capacity`, in place of the ones found. A path, `FILE:LAYER`,
            GeoDataFrame, GeoSeries or geometry, or a list of them. Without a CRS they are read in the
            result's, or in longitude and latitude, whichever puts them on the scan.
        zones: Polygons to total within, given as `lots` are.
        grid_m: The side of square cells to total within.
        population: A number of people to spread by building area, or the field of `zones` that has them.
        people_per_m2: Estimates people from building area instead.
        overwrite: Replace the layers of an earlier run.

    Returns:
        The totals, as `aerialscan measure --json` prints them. None means unknown.

    Raises:
        AerialscanError: An argument or a file cannot be used. The result is then unchanged.
    """
    zoning = ZoneOptions(listed(zones), grid_m, population, people_per_m2)
    return measure_file(geopackage_path(result, "the result"), listed(lots), zoning, overwrite)

"""`measure` as a Python function."""

import os

from aerialscan.analysis.inputs.options import OwnInputs, ZoneOptions, geopackage_path
from aerialscan.analysis.inputs.supplied import VectorInputs, listed
from aerialscan.analysis.measure import measure_file
from aerialscan.options import check_type


def measure(
    result: str | os.PathLike,
    *,
    streets: VectorInputs | None = None,
    lots: VectorInputs | None = None,
    no_parking: VectorInputs | None = None,
    zones: VectorInputs | None = None,
    grid_m: float | None = None,
    population: float | str | None = None,
    people_per_m2: float | None = None,
    overwrite: bool = False,
) -> dict:
    """Give each car of a result its `place`, and add `kerbs`, `parking`, `streets`, `footways` and `zones`.

    It does as much of that as the result's contents allow.

    Args:
        result: A GeoPackage that a scan wrote.
        lots: Surveyed lots, with a field `capacity`, in place of the ones found. A path, `FILE:LAYER`,
            GeoDataFrame, GeoSeries or geometry, or a list of them. Without a CRS they are read in the
            result's, or in longitude and latitude, whichever puts them on the scan.
        streets: Street lines for the rows of `streets` and `kerbs` to follow, given as `lots` are.
        no_parking: Lines, polygons or points where the kerb has no spaces, given as `lots` are.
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
    check_type("overwrite", overwrite, bool, "True or False")
    zoning = ZoneOptions(listed(zones), grid_m, population, people_per_m2)
    own = OwnInputs(listed(streets), listed(lots), listed(no_parking))
    return measure_file(geopackage_path(result, "the result"), own, zoning, overwrite)

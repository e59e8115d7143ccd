"""People, spread by building area (dasymetric mapping), so that none is lost or made up."""

import logging
import math

import numpy as np
import shapely

from aerialscan.analysis.areas import Places, polygons_only
from aerialscan.analysis.inputs.fields import field_named
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.inputs.supplied import Supplied
from aerialscan.errors import DataError
from aerialscan.results.contract import SURFACES

log = logging.getLogger(__name__)

_FEWEST_DECIMALS, _MOST_DECIMALS = 2, 9
_GRAZING_M2 = 1.0


def apportioned(people: np.ndarray) -> np.ndarray:
    """Rounded by the largest remainder method, which keeps the sum. NaN stays.

    To hundredths, or finer where the sum has three or four decimals, or where a peopled zone
    holds less than one on average.

    >>> apportioned(np.full(3, 10 / 3))
    array([3.34, 3.33, 3.33])
    """
    known = np.nan_to_num(people)
    everyone = known.sum()
    if not everyone:
        return people
    for_sum = next((d for d in range(5) if math.isclose(round(everyone, d), everyone, rel_tol=1e-13)), 0)
    for_mean = 2 - math.floor(math.log10(everyone / np.count_nonzero(known)))
    per_person = 10 ** min(max(_FEWEST_DECIMALS, for_sum, for_mean), _MOST_DECIMALS)
    parts, remainder = np.divmod(known * per_person, 1)
    missing = max(round(everyone * per_person - parts.sum()), 0)
    parts[np.argsort(-remainder, kind="stable")[:missing]] += 1
    return np.where(np.isnan(people), np.nan, parts / per_person)


def spread_total(people: float, building_m2: np.ndarray, all_buildings_m2: float) -> np.ndarray:
    """Where zones overlap, a building's people count in each, and `all_buildings_m2` has it once."""
    if not all_buildings_m2:
        log.warning("The zones hold no buildings to spread people over, so population is null")
        return np.full(len(building_m2), np.nan)
    return people * building_m2 / all_buildings_m2


def people_on_scan(census: Supplied, name: str, findings: Findings) -> np.ndarray:
    """Each zone's people, less the share that lives on ground whose buildings are unknown."""
    field = field_named(list(census.fields), name)
    if field is None:
        raise DataError(
            f"{census.name} has no field {name!r}: give --population a number, "
            f"or one of its fields ({', '.join(census.fields) or 'it has none'})"
        )
    people = census.amounts(field)
    if missing := np.isnan(people).sum():
        log.warning("%s: %d zones have no %s, so their people are unknown", census.name, missing, field)
    return people * findings.scanned_share(census.places, SURFACES).round(3)


def spread_census(
    people: np.ndarray, census: Places, cells: Places, buildings: Places, scanned: Places
) -> np.ndarray:
    """Each census zone's people over its buildings, or evenly if it has none, summed by cell.

    A cell is NaN if it gets nobody and lies outside the census, or in a zone whose people are unknown.
    """
    zone, cell, area_m2 = _shared_with_cells(census, buildings, cells)
    unbuilt = np.flatnonzero(np.bincount(zone, area_m2, len(census)) < _GRAZING_M2)
    open_zone, open_cell, open_m2 = _shared_with_cells(Places(census.shapes[unbuilt]), scanned, cells)
    zone = np.append(zone, unbuilt[open_zone])
    cell, area_m2 = np.append(cell, open_cell), np.append(area_m2, open_m2)

    share = people[zone] * area_m2 / np.bincount(zone, area_m2, len(census))[zone]
    by_cell = np.bincount(cell, np.nan_to_num(share), len(cells))
    unknown_m2 = np.bincount(cell, np.where(np.isnan(share), area_m2, 0), len(cells))
    in_census = cells.area_of(census) >= np.minimum(_GRAZING_M2, shapely.area(cells.shapes) / 2)
    return np.where((by_cell > 0) | (in_census & (unknown_m2 < _GRAZING_M2)), by_cell, np.nan)


def _shared_with_cells(
    zones: Places, homes: Places, cells: Places
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Zone, cell and area of each piece of `homes` that lies in both."""
    zone, _, in_zone = zones.overlaps(homes)
    has_area = shapely.area(in_zone) > 0
    cell, piece, in_both = cells.overlaps(Places(polygons_only(in_zone[has_area])))
    area_m2 = shapely.area(in_both)
    return zone[has_area][piece][area_m2 > 0], cell[area_m2 > 0], area_m2[area_m2 > 0]

"""People, spread by building area or estimated from it."""

import logging

import numpy as np
import shapely

from aerialscan.analysis.areas import Places, dissolved, polygons_only
from aerialscan.analysis.inputs.supplied import Supplied
from aerialscan.errors import DataError

log = logging.getLogger(__name__)


def spread_total(people: float, zones: Places, building_m2: np.ndarray, buildings: Places) -> np.ndarray:
    """Over the buildings within the zones. Where zones overlap, a building's people count in each."""
    total_m2 = np.nansum(building_m2)
    if _overlap(zones):
        total_m2 = Places(dissolved(zones.shapes)).area_of(buildings).sum()
    if not total_m2:
        log.warning("The zones hold no buildings to spread people over, so population is null")
        return np.full(len(zones), np.nan)
    return people * building_m2 / total_m2


def _overlap(zones: Places) -> bool:
    one, other, shared = zones.overlaps(zones)
    return shapely.area(shared[one != other]).sum() > 1e-4 * shapely.area(zones.shapes).sum()


def people_on_scan(census: Supplied, name: str, scanned: Places | None) -> np.ndarray:
    """Each zone's people, less the share that lives on ground whose buildings are unknown."""
    field = census.field_named(name)
    if field is None:
        raise DataError(
            f"{census.path} has no field {name!r}: give --population a number, "
            f"or one of its fields ({', '.join(census.fields) or 'it has none'})"
        )
    return census.amounts(field) * census.places.share_in(scanned).round(3)


def spread_census(
    people: np.ndarray, census: Places, cells: Places, buildings: Places, scanned: Places | None
) -> np.ndarray:
    """Each census zone's people over its buildings, or evenly if it has none, summed by cell."""
    zone, homes = _ground_within(census, buildings)
    empty = np.flatnonzero(np.bincount(zone, shapely.area(homes), len(census)) < 1)
    bare = Places(census.shapes[empty])
    index, ground = _ground_within(bare, scanned) if scanned else (np.arange(len(bare)), bare.shapes)
    zone, homes = np.append(zone, empty[index]), np.append(homes, ground)
    per_m2 = people / np.maximum(np.bincount(zone, shapely.area(homes), len(census)), 1e-9)
    cell, home, shared = cells.overlaps(Places(homes))
    area_m2 = shapely.area(shared)
    # A cell that only grazes a zone without a figure keeps its own.
    share = np.where(np.isnan(per_m2[zone[home]]) & (area_m2 < 1), 0, area_m2 * per_m2[zone[home]])
    in_census = cells.area_of(census) >= np.minimum(1, shapely.area(cells.shapes) / 2)
    return np.where(in_census, np.bincount(cell, share, len(cells)), np.nan)


def _ground_within(zones: Places, other: Places) -> tuple[np.ndarray, np.ndarray]:
    zone, _, shared = zones.overlaps(other)
    real = shapely.area(shared) > 0
    return zone[real], polygons_only(shared[real])

"""Totals by zone: the user's polygons, or the cells of a grid."""

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.options import MeasureOptions
from aerialscan.analysis.inputs.results import SURFACES, Result
from aerialscan.analysis.inputs.supplied import Supplied, beside
from aerialscan.analysis.layers import layer, whole
from aerialscan.analysis.zones.grid import grid_cells
from aerialscan.analysis.zones.population import people_on_scan, spread_census, spread_total
from aerialscan.results.layer import Layer

_SLIVER_M2 = 0.5


def zones_layer(result: Result, supplied: Supplied | None, options: MeasureOptions) -> Layer:
    if supplied and not options.grid_m:
        zones, on_map, own = supplied.places, supplied.on_map, supplied.fields
    else:
        assert options.grid_m
        (zones, on_map), own = grid_cells(result, options.grid_m), pandas.DataFrame()
    held = {"cars": result.cars, "surfaces": result.surfaces}
    share = {name: zones.share_in(result.scanned.get(name)) for name in held if held[name] is not None}
    area_m2, unknown = shapely.area(zones.shapes), np.full(len(zones), np.nan)
    seen = {name: value * area_m2 > np.minimum(_SLIVER_M2, area_m2 / 100) for name, value in share.items()}

    cars = zones.count(result.car_xy)
    ours = {"cars": whole(np.where(seen["cars"] | (cars > 0), cars, np.nan) if "cars" in seen else unknown)}
    for name in SURFACES:
        found_m2 = zones.area_of(result.surfaces[name]) if result.surfaces else unknown
        ours[f"{name}_m2"] = np.where(seen.get("surfaces", False) | (found_m2 > 1), found_m2, np.nan).round(1)
    ours["scanned"] = np.min(list(share.values()), 0).round(3)
    people = _people(result, zones, ours["building_m2"], supplied, options)
    ours["population"] = np.where(np.isnan(ours["building_m2"]), np.nan, people).round(2)
    return layer("zones", "Polygon", {**beside(own, ours, "zone_"), **ours}, on_map, result.plane)


def _people(
    result: Result, zones: Places, building_m2: np.ndarray, census: Supplied | None, options: MeasureOptions
) -> np.ndarray:
    if options.people_per_m2 is not None:
        return building_m2 * options.people_per_m2
    if options.population is None or not result.surfaces:
        return np.full(len(zones), np.nan)
    buildings, scanned = result.surfaces["building"], result.scanned.get("surfaces")
    if not isinstance(options.population, str):
        return spread_total(options.population, zones, building_m2, buildings)
    assert census
    people = people_on_scan(census, options.population, scanned)
    return spread_census(people, census.places, zones, buildings, scanned) if options.grid_m else people

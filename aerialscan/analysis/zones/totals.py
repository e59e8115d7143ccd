"""Totals by zone: the user's polygons, or the cells of a grid."""

import logging

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import WHOLLY_SCANNED, Places
from aerialscan.analysis.inputs.fields import beside
from aerialscan.analysis.inputs.options import ZoneOptions
from aerialscan.analysis.inputs.results import Findings, is_more_than_sliver
from aerialscan.analysis.inputs.supplied import Supplied
from aerialscan.analysis.kerbs.corrections import CarPlaces
from aerialscan.analysis.layers import Measured, integers, ratio, to_layer, total
from aerialscan.analysis.zones.grid import grid_cells
from aerialscan.analysis.zones.population import apportioned, people_on_scan, spread_census, spread_total
from aerialscan.errors import DataError
from aerialscan.results.classes import STANDARD, Role
from aerialscan.results.contract import CARS, SURFACES, ZONES

log = logging.getLogger(__name__)

_STRAY_M2 = 1.0
"""More of a surface than this counts even in a zone that the coverage does not reach."""
_HAIRLINE_OVERLAP = 5e-5
_NESTED_OVERLAP = 0.01
"""Less than this share comes from borders that were drawn twice."""


def zones_layer(
    findings: Findings, places: CarPlaces | None, supplied: Supplied | None, zoning: ZoneOptions
) -> Measured:
    """Zones that overlap each count what they hold. The totals count it once."""
    if zoning.grid_m:
        zones, on_map = grid_cells(findings, zoning.grid_m)
        own, left_out = pandas.DataFrame(), {}
    else:
        assert supplied
        zones, on_map = supplied.places, supplied.on_map
        own, left_out = supplied.fields, {"zones_not_scanned": supplied.not_scanned}
    share = {layer: findings.scanned_share(zones, layer) for layer in (CARS, SURFACES)}
    least_share = np.min([share[layer] for layer in findings.layers], axis=0)
    has_surfaces = is_more_than_sliver(share[SURFACES], zones)

    cars = zones.count(findings.car_xy)
    cars = np.where(is_more_than_sliver(share[CARS], zones) | (cars > 0), cars, np.nan)
    class_m2 = _class_areas(findings, zones, has_surfaces)
    people, everyone = _people(findings, zones, has_surfaces, supplied, zoning)
    by_place, by_place_totals = _placed_cars(findings, places, zones, cars)
    ours = {
        "cars": integers(cars),
        **{name: integers(count) for name, count in by_place.items()},
        **{f"{name}_m2": area_m2.round(1) for name, area_m2 in class_m2.items()},
        "sealed_share": _sealed_share(findings, class_m2, share[SURFACES] * shapely.area(zones.shapes)),
        "scanned": least_share.round(3) if findings.has_coverage else np.full(len(zones), np.nan),
        "population": people,
    }
    totals = {
        "zones": len(zones),
        "cars": None if total(cars) is None else int(zones.holds(findings.car_xy).sum()),
        **by_place_totals,
        "population": everyone,
    }
    layer = to_layer(ZONES, {**beside(own, ours, "zone_"), **ours}, on_map, findings.plane)
    return Measured(layer, totals, left_out)


def _placed_cars(
    findings: Findings, places: CarPlaces | None, zones: Places, cars: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, int | None]]:
    """By zone and in all. A zone's counts are unknown if any of its cars has no place."""
    names, xy = ("parked", "kerb_cars"), findings.car_xy
    if places is None:
        return {name: np.full(len(zones), np.nan) for name in names}, dict.fromkeys(names)
    is_known = ~np.isnan(cars) & (zones.count(xy[np.isnan(places.parked)]) == 0)
    chosen = dict(zip(names, (xy[places.parked == 1], xy[places.parked_at_kerb]), strict=True))
    by_zone = {name: np.where(is_known, zones.count(some), np.nan) for name, some in chosen.items()}
    known_zones = Places(zones.shapes[is_known])
    return by_zone, {
        name: None if total(by_zone[name]) is None else int(known_zones.holds(some).sum())
        for name, some in chosen.items()
    }


def _class_areas(findings: Findings, zones: Places, has_surfaces: np.ndarray) -> dict[str, np.ndarray]:
    """The standard classes are always there, as NaN if the model did not know them."""
    class_m2 = {each.name: np.full(len(zones), np.nan) for each in STANDARD.outlined}
    for name, surface in (findings.surfaces or {}).items():
        area_m2 = zones.area_of(surface)
        class_m2[name] = np.where(has_surfaces | (area_m2 > _STRAY_M2), area_m2, np.nan)
    return class_m2


def _sealed_share(findings: Findings, class_m2: dict[str, np.ndarray], scanned_m2: np.ndarray) -> np.ndarray:
    """Of the scanned ground. Unknown where the model knew no paving, since it then takes yards for soil."""
    if not findings.classes.names_with(Role.PAVING) or SURFACES not in findings.scanned:
        return np.full(len(scanned_m2), np.nan)
    sealed_m2 = sum((class_m2[name] for name in findings.classes.names_with(Role.SEALED)), np.zeros(1))
    return ratio(sealed_m2, scanned_m2).clip(0, 1)


def _people(
    findings: Findings,
    zones: Places,
    has_surfaces: np.ndarray,
    supplied: Supplied | None,
    zoning: ZoneOptions,
) -> tuple[np.ndarray, int | None]:
    """In each zone, and in all of them."""
    buildings = findings.surfaces_with(Role.BUILDING)
    if not zoning.wants_people or buildings is None:
        return np.full(len(zones), np.nan), None
    if isinstance(zoning.population, str):
        assert supplied
        people = people_on_scan(supplied, zoning.population, findings)
        is_nested = supplied.places.overlap_share() > _NESTED_OVERLAP
        if zoning.grid_m and is_nested:
            raise DataError(
                f"{supplied.name}: zones overlap, so their {zoning.population} would count twice "
                "in the grid: give one set of census zones"
            )
        if zoning.grid_m:
            people = spread_census(people, supplied.places, zones, buildings, findings.scanned_for(SURFACES))
        if is_nested:
            log.warning("%s: zones overlap, so their people have no total", supplied.name)
        return _rounded(people, has_surfaces), None if is_nested else total(people)

    building_m2 = zones.area_of(buildings)
    all_buildings_m2 = building_m2.sum()
    if not zoning.grid_m and zones.overlap_share() > _HAIRLINE_OVERLAP:
        all_buildings_m2 = Places.union([zones]).area_of(buildings).sum()
    if zoning.people_per_m2 is not None:
        people, everyone = building_m2 * zoning.people_per_m2, all_buildings_m2 * zoning.people_per_m2
    else:
        assert zoning.population is not None
        people, everyone = spread_total(zoning.population, building_m2, all_buildings_m2), zoning.population
        if supplied and (
            supplied.not_scanned or (findings.scanned_share(zones, SURFACES) < WHOLLY_SCANNED).any()
        ):
            log.warning(
                "%s reaches beyond the scan, and all of --population is put on the scanned part",
                supplied.name,
            )
    people = _rounded(people, has_surfaces)
    return people, None if np.isnan(people).all() else round(everyone)


def _rounded(people: np.ndarray, has_surfaces: np.ndarray) -> np.ndarray:
    """Where no buildings were looked for, nobody means unknown."""
    return apportioned(np.where(has_surfaces | (people > 0), people, np.nan))

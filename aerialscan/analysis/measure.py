"""`measure`: give each car its place, and add the layers of kerbs, parking, streets and zones to a result."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aerialscan.analysis.inputs.options import OwnInputs, ZoneOptions
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.inputs.supplied import Supplied, read_supplied
from aerialscan.analysis.kerbs.corrections import CarPlaces, Corrections
from aerialscan.analysis.kerbs.layer import Kerbs, kerbs_layer
from aerialscan.analysis.kerbs.places import car_places
from aerialscan.analysis.kerbs.points import KerbPoints
from aerialscan.analysis.layers import Measured
from aerialscan.analysis.parking.bays import told_apart
from aerialscan.analysis.parking.lots import Lots, parking_layer
from aerialscan.analysis.remake import earlier_grid, name_left_behind, settings_of
from aerialscan.analysis.sidewalks.footways import footways_layer
from aerialscan.analysis.streets.stretches import Streets, streets_layer
from aerialscan.analysis.streets.surveyed import surveyed_stretches
from aerialscan.analysis.summary import measure_summary
from aerialscan.analysis.zones.totals import zones_layer
from aerialscan.errors import DataError
from aerialscan.geo.shapes import GeometryType
from aerialscan.geo.vectors import Vectors
from aerialscan.results.classes import Role
from aerialscan.results.contract import (
    CARS,
    COVERAGE,
    FOOTWAYS,
    KERBS,
    PARKING,
    STREETS,
    SURFACES,
    ZONES,
    LayerSpec,
    Place,
)
from aerialscan.results.geopackage.added import AddedField
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


class _Study(NamedTuple):
    layers: dict[LayerSpec, Measured]
    places: CarPlaces | None
    """None without cars, or without anything to place them by."""
    car_fields: list[AddedField]


def measure_file(path: Path, own: OwnInputs, zoning: ZoneOptions, overwrite: bool) -> dict:
    """Write the layers that the file's contents allow, and give their totals."""
    file, target = open_result(path), GeoPackage(path)
    if overwrite and not zoning.wants_zones:
        zoning = earlier_grid(file) or zoning
    if zoning.wants_people and not _was_scanned_for(file, Role.BUILDING):
        raise DataError(
            f"{path} has no buildings to place people in: run `aerialscan {SURFACES.verb}` first, "
            "with a model that knows them"
        )
    wanted = _wanted_layers(file, own, zoning)
    if own.no_parking and KERBS not in wanted:
        raise DataError(
            f"{path} has no streets for --no-parking to apply to: "
            f"run `aerialscan {SURFACES.verb}` first, or give --streets"
        )
    if wanted:
        target.check([layer.name for layer in wanted], overwrite)

    findings = read_findings(file)
    study = _study(findings, wanted, own, zoning)
    for layer in wanted:
        study.layers[layer].layer.settings = settings_of(layer, own, zoning)
    measured = [study.layers[layer] for layer in wanted]
    not_remade = name_left_behind(file, wanted, own)
    if wanted:
        additions = {CARS: study.car_fields} if study.car_fields else None
        target.write([each.layer for each in measured], overwrite, additions)
    else:
        log.warning(
            "%s has no streets or lots, so no layer is added: "
            "segment it, or give --streets, --lots, --zones or --grid",
            path,
        )
    if findings.cars is None:
        log.warning(
            "%s has no cars, so car counts are null: run `aerialscan %s` to get them", path, CARS.verb
        )
    if not findings.has_coverage and (own.lots or own.streets or zoning.wants_zones):
        log.warning(
            "%s has no %s to say what was scanned, so places among its features count as wholly scanned, "
            "and others not at all. Scan it again to be sure",
            *(path, COVERAGE),
        )
    return measure_summary(findings, study.places, measured, not_remade)


def _was_scanned_for(file: ResultFile, role: Role) -> bool:
    return file.has(SURFACES) and bool(file.classes.names_with(role))


def _wanted_layers(file: ResultFile, own: OwnInputs, zoning: ZoneOptions) -> list[LayerSpec]:
    has_streets = bool(own.streets) or _was_scanned_for(file, Role.STREET)
    is_wanted = {
        PARKING: bool(own.lots) or _was_scanned_for(file, Role.PARKING),
        STREETS: has_streets,
        KERBS: has_streets,
        FOOTWAYS: _was_scanned_for(file, Role.SIDEWALK),
        ZONES: zoning.wants_zones,
    }
    return [layer for layer in is_wanted if is_wanted[layer]]


def _study(findings: Findings, wanted: Sequence[LayerSpec], own: OwnInputs, zoning: ZoneOptions) -> _Study:
    def supplied(inputs: Sequence[Vectors], geometry_type: GeometryType | None) -> Supplied | None:
        return read_supplied(inputs, [findings], geometry_type) if inputs else None

    # The user's files come first, since they may yet be refused.
    own_lots, own_zones = supplied(own.lots, "Polygon"), supplied(zoning.zones, "Polygon")
    own_streets, no_parking = supplied(own.streets, "LineString"), supplied(own.no_parking, None)
    layers = {}
    if FOOTWAYS in wanted:  # its graph is given up before the streets take their memory
        layers[FOOTWAYS] = footways_layer(findings)
    surface = findings.surfaces_with(Role.STREET)
    parking = told_apart(findings.surfaces_with(Role.PARKING), surface)
    lots = Lots.surveyed(own_lots) if own_lots else Lots.found(parking.lots, findings.plane)
    lot_of_car = lots.of_cars(findings.car_xy)

    network = None if surface is None else Streets(surface, findings.scanned.get(SURFACES), parking.bays)
    roadway, stretches = (network.roadway, network.stretches) if network else (None, None)
    if own_streets:
        stretches = surveyed_stretches(own_streets, roadway, findings)
    kerbs = None if stretches is None else Kerbs(stretches, findings)

    places, car_fields = None, []
    on_street = parked_at_kerb = np.zeros(len(findings.car_xy), bool)
    if findings.cars is not None and (findings.surfaces is not None or own_lots or own_streets):
        # A car's place does not depend on whose lines the rows follow.
        points = None if kerbs is None else kerbs.points
        if network and own_streets:
            points = KerbPoints.of(network.stretches.sections)
        in_own_lot = (lot_of_car >= 0) & lots.are_surveyed
        corrections = Corrections(findings)
        places = corrections.applied(*car_places(findings, parking, roadway, points, in_own_lot))
        car_fields = corrections.fields(places)
        on_street, parked_at_kerb = places.are_at(Place.KERB, Place.LANE), places.parked_at_kerb
        parked_in_lot = places.are_at(Place.LOT) & (places.parked == 1)
        if lots.are_surveyed:  # a car in a lot that the survey lacks does not join its neighbour
            parked_in_lot &= in_own_lot | places.is_corrected
        lot_of_car = lots.of_placed_cars(findings.car_xy, lot_of_car, parked_in_lot)

    del network, roadway  # a city's street edges take much memory
    if PARKING in wanted:
        layers[PARKING] = parking_layer(lots, lot_of_car, findings)
    if ZONES in wanted:
        layers[ZONES] = zones_layer(findings, places, own_zones, zoning)
    if kerbs is not None:
        nothing = np.array([], object)
        forbidden = no_parking.places.shapes if no_parking else nothing
        surveyed = lots.places.shapes if lots.are_surveyed else nothing
        layers[STREETS] = streets_layer(
            kerbs.stretches, findings.car_xy[on_street], kerbs.sidewalks, findings
        )
        layers[KERBS] = kerbs_layer(kerbs, parked_at_kerb, forbidden, surveyed, findings)
    return _Study(layers, places, car_fields)

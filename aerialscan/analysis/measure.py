"""`measure`: add the layers of parking, streets and zones to a result."""

import logging
from collections.abc import Sequence
from pathlib import Path

from aerialscan.analysis.inputs.options import ZoneOptions
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.inputs.supplied import read_supplied
from aerialscan.analysis.layers import Measured
from aerialscan.analysis.parking.lots import Lots, parking_layer
from aerialscan.analysis.remake import earlier_grid, lots_settings, name_left_behind, zone_settings
from aerialscan.analysis.streets.stretches import Streets, streets_layer
from aerialscan.analysis.summary import measure_summary
from aerialscan.analysis.zones.totals import zones_layer
from aerialscan.errors import DataError
from aerialscan.geo.vectors import Vectors
from aerialscan.results.classes import Role
from aerialscan.results.contract import CARS, COVERAGE, PARKING, STREETS, SURFACES, ZONES, LayerSpec
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


def measure_file(path: Path, lots: Sequence[Vectors], zoning: ZoneOptions, overwrite: bool) -> dict:
    """Write the layers that the file's contents allow, and give their totals."""
    file, target = open_result(path), GeoPackage(path)
    if overwrite and not zoning.wants_zones:
        zoning = earlier_grid(file) or zoning
    if zoning.wants_people and not _was_scanned_for(file, Role.BUILDING):
        raise DataError(
            f"{path} has no buildings to place people in: run `aerialscan {SURFACES.verb}` first, "
            "with a model that knows them"
        )
    wanted = _wanted_layers(file, lots, zoning)
    if wanted:
        target.check([layer.name for layer in wanted], overwrite)

    findings = read_findings(file)
    measured = _measured(findings, lots, zoning)
    if PARKING in measured:
        measured[PARKING].layer.settings = lots_settings(lots)
    if ZONES in measured:
        measured[ZONES].layer.settings = zone_settings(zoning)
    not_remade = name_left_behind(file, wanted, lots)
    if wanted:
        target.write([measured[layer].layer for layer in wanted], overwrite)
    else:
        log.warning(
            "%s has no streets or lots, so no layer is added: segment it, or give --lots, --zones or --grid",
            path,
        )
    if findings.cars is None:
        log.warning(
            "%s has no cars, so car counts are null: run `aerialscan %s` to get them", path, CARS.verb
        )
    if not findings.has_coverage and (lots or zoning.wants_zones):
        log.warning(
            "%s has no %s to say what was scanned, so places among its features count as wholly scanned, "
            "and others not at all. Scan it again to be sure",
            *(path, COVERAGE),
        )
    return measure_summary(findings, [measured[layer] for layer in wanted], not_remade)


def _was_scanned_for(file: ResultFile, role: Role) -> bool:
    return file.has(SURFACES) and bool(file.classes.names_with(role))


def _wanted_layers(file: ResultFile, lots: Sequence[Vectors], zoning: ZoneOptions) -> list[LayerSpec]:
    is_wanted = {
        PARKING: bool(lots) or _was_scanned_for(file, Role.PARKING),
        STREETS: _was_scanned_for(file, Role.STREET),
        ZONES: zoning.wants_zones,
    }
    return [layer for layer in is_wanted if is_wanted[layer]]


def _measured(
    findings: Findings, own_lots: Sequence[Vectors], zoning: ZoneOptions
) -> dict[LayerSpec, Measured]:
    """The streets come last, as they take longest, and the user's files may yet be refused."""
    measured = {}
    parking, streets = findings.surfaces_with(Role.PARKING), findings.surfaces_with(Role.STREET)
    if own_lots:
        lots = Lots.surveyed(read_supplied(own_lots, [findings]))
    else:
        lots = Lots.found(parking, findings.plane)
    if own_lots or parking is not None:
        measured[PARKING] = parking_layer(lots, findings)
    if zoning.wants_zones:
        supplied = read_supplied(zoning.zones, [findings]) if zoning.zones else None
        measured[ZONES] = zones_layer(findings, supplied, zoning)
    if streets is not None:
        network = Streets(streets, findings.surfaces_with(Role.SIDEWALK), findings.scanned.get(SURFACES))
        measured[STREETS] = streets_layer(network, lots.places, findings)
    return measured

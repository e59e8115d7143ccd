"""`measure`: add the layers `parking`, `streets` and `zones` to a result."""

import logging
from pathlib import Path

import numpy as np

from aerialscan.analysis.inputs.options import MeasureOptions, check_geopackage
from aerialscan.analysis.inputs.results import Result, ResultFile
from aerialscan.analysis.inputs.supplied import read_supplied
from aerialscan.analysis.parking.lots import Lots, parking_layer
from aerialscan.analysis.streets.stretches import Streets, streets_layer
from aerialscan.analysis.summary import measure_summary
from aerialscan.analysis.zones.totals import zones_layer
from aerialscan.errors import DataError
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer

log = logging.getLogger(__name__)


def measure(path: Path, options: MeasureOptions) -> dict:
    """Write the layers that the file's contents allow, and give their totals."""
    check_geopackage(path)
    file, target = ResultFile(path), GeoPackage(path)
    has_surfaces = file.has("surfaces")
    if options.wants_people and not has_surfaces:
        raise DataError(f"{path} has no buildings to place people in: run `aerialscan segment` first")
    wanted = {"parking": has_surfaces or options.lots, "streets": has_surfaces, "zones": options.wants_zones}
    if names := [name for name in wanted if wanted[name]]:
        target.check(names, options.overwrite)
    result = file.read()
    if layers := measured_layers(result, options):
        target.write(layers, options.overwrite)
    else:
        log.warning(
            "%s has only cars, so no layer is added: segment it, or give --lots, --zones or --grid", path
        )
    if result.cars is None:
        log.warning("%s has no cars, so car counts are null: run `aerialscan cars` to get them", path)
    return measure_summary(result, layers)


def measured_layers(result: Result, options: MeasureOptions) -> list[Layer]:
    surfaces, layers = result.surfaces, []
    zones = read_supplied(options.zones, [result]) if options.zones else None
    if options.lots:
        lots = Lots.surveyed(read_supplied(options.lots, [result]))
    else:
        lots = Lots.found(surfaces["parking"].shapes if surfaces else np.array([], object), result.plane)
    if surfaces or options.lots:
        layers.append(parking_layer(lots, result))
    if options.wants_zones:  # before the streets, which take longest, as the user's fields may be refused
        layers.append(zones_layer(result, zones, options))
    if surfaces:
        streets = Streets(surfaces["street"], surfaces["sidewalk"].shapes, result.scanned.get("surfaces"))
        layers.insert(1, streets_layer(streets, lots.places, result))
    return layers

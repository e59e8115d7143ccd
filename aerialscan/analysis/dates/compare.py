"""`compare`: write the usage, the stays and the building changes of results of several dates."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aerialscan.analysis.dates.changes import changes_layer
from aerialscan.analysis.dates.comparable import check_made_alike
from aerialscan.analysis.dates.stays import stays_layer
from aerialscan.analysis.dates.steps import steps_between
from aerialscan.analysis.dates.summary import compare_summary, stored_settings
from aerialscan.analysis.dates.usage import shifted_back, usage_layer
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.inputs.supplied import file_of, read_supplied, short_name
from aerialscan.analysis.layers import to_layer
from aerialscan.analysis.parking.lots import Lots
from aerialscan.errors import DataError, UsageError
from aerialscan.geo.vectors import Vectors
from aerialscan.results.classes import Role
from aerialscan.results.contract import CARS, CHANGES, STAYS, SURFACES, USAGE, Kind, LayerSpec
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_MADE_FROM = {USAGE: CARS, STAYS: CARS, CHANGES: SURFACES}


def compare_files(
    paths: dict[str, Path], output: Path, lots: Sequence[Vectors], allow_mixed: bool, overwrite: bool
) -> dict:
    """`paths` are by date, earliest first. The layers are in the first one's CRS. Gives their totals."""
    _refuse_input_as_output([*paths.values(), *filter(None, map(file_of, lots))], output)
    files, target = {date: open_result(path) for date, path in paths.items()}, GeoPackage(output)
    layers = _layers_from(list(files.values()), lots)
    check_made_alike(list(files.values()), allow_mixed)
    outdated = _left_by_earlier_run(output, layers)
    target.check([layer.name for layer in (*layers, *outdated)], overwrite)

    dates = _on_one_plane(files)
    plane = next(iter(dates.values())).plane
    surveyed = Lots.surveyed(read_supplied(lots, list(dates.values()))) if lots else None
    steps = steps_between(files, dates)
    made = {}
    if USAGE in layers:
        if not surveyed and not any(findings.surfaces for findings in dates.values()):
            log.warning("No date has surfaces, so %s is empty: segment one of them, or give --lots", USAGE)
        aligned = {date: shifted_back(dates[date], step.from_first_m) for date, step in steps.items()}
        with_cars = {date: findings for date, findings in aligned.items() if findings.cars is not None}
        made[USAGE] = usage_layer(aligned, surveyed)
        made[STAYS] = stays_layer(with_cars, [step.turnover for step in steps.values() if step.turnover])
    if CHANGES in layers:
        known = {date: step.changes for date, step in steps.items() if step.changes is not None}
        made[CHANGES] = changes_layer(known, plane)
    summary = compare_summary(output, dates, steps, {spec: layer.frame for spec, layer in made.items()})
    for written in made.values():
        written.settings = stored_settings(summary, files) | {"lots": [short_name(given) for given in lots]}
    target.write([*made.values(), *(_emptied(layer, plane) for layer in outdated)], overwrite)
    for layer in outdated:
        log.warning("%s: the layer %s was of other results, and is now empty", output, layer)
    return summary


def _layers_from(files: Sequence[ResultFile], lots: Sequence[Vectors]) -> list[LayerSpec]:
    """What two or more of the files have the makings of."""
    makings = {
        CARS: [file for file in files if file.has(CARS)],
        SURFACES: [file for file in files if file.has(SURFACES) and file.classes.names_with(Role.BUILDING)],
    }
    layers = [layer for layer, source in _MADE_FROM.items() if len(makings[source]) > 1]
    if not layers or (lots and USAGE not in layers):
        needed = CARS if lots or makings[CARS] else SURFACES
        lacking = next(file for file in files if file not in makings[needed])
        what = f"buildings among its {needed}" if lacking.has(needed) else f"layer {needed}"
        raise DataError(f"{lacking.path} has no {what}: run `aerialscan {needed.verb}` on its scene")
    for source, having in makings.items():
        for file in files:
            if len(having) > 1 and file not in having:
                log.warning("%s has no %s to compare, so those of the other dates are", file.path, source)
    return layers


def _left_by_earlier_run(output: Path, layers: Sequence[LayerSpec]) -> list[LayerSpec]:
    """Our layers in the output that this run does not make. Kept as they are, they would pass for its own."""
    GeoPackage(output).check([], overwrite=True)
    try:
        file = ResultFile(output)
    except DataError:  # a new or empty file
        return []
    others = [layer for layer in _MADE_FROM if layer not in layers and file.has(layer)]
    return [layer for layer in others if all(file.has_field(layer, name) for name in layer.field_names)]


def _emptied(layer: LayerSpec, plane: Plane) -> Layer:
    types = {Kind.REAL: float, Kind.INTEGER: int}
    fields: dict[str, np.ndarray] = {
        field.name: np.array([], types.get(field.kind, object)) for field in layer.fields
    }
    return to_layer(layer, fields, np.array([], object), plane)


def _refuse_input_as_output(inputs: Sequence[Path], output: Path) -> None:
    for path in inputs:
        if output.exists() and path.exists() and output.samefile(path):
            raise UsageError(f"-o {output} is one of the inputs, which are never changed: name another file")


def _on_one_plane(files: dict[str, ResultFile]) -> dict[str, Findings]:
    dates, plane = {}, None
    for date, file in files.items():
        dates[date] = read_findings(file, plane)
        plane = dates[date].plane
    for findings in dates.values():
        others = [other for other in dates.values() if other is not findings]
        if not any(findings.extent.intersects(other.extent) for other in others):
            message = f"{findings.path} shares no ground with the other dates: give results of one place"
            if all(each.has_coverage for each in dates.values()):
                raise DataError(message)
            log.warning("%s", message)  # without coverage, the ground may be wider than the features
    return dates

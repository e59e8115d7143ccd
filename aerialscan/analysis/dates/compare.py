"""`compare`: write the layers `usage` and `stays` from results of several dates."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np

from aerialscan.analysis.dates.stays import change_between, stays_layer
from aerialscan.analysis.dates.usage import shifted_back, usage_layer
from aerialscan.analysis.inputs.options import check_geopackage
from aerialscan.analysis.inputs.results import Result, ResultFile
from aerialscan.analysis.inputs.supplied import read_supplied
from aerialscan.analysis.parking.lots import Lots
from aerialscan.analysis.summary import compare_summary
from aerialscan.errors import DataError
from aerialscan.results.geopackage.writer import GeoPackage

log = logging.getLogger(__name__)


def compare(paths: dict[str, Path], output: Path, lots: Path | None = None, overwrite: bool = False) -> dict:
    """`paths` are by date, earliest first. The layers are in the first one's CRS. Gives their totals."""
    check_geopackage(output)
    files, target = {date: ResultFile(path) for date, path in paths.items()}, GeoPackage(output)
    for file in files.values():
        if not file.has("cars"):
            raise DataError(f"{file.path} has no layer cars: run `aerialscan cars` on its scene")
    target.check(["usage", "stays"], overwrite)
    results = _on_one_plane(files)
    surveyed = Lots.surveyed(read_supplied(lots, list(results.values()))) if lots else None
    if not surveyed and not any(result.surfaces for result in results.values()):
        log.warning("No date has surfaces, so usage is empty: segment one of them, or give --lots")

    changes = [change_between(*pair) for pair in pairwise(results.values())]
    steps_m = [np.zeros(2) if change.shift_m is None else change.shift_m for change in changes]
    shifts_m = np.cumsum([np.zeros(2), *steps_m], axis=0)
    aligned = {
        date: shifted_back(results[date], shift) for date, shift in zip(results, shifts_m, strict=True)
    }
    usage, stays = usage_layer(aligned, surveyed), stays_layer(aligned, changes)
    target.write([usage, stays], overwrite)
    return compare_summary(output, results, changes, usage.frame, stays.frame)


def _on_one_plane(files: dict[str, ResultFile]) -> dict[str, Result]:
    results, plane = {}, None
    for date, file in files.items():
        results[date] = file.read(plane)
        plane = results[date].plane
    for result in results.values():
        others = [other for other in results.values() if other is not result]
        if not any(result.extent.intersects(other.extent) for other in others):
            message = f"{result.path} shares no ground with the other dates: give results of one place"
            if all(each.scanned for each in results.values()):
                raise DataError(message)
            log.warning("%s", message)  # without coverage, the ground may be wider than the features
    return results

"""`compare`: write the usage and the stays of results of several dates."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from aerialscan.analysis.dates.comparable import check_made_alike
from aerialscan.analysis.dates.shift import LARGEST_SHIFT_M
from aerialscan.analysis.dates.stays import Turnover, stays_layer, turnover_between
from aerialscan.analysis.dates.summary import compare_summary
from aerialscan.analysis.dates.usage import shifted_back, usage_layer
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.inputs.supplied import file_of, read_supplied
from aerialscan.analysis.parking.lots import Lots
from aerialscan.errors import DataError, UsageError
from aerialscan.geo.vectors import Vectors
from aerialscan.results.contract import CARS, STAYS, USAGE
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


def compare_files(
    paths: dict[str, Path], output: Path, lots: Sequence[Vectors], allow_mixed: bool, overwrite: bool
) -> dict:
    """`paths` are by date, earliest first. The layers are in the first one's CRS. Gives their totals."""
    _refuse_input_as_output([*paths.values(), *filter(None, map(file_of, lots))], output)
    files, target = {date: open_result(path) for date, path in paths.items()}, GeoPackage(output)
    for file in files.values():
        if not file.has(CARS):
            raise DataError(f"{file.path} has no layer {CARS}: run `aerialscan {CARS.verb}` on its scene")
    check_made_alike(list(files.values()), allow_mixed)
    target.check([USAGE.name, STAYS.name], overwrite)

    dates = _on_one_plane(files)
    surveyed = Lots.surveyed(read_supplied(lots, list(dates.values()))) if lots else None
    if not surveyed and not any(findings.surfaces for findings in dates.values()):
        log.warning("No date has surfaces, so %s is empty: segment one of them, or give --lots", USAGE)
    turnovers = [turnover_between(*pair) for pair in pairwise(dates.values())]
    aligned = _aligned(dates, turnovers)
    usage, stays = usage_layer(aligned, surveyed), stays_layer(aligned, turnovers)
    target.write([usage, stays], overwrite)
    return compare_summary(output, dates, turnovers, usage.frame, stays.frame)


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


def _aligned(dates: dict[str, Findings], turnovers: Sequence[Turnover]) -> dict[str, Findings]:
    """Every date moved onto the first."""
    first, *later = dates
    aligned, total_m = {first: dates[first]}, np.zeros(2)
    for date, turnover in zip(later, turnovers, strict=True):
        if turnover.shift_m is not None:
            total_m = total_m + turnover.shift_m
        elif len(dates[date].car_xy):
            log.warning(
                "%s: its shift and turnover are unknown, and its cars are counted where they lie. "
                "Too few stayed from the date before, or the images are over %.0f m apart: "
                "if so, align them and scan again",
                *(dates[date].path, LARGEST_SHIFT_M),
            )
        aligned[date] = shifted_back(dates[date], total_m)
    return aligned

"""Deciding before any work whether a job is scanned, skipped or refused."""

import logging
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

import rasterio

from aerialscan.batch.jobs import Destination, Job
from aerialscan.batch.resume import examine
from aerialscan.batch.scanner import Scanner
from aerialscan.errors import OutputError
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.settings import gdal_settings
from aerialscan.inference.task import layer_names, main_layer
from aerialscan.pictures import companion
from aerialscan.results.files import check_new
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


class Verdict(Enum):
    SCAN = auto()
    REPLACE = auto()
    """Scan, and replace the earlier layer."""
    SKIP = auto()


def judge(job: Job, destination: Destination, scanner: Scanner, later_layers: Sequence[str]) -> Verdict:
    """Raises now what writing the job's outputs, and then `later_layers`, would raise after the scan."""
    verdict = Verdict.REPLACE if destination.overwrite or destination.update else Verdict.SCAN
    if job.path:
        if destination.skip_existing:
            verdict = _on_resuming(job, job.path, destination, scanner)
            if verdict is Verdict.SKIP:
                return verdict
        GeoPackage(job.path).check([*layer_names(scanner.tasks), *later_layers], verdict is Verdict.REPLACE)
        if destination.preview:
            companion.check(job.path, list(job.scenes), destination.overwrite)
    for source in job.scenes:
        for path in destination.raster_paths(source).values():
            _check_raster(path, destination)
    return verdict


def _on_resuming(job: Job, path: Path, destination: Destination, scanner: Scanner) -> Verdict:
    if not path.is_file() or not path.stat().st_size:  # A run that was killed can leave an empty file.
        return Verdict.SCAN
    result = ResultFile(path)
    present = [task for task in scanner.tasks if result.has(main_layer(task))]
    if not present:
        return Verdict.SCAN
    layers = [examine(result, task, job.scenes, scanner) for task in present]
    seen = [source for earlier in layers for source in earlier.seen]
    reasons = [
        *(earlier.outdated for earlier in layers if earlier.outdated),
        *(f"it lacks the layer {main_layer(task)}" for task in scanner.tasks if task not in present),
        *(
            f"{raster} is missing"
            for source in seen
            for raster in destination.raster_paths(source).values()
            if not raster.exists()
        ),
    ]
    if not reasons:
        log.info("%s already has %s: skipped", path, " and ".join(map(main_layer, present)))
        return Verdict.SKIP
    reason = reasons[0]
    if obstacle := next((earlier.obstacle for earlier in layers if earlier.obstacle), None):
        raise OutputError(
            f"{path} cannot be skipped, as {reason}, nor made again without loss, as {obstacle}: "
            "choose another -o, or replace it with --overwrite"
        )
    log.warning("%s is made again, as %s", path, reason)
    return Verdict.REPLACE


def _check_raster(path: Path, destination: Destination) -> None:
    from aerialscan.surfaces.rasters import is_our_raster

    if path.is_file() and is_our_raster(path):
        # A resumed run may find the rasters of the scene that it was stopped in.
        check_new(path, destination.overwrite or destination.skip_existing)
    elif path.is_file() and _is_raster(path):
        raise OutputError(
            f"{path} is a raster that aerialscan did not write, which not even --overwrite replaces: "
            "choose another name"
        )
    else:
        check_new(path, destination.overwrite)


def _is_raster(path: Path) -> bool:
    try:
        with gdal_settings(), rasterio.open(path):
            return True
    except GDAL_ERRORS:
        return False

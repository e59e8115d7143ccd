"""Deciding before any work whether a job is scanned, skipped or refused."""

import logging
from enum import Enum, auto
from pathlib import Path

import rasterio

from aerialscan.batch.jobs import Destination, Job
from aerialscan.batch.resume import examine
from aerialscan.batch.scanner import Scanner
from aerialscan.errors import OutputError
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.settings import gdal_settings
from aerialscan.inference.task import Decoded, layer_names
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


def judge(job: Job, destination: Destination, scanner: Scanner[Decoded]) -> Verdict:
    """Raises now what writing the job's outputs would raise after the scan."""
    verdict = Verdict.REPLACE if destination.overwrite else Verdict.SCAN
    if job.path:
        if destination.skip_existing:
            verdict = _on_resuming(job, job.path, destination, scanner)
            if verdict is Verdict.SKIP:
                return verdict
        GeoPackage(job.path).check(layer_names(scanner.task), verdict is Verdict.REPLACE)
        if destination.preview:
            companion.check(job.path, list(job.scenes), destination.overwrite)
    for source in job.scenes:
        for path in destination.raster_paths(source).values():
            _check_raster(path, destination)
    return verdict


def _on_resuming(job: Job, path: Path, destination: Destination, scanner: Scanner[Decoded]) -> Verdict:
    layer = layer_names(scanner.task)[0]
    if not path.is_file() or not path.stat().st_size:  # A run that was killed can leave an empty file.
        return Verdict.SCAN
    result = ResultFile(path)
    if not result.has(layer):
        return Verdict.SCAN
    earlier = examine(result, layer, job.scenes, scanner)
    rasters = (raster for source in earlier.seen for raster in destination.raster_paths(source).values())
    reason = earlier.outdated or next(
        (f"{raster} is missing" for raster in rasters if not raster.exists()), None
    )
    if not reason:
        log.info("%s already has %s: skipped", path, layer)
        return Verdict.SKIP
    if earlier.obstacle:
        raise OutputError(
            f"{path} cannot be skipped, as {reason}, nor made again without loss, as {earlier.obstacle}: "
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

"""Scans as Python functions: `find_*` return GeoDataFrames, and `write_*` do what the commands do."""

from __future__ import annotations

import logging
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import TYPE_CHECKING

from aerialscan.batch.flown import checked_date
from aerialscan.batch.jobs import STANDARD_OUTPUT, Destination
from aerialscan.batch.outcome import BatchError, Outcome
from aerialscan.batch.run import Batch, Measuring
from aerialscan.batch.scanner import Scanner, no_imagery, refuse_dates
from aerialscan.errors import UsageError
from aerialscan.imagery import tile_index
from aerialscan.imagery.gather import Scenes, gather_sources
from aerialscan.inference.model import Model
from aerialscan.inference.task import Task
from aerialscan.options import AnyArea, AnyCrs, AnyPath, ScanOptions, check_type, refuse_address
from aerialscan.results.classes import MIN_AREA_M2
from aerialscan.results.contract import CARS, SURFACES

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from aerialscan.cars.task import CarScan
    from aerialscan.surfaces.task import SurfaceScan

log = logging.getLogger(__name__)


def find_cars(
    scenes: Scenes,
    *,
    model: AnyPath = "default",
    threshold: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> GeoDataFrame:
    """The `cars` layer of one scene, or of several as one mosaic, in the first scene's CRS.

    Args:
        scenes: A raster's path or URL, a folder or zip file, an open rasterio dataset, or a list of them.
        model: The name of a shipped model, or the path of one.
        threshold: Another score limit than the model's.
        aoi: Scan only here. A vector file, `FILE:LAYER` or a GeoDataFrame, in any CRS. Or shapely polygons
            or `(xmin, ymin, xmax, ymax)`, in the first scene's CRS.
        layer: The page or table to read, of a file that has several.
        crs: For files with coordinates but no CRS.
        gsd: The pixel size in metres, for files with no georeference.
        bands: Those to read as red, green and blue, counted from 1.
        allow_coarse: Scan pixels coarser than the model is reliable at.
        threads: By default, as many as this process has cores.
        device: The onnxruntime provider.
        scheduler: The address of a Dask cluster to run on.

    Raises:
        AerialscanError: For bad input, and if no imagery was seen. So an empty result means no cars.
    """
    options = ScanOptions.among(locals())
    return _find(car_task(options), scenes, options)[CARS.name]


def find_surfaces(
    scenes: Scenes,
    min_area: float = MIN_AREA_M2,
    *,
    model: AnyPath = "default",
    threshold: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> GeoDataFrame:
    """The `surfaces` layer of one scene, or of several as one mosaic.

    Specks and pinholes below `min_area` square metres go to their surroundings. The other arguments and
    the errors are those of `find_cars`.
    """
    options = ScanOptions.among(locals())
    return _find(surface_task(options, min_area), scenes, options)[SURFACES.name]


def find_surface_layers(
    scenes: Scenes,
    min_area: float = MIN_AREA_M2,
    *,
    model: AnyPath = "default",
    threshold: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> dict[str, GeoDataFrame]:
    """As `find_surfaces`, but each layer by name: `surfaces`, and `crossings` if the model finds them."""
    options = ScanOptions.among(locals())
    return _find(surface_task(options, min_area), scenes, options)


def write_cars(
    scenes: Scenes,
    output: AnyPath | None = None,
    *,
    overwrite: bool = False,
    skip_existing: bool = False,
    preview: bool = False,
    flown: str | date | None = None,
    model: AnyPath = "default",
    threshold: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    on_progress: Callable[[float], object] | None = None,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> list[Outcome]:
    """Scan for cars and write them, as `aerialscan cars` does. Returns an outcome for each output.

    Args:
        output: `FILE.gpkg` for one mosaic, a folder for one file a scene, or `-` for GeoJSON lines on
            standard output. A folder that does not exist yet is a string that ends in `/`. By default
            `scene.gpkg` is written beside `scene.tif`.
        overwrite: Replace what an earlier run wrote.
        skip_existing: Skip the results that are of this imagery and ground already.
        preview: Also draw `NAME.preview.png` beside each `NAME.gpkg`.
        flown: When the scenes were flown, such as `2024-05-17` or `2024`, in place of what their tags say.
        on_progress: Called with the share that is done, from 0 to 1, from one thread at a time.
        on_outcome: Called with each outcome as soon as it is known.

    The other arguments are those of `find_cars`.

    Raises:
        BatchError: If scenes failed, once the others are done. It has the `outcomes` of all.
        AerialscanError: For other bad input, before anything is scanned.
    """
    options = ScanOptions.among(locals())
    destination = checked_destination(output, overwrite, skip_existing, preview, flown)
    return write_layers([car_task(options)], scenes, options, destination, on_progress, on_outcome)


def write_surfaces(
    scenes: Scenes,
    output: AnyPath | None = None,
    *,
    min_area: float = MIN_AREA_M2,
    mask: AnyPath | None = None,
    probabilities: AnyPath | None = None,
    overwrite: bool = False,
    skip_existing: bool = False,
    preview: bool = False,
    flown: str | date | None = None,
    model: AnyPath = "default",
    threshold: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    on_progress: Callable[[float], object] | None = None,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> list[Outcome]:
    """Scan for surfaces and crossings and write them, as `aerialscan segment` does.

    `mask` and `probabilities` are each `FILE.tif` for one scene, or a folder. The other arguments, the
    result and the errors are those of `find_surfaces` and `write_cars`.
    """
    options = ScanOptions.among(locals())
    destination = checked_destination(output, overwrite, skip_existing, preview, flown, mask, probabilities)
    return write_layers(
        [surface_task(options, min_area)], scenes, options, destination, on_progress, on_outcome
    )


def car_task(options: ScanOptions) -> CarScan:
    from aerialscan.cars.task import CarScan

    return CarScan(Model.load(os.fspath(options.model), "cars", options.device), options.threshold)


def surface_task(options: ScanOptions, min_area: float) -> SurfaceScan:
    from aerialscan.surfaces.task import SurfaceScan

    check_type("min_area", min_area, Real, "a number")
    if not 0 <= min_area < math.inf:
        raise UsageError("--min-area is an area in square metres, zero or more")
    model = Model.load(os.fspath(options.model), "segment", options.device)
    return SurfaceScan(model, options.threshold, min_area)


def checked_destination(
    output: AnyPath | None,
    overwrite: bool,
    skip_existing: bool,
    preview: bool,
    flown: str | date | None,
    mask: AnyPath | None = None,
    probabilities: AnyPath | None = None,
) -> Destination:
    def text(name: str, path: AnyPath | None) -> str | None:
        check_type(name, path, AnyPath | None, "a path")
        if path is None:
            return None
        refuse_address(path)
        return os.fspath(path)

    for name, flag in (("overwrite", overwrite), ("skip_existing", skip_existing), ("preview", preview)):
        check_type(name, flag, bool, "True or False")
    rasters = text("mask", mask), text("probabilities", probabilities)
    day = None if flown is None else checked_date(flown)
    return Destination(text("output", output), overwrite, skip_existing, *rasters, preview, day)


def _find(task: Task, scenes: Scenes, options: ScanOptions) -> dict[str, GeoDataFrame]:
    with Scanner(task, options) as scanner:
        opened = [scanner.open(source) for source in tile_index.expanded(gather_sources(scenes), scanner.aoi)]
        refuse_dates(opened)
        frames, scanned = scanner.scan(opened).gathered()
    if not any(done.seen for done in scanned):
        raise no_imagery(scanned)
    for done in scanned:
        if done.unseen:
            log.warning("%s %s, so nothing is known of it", done.scene.source, done.unseen)
    return frames


def write_layers(
    tasks: Sequence[Task],
    scenes: Scenes,
    options: ScanOptions,
    destination: Destination,
    on_progress: Callable[[float], object] | None,
    on_outcome: Callable[[Outcome], object] | None,
    measuring: Measuring | None = None,
) -> list[Outcome]:
    for name, callback in (("on_progress", on_progress), ("on_outcome", on_outcome)):
        if not (callback is None or callable(callback)):
            raise UsageError(f"{name} takes a function, not a value of type {type(callback).__name__}")
    if destination.output == STANDARD_OUTPUT and options.gsd:
        raise UsageError("-o - writes features in WGS 84, so it cannot go with --gsd")
    sources = gather_sources(scenes)
    if destination.output != STANDARD_OUTPUT and not destination.is_one_file:
        mosaic_path = tile_index.result_path(sources, destination.output)
        destination = replace(destination, output=mosaic_path or destination.output)
    lock, scenes_done = threading.Lock(), 0.0

    def advance(scene_count: float) -> None:
        nonlocal scenes_done
        with lock:
            scenes_done += scene_count
            if on_progress:
                on_progress(min(1.0, scenes_done / len(sources)))

    outcomes = []
    with Scanner(tasks, options) as scanner, ExitStack() as stack:
        sources = tile_index.expanded(sources, scanner.aoi)
        run = stack.enter_context(closing(Batch(scanner, destination, advance, measuring).run(sources)))
        for outcome in run:
            outcomes.append(outcome)
            for scene in outcome.scenes:
                if scene.note:
                    log.warning("%s %s, so nothing is known of it", scene.source, scene.note)
            if on_outcome:
                on_outcome(outcome)
    if any(outcome.errors for outcome in outcomes):
        raise BatchError(outcomes)
    return outcomes

"""What the scans of one run share: the task, the options and the workers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from aerialscan.errors import DataError, SceneError, UsageError
from aerialscan.imagery.groups import repeated_ground
from aerialscan.imagery.scene import ReadOptions, Scene, checked_crs, open_scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.scan import Scan, check_fit
from aerialscan.inference.scheduler import DaskScheduler, Scheduler
from aerialscan.inference.task import Task
from aerialscan.options import ScanOptions

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


class Scanner:
    def __init__(self, task: Task, options: ScanOptions) -> None:
        self.task, self.options = task, options
        self._read = read_options(options)
        self._aoi = _read_aoi(Path(options.aoi)) if options.aoi else None
        if options.scheduler:
            self.scheduler: Scheduler = DaskScheduler(options.scheduler)
        else:
            task.model.check_device()
            self.scheduler = Scheduler(options.threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.scheduler.close()

    def open(self, source: Source) -> Scene:
        # Workers elsewhere have another working directory.
        scene = open_scene(source.absolute() if self.options.scheduler else source, self._read)
        check_fit(scene, self.task.model, self.options.allow_coarse)
        if self._aoi is not None and scene.grid.ground.flat_unit_m:
            raise SceneError(
                f"{source} has a local CRS, in which --aoi cannot be placed: clip the scene instead"
            )
        return scene

    def scan(self, scenes: Sequence[Scene], task: Task | None = None) -> Scan:
        first = scenes[0].grid.ground
        for scene in scenes:
            ground = scene.grid.ground
            if ground != first and (ground.flat_unit_m or first.flat_unit_m):
                raise UsageError(
                    f"{scenes[0].source} and {scene.source} cannot share a layer, since not both have "
                    "a place on earth: write one file a scene, with -o DIR/"
                )
        return Scan(task or self.task, scenes, self.scheduler, self._aoi)


def refuse_dates(scenes: Sequence[Scene]) -> None:
    if pair := repeated_ground(scenes):
        raise UsageError(
            f"{pair[0].source} and {pair[1].source} mostly cover each other, like several dates of one "
            "place: scan them apart, with -o DIR/, and join the results with `aerialscan compare`"
        )


def read_options(options: ScanOptions) -> ReadOptions:
    return ReadOptions(checked_crs(options.crs), options.gsd, options.bands and tuple(options.bands))


def _read_aoi(path: Path) -> GeoDataFrame:
    from aerialscan.geo.vectors import read_polygons

    aoi = read_polygons(path)
    if not aoi.crs or not aoi.crs.geodetic_crs:
        raise DataError(f"{path} has no CRS: assign one and save it again (a shapefile needs its .prj)")
    return aoi

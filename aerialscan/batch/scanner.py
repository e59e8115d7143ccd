"""What the scans of one run share: the tasks, the options and the workers."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from aerialscan import __version__
from aerialscan.errors import DataError, NoImageryError, SceneError, UsageError
from aerialscan.imagery.groups import repeated_ground
from aerialscan.imagery.scene import (
    ReadOptions,
    Scene,
    announce,
    check_area,
    check_detail,
    checked_crs,
    open_scene,
)
from aerialscan.imagery.sources import Source
from aerialscan.inference.aoi import Aoi
from aerialscan.inference.cache import Cache
from aerialscan.inference.scan import Scan, SceneDone, Unseen
from aerialscan.inference.scheduler import DaskScheduler, Scheduler
from aerialscan.inference.task import Task, as_tasks
from aerialscan.options import AnyArea, ScanOptions
from aerialscan.results.provenance import Provenance


class Scanner:
    def __init__(self, tasks: Task | Sequence[Task], options: ScanOptions) -> None:
        self.tasks, self.options = as_tasks(tasks), options
        self.aoi = None if options.aoi is None else _read_aoi(options.aoi)
        pixel_m = min(task.model.metadata.pixel_m for task in self.tasks)
        self._read = replace(read_options(options), area=self.aoi, pixel_m=pixel_m)
        if options.scheduler:
            self.scheduler: Scheduler = DaskScheduler(options.scheduler)
        else:
            for task in self.tasks:
                task.model.check_device()
            self.scheduler = Scheduler(options.threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.scheduler.close()

    @property
    def task(self) -> Task:
        """The first, whose main layer is the one that outcomes count."""
        return self.tasks[0]

    @property
    def aoi_file(self) -> Path | None:
        if not isinstance(self.options.aoi, str | os.PathLike) or _corners(self.options.aoi) is not None:
            return None
        from aerialscan.geo.vectors import split_layer

        return split_layer(self.options.aoi)[0]

    def open(self, source: Source) -> Scene:
        """Raises a SceneError for a scene that this run cannot scan correctly."""
        if source.in_memory and self.scheduler.is_remote:
            raise SceneError(f"{source} is in memory, where no --scheduler can read it: save it as a file")
        scene = open_scene(source, self._read)
        limit_m = min(task.model.metadata.coarsest_pixel_m for task in self.tasks)
        if round(scene.pixel_m, 2) > limit_m and not self.options.allow_coarse:
            raise SceneError(
                f"{source} has {scene.pixel_m:.3g} m pixels, too coarse for this model's limit of "
                f"{limit_m:g} m: use finer imagery, or accept unreliable results with --allow-coarse"
            )
        if not self.options.allow_coarse:
            check_detail(scene, limit_m)
        check_area(scene)
        announce(scene)
        if self.aoi and self.aoi.crs and scene.grid.ground.flat_unit_m:
            raise SceneError(
                f"{source} has a local CRS, in which --aoi cannot be placed: give it as XMIN,YMIN,XMAX,YMAX"
            )
        return scene

    def scan(self, scenes: Sequence[Scene], cache: Cache | None = None) -> Scan:
        first = scenes[0].grid.ground
        for scene in scenes:
            ground = scene.grid.ground
            if ground != first and (ground.flat_unit_m or first.flat_unit_m):
                raise UsageError(
                    f"{scenes[0].source} and {scene.source} cannot share a layer, since not both have "
                    "a place on earth: write one file a scene, with -o DIR/"
                )
        return Scan(self.tasks, scenes, self.scheduler, self.aoi, cache)

    def provenance(self, task: Task, scene: Scene) -> Provenance:
        """What a result records of how this run scanned the scene."""
        metadata, settings = task.model.metadata, task.settings
        return Provenance(
            model=metadata.name,
            model_digest=task.model.digest,
            release=__version__,
            threshold=float(settings["threshold"]),
            min_area_m2=float(settings["min_area_m2"]) if "min_area_m2" in settings else None,
            bands=scene.bands.indexes,
            aoi_digest=self.aoi.digest if self.aoi else "",
            imagery=scene.identity,
            classes=metadata.classes or None,
            terms=metadata.terms,
        )


def refuse_dates(scenes: Sequence[Scene]) -> None:
    if pair := repeated_ground(scenes):
        raise UsageError(
            f"{pair[0].source} and {pair[1].source} mostly cover each other, like several dates of one "
            "place: scan them apart, with -o DIR/, and join the results with `aerialscan compare`"
        )


def no_imagery(scenes: Sequence[SceneDone]) -> NoImageryError:
    """The error of a run that saw no imagery. Some of these scenes are unseen."""
    first, *others = (done for done in scenes if done.unseen)
    remedy = "check that it is not all black or nodata, and that --bands are those of its picture"
    if first.unseen is not Unseen.BLANK:
        remedy = "check the area and its CRS (XMIN,YMIN,XMAX,YMAX is in the scene's)"
    rest = f", nor was any imagery seen in {len(others)} more scenes" if others else ""
    return NoImageryError(f"{first.scene.source} {first.unseen}{rest}: {remedy}")


def read_options(options: ScanOptions) -> ReadOptions:
    crs = options.crs
    return ReadOptions(
        crs=None if crs is None else checked_crs(f"EPSG:{crs}" if str(crs).isdecimal() else str(crs)),
        gsd_m=None if options.gsd is None else float(options.gsd),
        bands=None if options.bands is None else tuple(map(int, options.bands)),
        layer=None if options.layer is None else str(options.layer),
    )


def _read_aoi(given: AnyArea) -> Aoi:
    if (corners := _corners(given)) is not None:
        return Aoi([_box(corners)])
    from aerialscan.geo.vectors import name_of, read_polygons

    frame = read_polygons(given)
    if frame.crs and frame.crs.geodetic_crs:
        return Aoi(frame.geometry.to_numpy(), frame.crs.to_wkt())
    if isinstance(given, str | os.PathLike) or hasattr(given, "crs"):
        raise DataError(
            f"{name_of(given)} has no CRS: assign one and save it again (a shapefile needs its .prj)"
        )
    return Aoi(frame.geometry.to_numpy())


def _corners(given: object) -> list[float] | None:
    """The numbers, if that is what was given."""
    if isinstance(given, str) and not os.path.exists(given):
        try:
            return [float(word) for word in given.replace(",", " ").split()]
        except ValueError:
            return None
    if isinstance(given, tuple | list | np.ndarray) and all(isinstance(value, Real) for value in given):
        return [float(value) for value in given]
    return None


def _box(corners: list[float]) -> shapely.Polygon:
    if len(corners) == 4 and math.isfinite(sum(corners)):
        left, bottom, right, top = corners
        if left < right and bottom < top:
            return shapely.box(left, bottom, right, top)
    raise UsageError(
        "--aoi takes a vector file, or XMIN,YMIN,XMAX,YMAX in the scene's CRS and in this order, "
        "such as 680100,5151200,680400,5151400"
    )

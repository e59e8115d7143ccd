"""Scans as Python functions that return GeoDataFrames."""

import os
from collections.abc import Iterable
from typing import Any

from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner, refuse_dates
from aerialscan.cars.task import CarScan
from aerialscan.imagery.gather import gather_sources
from aerialscan.inference.model import Model
from aerialscan.inference.task import Task
from aerialscan.options import ScanOptions
from aerialscan.results.classes import MIN_AREA_M2
from aerialscan.surfaces.task import SurfaceScan

Scenes = str | os.PathLike | Iterable[str | os.PathLike]


def find_cars(scenes: Scenes, **options: Any) -> GeoDataFrame:
    """The `cars` layer of one scene, or of several as one mosaic. Options are the fields of ScanOptions."""
    settings = ScanOptions(**options)
    return _scan(
        CarScan(Model.load(settings.model, "cars", settings.device), settings.threshold), scenes, settings
    )


def find_surfaces(scenes: Scenes, min_area: float = MIN_AREA_M2, **options: Any) -> GeoDataFrame:
    """The `surfaces` layer of one scene, or of several as one mosaic. `min_area` is in square metres."""
    settings = ScanOptions(**options)
    model = Model.load(settings.model, "segment", settings.device)
    return _scan(SurfaceScan(model, settings.threshold, min_area), scenes, settings)


def _scan(task: Task, scenes: Scenes, options: ScanOptions) -> GeoDataFrame:
    names = [scenes] if isinstance(scenes, str | os.PathLike) else scenes
    with Scanner(task, options) as scanner:
        opened = [scanner.open(source) for source in gather_sources(os.fspath(name) for name in names)]
        refuse_dates(opened)
        return scanner.scan(opened).frame()

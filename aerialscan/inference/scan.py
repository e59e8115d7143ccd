"""Scanning scenes window by window. Cars and surfaces differ only in their Task."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from rasterio.env import set_gdal_config

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, cores
from aerialscan.geo.ground import parsed_crs
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.groups import touching_groups
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene, check_area
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from aerialscan.inference.scheduler import Scheduler
from aerialscan.inference.task import Features, Rasters, Task
from aerialscan.inference.windows import VALIDITY_STEP_PX, context_px, scan_window

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

log = logging.getLogger(__name__)

_CACHE_BYTES_A_THREAD = 16 << 20
_AOI_MARGIN_PX = 32


@dataclass(frozen=True)
class Found:
    layer: str
    frame: GeoDataFrame


@dataclass(frozen=True)
class MosaicDone:
    scenes: Sequence[Scene]
    rasters: Rasters | None


def check_fit(scene: Scene, model: Model, allow_coarse: bool) -> None:
    limit_m = model.metadata.coarsest_pixel_m
    if round(scene.pixel_m, 2) > limit_m and not allow_coarse:
        raise SceneError(
            f"{scene.source} has {scene.pixel_m:.3g} m pixels, too coarse for this model's limit of "
            f"{limit_m:g} m: use finer imagery, or accept unreliable results with --allow-coarse"
        )
    check_area(scene)


@dataclass(frozen=True, eq=False)
class _Plan:
    mosaic: Mosaic
    aoi: shapely.Geometry | None
    cores: list[Box]


class Scan:
    """One pass over some scenes. Iterate for the features; `scanned` and `failures` fill as it goes."""

    def __init__(
        self, task: Task, scenes: Sequence[Scene], scheduler: Scheduler, aoi: GeoDataFrame | None = None
    ) -> None:
        self.task = task
        self.crs = scenes[0].grid.ground.crs
        self.scanned: list[tuple[Scene, shapely.Geometry]] = []
        """The ground of each scene that was scanned, in `crs`."""
        self.failures: dict[Scene, str] = {}
        self.counts: Counter[Source] = Counter()
        self.on_progress: Callable[[float], object] = lambda share: None
        self._scheduler = scheduler
        self._datasets = Datasets()
        self._given = {scene.source: scene for scene in scenes}
        self._plans = [self._plan(group, aoi) for group in touching_groups(scenes)]
        if not any(plan.cores for plan in self._plans):
            log.warning("%s lies outside --aoi, so nothing of it is scanned", scenes[0].source)

    def empty_frames(self) -> dict[str, GeoDataFrame]:
        return {
            none.layer: self._frame(none.geometry, {**none.fields, "scene": np.array([], str)})
            for none in self.task.no_features()
        }

    def frame(self) -> GeoDataFrame:
        """The main layer."""
        return next(iter(self.frames().values()))

    def frames(self) -> dict[str, GeoDataFrame]:
        """Run the whole scan. Unlike iterating, this raises where a scene cannot be read."""
        from pandas import concat

        found = [item for item in self if isinstance(item, Found)]
        for failure in self.failures.values():
            raise SceneError(failure)
        return {
            layer: concat([item.frame for item in found if item.layer == layer] or [empty], ignore_index=True)
            for layer, empty in self.empty_frames().items()
        }

    def __iter__(self) -> Iterator[Found | MosaicDone]:
        # Nothing needs it before the first features, so the import hides behind the first windows.
        threading.Thread(target=import_module, args=("geopandas",)).start()
        total = sum(len(plan.cores) for plan in self._plans)
        try:
            for plan, results in groupby(self._scheduler.in_order(self._submit()), lambda item: item[0][0]):
                gaps = []
                with closing(self.task.collector(plan.mosaic, plan.aoi)) as collector:
                    for (_, core), result in results:
                        gaps += result.gaps
                        for index, message in result.failures.items():
                            self.failures.setdefault(self._given[plan.mosaic.scenes[index].source], message)
                        if result.decoded is not None:
                            yield from self._placed(collector.add(core, result.decoded), plan.mosaic)
                        self.on_progress(1 / total)
                    finished = collector.finish(self._record(plan, gaps))
                    yield from self._placed(finished.features, plan.mosaic)
                    yield MosaicDone([self._given[s.source] for s in plan.mosaic.scenes], finished.rasters)
            for plan in self._plans:
                if not plan.cores:
                    self._record(plan, [])
        finally:
            self._datasets.close()

    def _plan(self, scenes: list[Scene], aoi: GeoDataFrame | None) -> _Plan:
        metadata = self.task.model.metadata
        mosaic = Mosaic(scenes, metadata.pixel_m, self._datasets)
        boxes = cores(mosaic.grid, self.task.core_px, metadata.stride_px, context_px(self.task))
        wanted, area = mosaic.footprints, None
        if aoi is not None:
            area = _in_pixels(aoi, mosaic)
            wanted = shapely.intersection(wanted, area.buffer(_AOI_MARGIN_PX))
        touched = shapely.STRtree([box.polygon for box in boxes]).query(wanted, "intersects")[1]
        boxes = [boxes[index] for index in np.unique(touched)]
        log.info(
            "%s: %d windows of a %d × %d grid",
            scenes[0].source,
            len(boxes),
            mosaic.grid.width,
            mosaic.grid.height,
        )
        return _Plan(mosaic, area, boxes)

    def _submit(self) -> Iterator[tuple[tuple[_Plan, Box], Any]]:
        scheduler, task = self._scheduler, self._scheduler.share(self.task)
        for plan in self._plans:
            _grow_cache(plan.mosaic, self.task.core_px + 2 * context_px(self.task), scheduler.threads)
            mosaic = scheduler.share(plan.mosaic)
            for core in plan.cores:
                yield (plan, core), scheduler.submit(scan_window, task, mosaic, core)

    def _record(self, plan: _Plan, gaps: list[shapely.Polygon]) -> shapely.Geometry:
        """Note what each scene covered, and give all of it in the mosaic's pixels."""
        mosaic, covered = plan.mosaic, plan.mosaic.footprints
        if gaps:
            # Half a step wider, so that no sliver stays along a footprint's edge.
            gap = (
                shapely.union_all(gaps)
                .simplify(VALIDITY_STEP_PX)
                .buffer(VALIDITY_STEP_PX / 2, join_style="mitre")
            )
            covered = shapely.difference(covered, gap)
        if plan.aoi is not None:
            covered = shapely.intersection(covered, plan.aoi)
        covered = shapely.make_valid(covered, method="structure", keep_collapsed=False)
        given = [self._given[scene.source] for scene in mosaic.scenes]
        self.scanned += zip(given, mosaic.grid.to_map(covered, self.crs), strict=True)
        if len(covered) == 1:
            return covered[0]
        # Closing the hairlines that rounding leaves between tiles lets a street run on across them.
        return (
            shapely.union_all(shapely.buffer(covered, 1, join_style="mitre"))
            .buffer(-1, join_style="mitre")
            .simplify(1e-3)
        )

    def _placed(self, batches: Sequence[Features], mosaic: Mosaic) -> Iterator[Found]:
        for found in batches:
            if not len(found.geometry):
                continue
            names = np.array([scene.source.name for scene in mosaic.scenes], object)
            owners = mosaic.scene_at(shapely.point_on_surface(found.geometry))
            if found.layer == self.task.no_features()[0].layer:
                for index, count in Counter(owners.tolist()).items():
                    self.counts[mosaic.scenes[index].source] += count
            geometry = mosaic.grid.to_map(found.geometry, self.crs)
            yield Found(found.layer, self._frame(geometry, {**found.fields, "scene": names[owners]}))

    def _frame(self, geometry: np.ndarray, fields: dict[str, np.ndarray]) -> GeoDataFrame:
        from geopandas import GeoDataFrame, array

        return GeoDataFrame(fields, geometry=array.GeometryArray(geometry, parsed_crs(self.crs)))


def _in_pixels(aoi: GeoDataFrame, mosaic: Mosaic) -> shapely.Geometry:
    """The part of the area of interest that is near a mosaic."""
    grid, crs = mosaic.grid, aoi.crs.to_wkt()
    around = grid.box.grown(_AOI_MARGIN_PX).polygon
    near = grid.to_map(around.segmentize(around.length / 64), crs)
    if not near.is_valid:
        return shapely.Polygon()
    parts = shapely.intersection(aoi.geometry.to_numpy()[aoi.sindex.query(near)], near)
    # An edge that is straight in the area's CRS is bent in the scene's.
    area = grid.to_pixels(shapely.union_all(parts).segmentize(near.length / 256), crs)
    return area.buffer(0).simplify(0.01)


_cache_bytes = 0


def _grow_cache(mosaic: Mosaic, window_px: int, threads: int) -> None:
    """Cap GDAL's block cache, which would grow to 5% of memory, at what spares decoding twice.

    A file that decodes in whole rows needs room for all the rows of a window, and a little more.
    """
    global _cache_bytes
    pixel_m = mosaic.grid.pixel_m[1]
    rows = max(
        s.row_bytes * min(s.grid.height, 1.3 * window_px * pixel_m / s.grid.pixel_m[1]) for s in mosaic.scenes
    )
    needed = int(max(_CACHE_BYTES_A_THREAD * threads, min(rows * threads, 1 << 31)))
    if needed > _cache_bytes:
        _cache_bytes = needed
        set_gdal_config("GDAL_CACHEMAX", needed)

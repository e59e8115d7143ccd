"""One pass of a task over some scenes, window by window.

Scenes that touch form a mosaic. For each mosaic the scan yields its features as they are `Found`, and then
`MosaicDone`, which says what became of each scene.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, Generic

import numpy as np
import shapely

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box
from aerialscan.geo.ground import parsed_crs
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.groups import common_crs, touching_groups
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.settings import block_cache
from aerialscan.inference.aoi import Aoi, only_polygons
from aerialscan.inference.scheduler import Scheduler
from aerialscan.inference.task import Decoded, Features, Rasters, Task
from aerialscan.inference.tiling import Tiling
from aerialscan.inference.windows import VALIDITY_STEP_PX, WindowResult, context_px, scan_window
from aerialscan.results.columns import Columns

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

log = logging.getLogger(__name__)

_HAIR_PX = 0.05


class Unseen(StrEnum):
    """Why nothing is known of a scene's ground, although it could be read."""

    BLANK = "has no imagery"
    OUTSIDE = "lies outside --aoi"
    BLANK_INSIDE = "has no imagery inside --aoi"


@dataclass(frozen=True)
class Found:
    """Some of a layer's features, on the map."""

    layer: str
    columns: Columns
    owners: np.ndarray
    """The scene that each lies on, as its index among those of the scan."""

    def where(self, keep: np.ndarray) -> Found:
        return Found(self.layer, self.columns.where(keep), self.owners[keep])


@dataclass(frozen=True)
class SceneDone:
    index: int
    scene: Scene
    ground: shapely.Geometry
    """What was scanned, in the scan's CRS."""
    error: str | None
    """Why it could not be read to its end. What was found on it is then incomplete."""
    unseen: Unseen | None

    @property
    def seen(self) -> bool:
        return not (self.error or self.unseen)


@dataclass(frozen=True)
class MosaicDone:
    scenes: Sequence[SceneDone]
    rasters: Rasters | None
    """They can be written until the scan is asked for its next item."""


@dataclass(frozen=True)
class _Plan:
    mosaic: Mosaic
    indexes: np.ndarray
    """Of the mosaic's scenes, among those of the scan."""
    aoi: shapely.Geometry | None
    cores: list[Box]


class Scan(Generic[Decoded]):
    def __init__(
        self, task: Task[Decoded], scenes: Sequence[Scene], scheduler: Scheduler, aoi: Aoi | None = None
    ) -> None:
        self.task, self.scenes = task, scenes
        self.crs = common_crs(scenes)
        self.on_progress: Callable[[float], object] = lambda share: None
        """Called with the share of the scan that was done since the last call."""
        self._scheduler = scheduler
        self._datasets = Datasets()
        self._names = np.array([scene.source.name for scene in scenes], object)
        index_of = {scene.source: index for index, scene in enumerate(scenes)}
        groups = [[index_of[scene.source] for scene in group] for group in touching_groups(scenes)]
        self._plans = [self._plan(indexes, aoi) for indexes in groups]
        self._window_count = sum(len(plan.cores) for plan in self._plans)

    def nothing_found(self) -> list[Found]:
        """Each layer without features, but with its fields."""
        no_scene = {"scene": np.array([], str)}
        return [
            Found(
                none.layer, Columns(none.geometry, {**none.fields, **no_scene}, self.crs), np.array([], int)
            )
            for none in self.task.no_features()
        ]

    def frame(self) -> GeoDataFrame:
        """The task's main layer. Raises a SceneError where a scene cannot be read."""
        return next(iter(self.frames().values()))

    def frames(self) -> dict[str, GeoDataFrame]:
        """Each of the task's layers. Raises a SceneError where a scene cannot be read."""
        return self.gathered()[0]

    def gathered(self) -> tuple[dict[str, GeoDataFrame], list[SceneDone]]:
        """As `frames`, and what became of each scene."""
        # Nothing needs it before the end, so the import hides behind the first windows.
        importer = threading.Thread(target=import_module, args=("geopandas",))
        importer.start()
        found: list[Found] = []
        scenes: list[SceneDone] = []
        for item in self:
            if isinstance(item, Found):
                found.append(item)
            elif error := next((done.error for done in item.scenes if done.error), None):
                raise SceneError(error)
            else:
                scenes += item.scenes
        importer.join()
        frames = {}
        for none in self.nothing_found():
            frames[none.layer] = _frame([batch for batch in found if batch.layer == none.layer] or [none])
        return frames, scenes

    def __iter__(self) -> Iterator[Found | MosaicDone]:
        window_px = self.task.core_px + 2 * context_px(self.task)
        with closing(self._datasets), closing(self._scheduler.in_order(self._submitted())) as results:
            for plan in self._plans:
                with block_cache(plan.mosaic, window_px, self._scheduler.threads):
                    yield from self._collected(plan, results)
        if not self._window_count:
            self.on_progress(1)

    def _plan(self, indexes: list[int], aoi: Aoi | None) -> _Plan:
        scenes, metadata = [self.scenes[index] for index in indexes], self.task.model.metadata
        if self._scheduler.is_remote:  # Workers elsewhere have another working directory.
            scenes = [replace(scene, source=scene.source.absolute()) for scene in scenes]
        mosaic = Mosaic(scenes, metadata.pixel_m, self._datasets)
        grid = mosaic.grid
        area = aoi.on(grid, self.scenes[0].grid.ground.crs) if aoi else None
        tiling = Tiling(self.task.core_px, metadata.stride_px, context_px(self.task))
        cores = tiling.cores(grid, mosaic.footprints, area)
        log.info("%s: %d windows of a %d × %d grid", scenes[0].source, len(cores), grid.width, grid.height)
        return _Plan(mosaic, np.array(indexes), area, cores)

    def _submitted(self) -> Iterator[Future[WindowResult[Decoded]]]:
        """One stream for all mosaics, so that the next one's windows run while this one is finished."""
        task = self._scheduler.share(self.task)
        for plan in self._plans:
            mosaic = self._scheduler.share(plan.mosaic)
            for core in plan.cores:
                yield self._scheduler.submit(scan_window, task, mosaic, core)

    def _collected(
        self, plan: _Plan, results: Iterator[WindowResult[Decoded]]
    ) -> Iterator[Found | MosaicDone]:
        gaps: list[shapely.Polygon] = []
        errors: dict[int, str] = {}
        with closing(self.task.collector(plan.mosaic, plan.aoi)) as collector:
            for core, result in zip(plan.cores, results, strict=False):
                gaps += result.gaps
                errors = result.failures | errors
                if result.decoded is not None:
                    yield from self._placed(collector.add(core, result.decoded), plan)
                self.on_progress(1 / self._window_count)
            imaged = _imaged_ground(plan.mosaic.footprints, gaps, sorted(errors))
            scenes = self._scenes_done(plan, imaged, errors)
            if not any(done.seen for done in scenes):
                yield MosaicDone(scenes, None)
                return
            finished = collector.finish(_inside(_joined(imaged), plan.aoi))
            yield from self._placed(finished.features, plan)
            yield MosaicDone(scenes, finished.rasters)

    def _scenes_done(self, plan: _Plan, imaged: np.ndarray, errors: Mapping[int, str]) -> list[SceneDone]:
        scanned = np.array([_inside(ground, plan.aoi) for ground in imaged], object)
        on_map = plan.mosaic.grid.to_map(scanned, self.crs)
        scenes = []
        for member, index in enumerate(plan.indexes.tolist()):
            unseen = None
            if scanned[member].is_empty and member not in errors:
                unseen = _why_unseen(plan.mosaic.footprints[member], plan.aoi)
            scenes.append(SceneDone(index, self.scenes[index], on_map[member], errors.get(member), unseen))
        return scenes

    def _placed(self, batches: Sequence[Features], plan: _Plan) -> Iterator[Found]:
        for features in batches:
            if len(features.geometry):
                owners = plan.indexes[plan.mosaic.scene_at(shapely.point_on_surface(features.geometry))]
                geometry = plan.mosaic.grid.to_map(features.geometry, self.crs)
                fields = {**features.fields, "scene": self._names[owners]}
                yield Found(features.layer, Columns(geometry, fields, self.crs), owners)


def _frame(batches: Sequence[Found]) -> GeoDataFrame:
    from geopandas import GeoDataFrame, array

    parts = [batch.columns for batch in batches]
    fields = {name: np.concatenate([part.fields[name] for part in parts]) for name in parts[0].fields}
    geometry = np.concatenate([part.geometry for part in parts])
    return GeoDataFrame(fields, geometry=array.GeometryArray(geometry, parsed_crs(parts[0].crs)))


def _imaged_ground(footprints: np.ndarray, gaps: list[shapely.Polygon], failed: list[int]) -> np.ndarray:
    """What each scene of a mosaic had imagery of, as far as the windows looked."""
    ground = footprints.copy()
    if gaps:
        # Half a step wider, so that no sliver stays along a footprint's edge.
        gap = shapely.union_all(gaps).simplify(VALIDITY_STEP_PX)
        ground = shapely.difference(ground, gap.buffer(VALIDITY_STEP_PX / 2, join_style="mitre"))
        mean_width_px = 2 * shapely.area(ground) / np.maximum(shapely.length(ground), 1)
        ground[mean_width_px < VALIDITY_STEP_PX] = shapely.Polygon()
    for member in failed:
        # Where it lay on top of later scenes, the features were its own, and are lost with it.
        ground[member + 1 :] = shapely.difference(ground[member + 1 :], footprints[member])
        ground[member] = shapely.Polygon()
    return np.array([only_polygons(one) for one in ground], object)


def _joined(ground: np.ndarray) -> shapely.Geometry:
    """Closing the hairlines that rounding leaves between tiles lets a street run on across them."""
    if len(ground) == 1:
        return ground[0]
    grown = shapely.union_all(shapely.buffer(ground, 1, join_style="mitre"))
    return grown.buffer(-1, join_style="mitre").simplify(1e-3)


def _inside(ground: shapely.Geometry, aoi: shapely.Geometry | None) -> shapely.Geometry:
    """An area that ends on a scene's border can reach a hair's breadth into it, which does not count."""
    if aoi is None:
        return ground
    inside = only_polygons(ground & aoi)
    return inside if inside.area > _HAIR_PX * inside.length else shapely.Polygon()


def _why_unseen(footprint: shapely.Geometry, aoi: shapely.Geometry | None) -> Unseen:
    if aoi is None or footprint.is_empty:
        return Unseen.BLANK
    return Unseen.OUTSIDE if _inside(footprint, aoi).is_empty else Unseen.BLANK_INSIDE

"""One pass of one task or several over some scenes, window by window.

Scenes that touch form a mosaic. For each mosaic the scan yields its features as they are `Found`, and then
`MosaicDone`, which says what became of each scene.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
import shapely

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box
from aerialscan.geo.ground import parsed_crs
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.groups import common_crs, touching_groups
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.settings import block_cache, cache_of
from aerialscan.inference.aoi import Aoi, only_polygons
from aerialscan.inference.cache import Arrays, Cache
from aerialscan.inference.plans import Plan, Slot, visits
from aerialscan.inference.scheduler import Scheduler
from aerialscan.inference.task import Collector, Features, Rasters, Task, as_tasks
from aerialscan.inference.windows import VALIDITY_STEP_PX, WindowResult, is_complete, scan_windows
from aerialscan.inference.workers import Call, Workers
from aerialscan.results.columns import Columns

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

log = logging.getLogger(__name__)

_HAIR_PX = 0.05
_MOST_SHARED_BYTES = 64 << 20
"""Of decoded blocks that a thread keeps from one task's window for the next one's."""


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
    grounds: Sequence[shapely.Geometry]
    """What each task scanned, in the scan's CRS."""
    error: str | None
    """Why it could not be read to its end. What was found on it is then incomplete."""
    unseen: Unseen | None

    @property
    def ground(self) -> shapely.Geometry:
        """That of the first task."""
        return self.grounds[0]

    @property
    def seen(self) -> bool:
        return not (self.error or self.unseen)


@dataclass(frozen=True)
class MosaicDone:
    scenes: Sequence[SceneDone]
    rasters: Rasters | None
    """They can be written until the scan is asked for its next item."""


@dataclass(frozen=True)
class _Group:
    """Scenes that touch, with a plan for each task."""

    indexes: np.ndarray
    """Of its scenes, among those of the scan."""
    plans: list[Plan]
    visits: list[list[Slot]]


class Scan:
    def __init__(
        self,
        tasks: Task | Sequence[Task],
        scenes: Sequence[Scene],
        scheduler: Scheduler,
        aoi: Aoi | None = None,
        cache: Cache | None = None,
    ) -> None:
        self.tasks, self.scenes = as_tasks(tasks), scenes
        self.crs = common_crs(scenes)
        self.on_progress: Callable[[float], object] = lambda share: None
        """Called with the share of the scan that was done since the last call."""
        self._scheduler = scheduler
        self._windows_workers, self._finishing_workers = Workers(scheduler, cache), Workers(scheduler, cache)
        self._cache, self._datasets = cache, Datasets()
        self._names = np.array([scene.source.name for scene in scenes], object)
        index_of = {scene.source: index for index, scene in enumerate(scenes)}
        groups = [[index_of[scene.source] for scene in group] for group in touching_groups(scenes)]
        self._groups = [self._group(indexes, aoi) for indexes in groups]
        self.window_count = sum(len(plan.cores) for group in self._groups for plan in group.plans)

    @property
    def windows_reused(self) -> int:
        """How many have come from the cache."""
        return self._windows_workers.reused

    def nothing_found(self) -> list[Found]:
        """Each layer without features, but with its fields."""
        no_scene = {"scene": np.array([], str)}
        return [
            Found(
                none.layer, Columns(none.geometry, {**none.fields, **no_scene}, self.crs), np.array([], int)
            )
            for task in self.tasks
            for none in task.no_features()
        ]

    def frame(self) -> GeoDataFrame:
        """The first task's main layer. Raises a SceneError where a scene cannot be read."""
        return next(iter(self.frames().values()))

    def frames(self) -> dict[str, GeoDataFrame]:
        """Each layer. Raises a SceneError where a scene cannot be read."""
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
        threads = self._scheduler.threads
        with (
            closing(self._datasets),
            closing(self._windows_workers.run(self._calls(), is_complete)) as results,
        ):
            for group in self._groups:
                widest = max(group.plans, key=lambda plan: plan.window_m)
                shared_bytes = threads * widest.window_bytes if len(group.plans) > 1 else 0
                with (
                    block_cache(widest.mosaic, widest.window_px, threads),
                    cache_of(min(shared_bytes, threads * _MOST_SHARED_BYTES)),
                ):
                    yield from self._collected(group, results)
        if not self.window_count:
            self.on_progress(1)

    def _group(self, indexes: list[int], aoi: Aoi | None) -> _Group:
        scenes = [self.scenes[index] for index in indexes]
        if self._scheduler.is_remote:  # Workers elsewhere have another working directory.
            scenes = [replace(scene, source=scene.source.absolute()) for scene in scenes]
        aoi_crs = self.scenes[0].aoi_crs
        plans = [Plan.of(task, scenes, self._datasets, aoi, aoi_crs) for task in self.tasks]
        for plan in plans:
            grid, count = plan.mosaic.grid, len(plan.cores)
            log.info("%s: %d windows of a %d × %d grid", scenes[0].source, count, grid.width, grid.height)
        return _Group(np.array(indexes), plans, visits(plans, self._scheduler.threads))

    def _calls(self) -> Iterator[Call]:
        """One stream for all mosaics, so that the next one's windows run while this one is finished."""
        tasks, cache = self._scheduler.share(self.tasks), self._cache

        def submit(
            mosaics: list[Mosaic], cores: list[tuple[int, Box]], wanted: list[int]
        ) -> Future[list[Arrays]]:
            return self._scheduler.submit(scan_windows, tasks, mosaics, [cores[index] for index in wanted])

        for group in self._groups:
            mosaics = self._scheduler.share([plan.mosaic for plan in group.plans])
            for visit in group.visits:
                cores = [(slot.plan, group.plans[slot.plan].cores[slot.core]) for slot in visit]
                keys = [group.plans[plan].key(core, cache) if cache else None for plan, core in cores]
                yield Call(keys, partial(submit, mosaics, cores))

    def _windows(self, group: _Group, results: Iterator[list[Arrays]]) -> Iterator[tuple[Slot, WindowResult]]:
        """Each plan's in the order of its cores, whichever visits brought them."""
        waiting: dict[Slot, Arrays] = {}
        next_core = [0] * len(group.plans)
        for visit, brought in zip(group.visits, results, strict=False):
            waiting.update(zip(visit, brought, strict=True))
            self.on_progress(len(visit) / self.window_count)
            for index in range(len(group.plans)):
                while (slot := Slot(index, next_core[index])) in waiting:
                    yield slot, WindowResult.of(waiting.pop(slot), group.plans[index].cores[slot.core])
                    next_core[index] += 1

    def _collected(self, group: _Group, results: Iterator[list[Arrays]]) -> Iterator[Found | MosaicDone]:
        plans = group.plans
        gaps: list[list[shapely.Polygon]] = [[] for _ in plans]
        errors: dict[int, str] = {}
        with ExitStack() as stack:
            collectors: list[Collector] = [
                stack.enter_context(closing(plan.task.collector(plan.mosaic, plan.aoi))) for plan in plans
            ]
            for slot, result in self._windows(group, results):
                plan = plans[slot.plan]
                gaps[slot.plan] += result.gaps
                errors = result.failures | errors
                if result.decoded is not None:
                    features = collectors[slot.plan].add(plan.cores[slot.core], result.decoded)
                    yield from self._placed(features, plan, group)
            imaged = [
                _imaged_ground(plan.mosaic.footprints, own_gaps, sorted(errors))
                for plan, own_gaps in zip(plans, gaps, strict=True)
            ]
            scenes, rasters = self._scenes_done(group, imaged, errors), None
            if any(done.seen for done in scenes):
                for plan, collector, ground in zip(plans, collectors, imaged, strict=True):
                    finished = collector.finish(_inside(_joined(ground), plan.aoi), self._finishing_workers)
                    yield from self._placed(finished.features, plan, group)
                    rasters = rasters or finished.rasters
            yield MosaicDone(scenes, rasters)

    def _scenes_done(
        self, group: _Group, imaged: Sequence[np.ndarray], errors: Mapping[int, str]
    ) -> list[SceneDone]:
        on_map = [
            plan.mosaic.grid.to_map(np.array([_inside(one, plan.aoi) for one in ground], object), self.crs)
            for plan, ground in zip(group.plans, imaged, strict=True)
        ]
        scenes, first = [], group.plans[0]
        for member, index in enumerate(group.indexes.tolist()):
            grounds, unseen = [ground[member] for ground in on_map], None
            if all(ground.is_empty for ground in grounds) and member not in errors:
                unseen = _why_unseen(first.mosaic.footprints[member], first.aoi)
            scenes.append(SceneDone(index, self.scenes[index], grounds, errors.get(member), unseen))
        return scenes

    def _placed(self, batches: Iterable[Features], plan: Plan, group: _Group) -> Iterator[Found]:
        for features in batches:
            if len(features.geometry):
                owners = group.indexes[plan.mosaic.scene_at(shapely.point_on_surface(features.geometry))]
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

"""Which windows a scan runs on a mosaic, and which of them one worker runs in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.geo.grid import Box, transformed
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene
from aerialscan.inference.aoi import Aoi
from aerialscan.inference.cache import Cache, digest_of
from aerialscan.inference.task import Task
from aerialscan.inference.tiling import Tiling
from aerialscan.inference.windows import context_px, window_box

_LONGEST_UNANCHORED_M, _LONGEST_UNANCHORED_CONTEXTS = 1200, 32
"""The cores of a mosaic that is longer than both hang on the CRS's origin, so they stay where they are as it
grows. Those of a smaller one hang on its corner, since fewer and fuller cores then cover it."""


@dataclass(frozen=True)
class Plan:
    """One task on one mosaic. It does not depend on which other tasks run, so nor does the result."""

    task: Task
    mosaic: Mosaic
    aoi: shapely.Geometry | None
    cores: list[Box]

    @staticmethod
    def of(
        task: Task, scenes: Sequence[Scene], datasets: Datasets, aoi: Aoi | None, aoi_crs: str | None
    ) -> "Plan":
        """`aoi_crs` is for an area that has none of its own."""
        metadata = task.model.metadata
        mosaic = Mosaic(scenes, metadata.pixel_m, datasets)
        longest_px = max(
            _LONGEST_UNANCHORED_M / metadata.pixel_m, _LONGEST_UNANCHORED_CONTEXTS * metadata.context_px
        )
        if max(mosaic.grid.width, mosaic.grid.height) > longest_px:
            mosaic = Mosaic(scenes, metadata.pixel_m, datasets, anchor_px=metadata.stride_px)
        area = aoi.on(mosaic.grid, aoi_crs) if aoi else None
        tiling = Tiling(task.core_px, metadata.stride_px, context_px(task), mosaic.origin_px)
        return Plan(task, mosaic, area, tiling.cores(mosaic.grid, mosaic.footprints, area))

    def key(self, core: Box, cache: Cache) -> str:
        """Of a window's result. It names neither a file nor the mosaic, so it holds as the others change."""
        box, model = window_box(self.task, self.mosaic.grid, core), self.task.model
        members, placing = self.mosaic.inputs(box)
        scenes = [self.mosaic.scenes[member] for member in members]
        imagery = [(cache.content_of(scene), scene.bands, scene.grid.ground) for scene in scenes]
        cores = [part.moved(-box.left, -box.top) for part in (core, core & self.mosaic.grid.box)]
        settings = {name: float(value) for name, value in self.task.window_settings.items()}
        return digest_of(repr((model.digest, model.device, settings, placing, cores, imagery)).encode())

    @property
    def window_px(self) -> int:
        return self.task.core_px + 2 * context_px(self.task)

    @property
    def window_m(self) -> float:
        return self.window_px * self.task.model.metadata.pixel_m

    @property
    def window_bytes(self) -> int:
        """Of the scenes' own pixels under a window, as four 8-bit bands."""
        return 4 * round(self.window_m / min(scene.pixel_m for scene in self.mosaic.scenes)) ** 2


class Slot(NamedTuple):
    """A window, as the index of its plan and that of its core."""

    plan: int
    core: int


def visits(plans: Sequence[Plan], threads: int) -> list[list[Slot]]:
    """The windows of a mosaic's plans, in the groups that a worker runs in a row.

    Each of the widest windows takes along the other tasks' windows on the same ground, which then find the
    file's blocks decoded. But where that would leave threads idle, every window goes alone.
    """
    order = sorted(range(len(plans)), key=lambda index: -plans[index].window_m)
    widest = plans[order[0]]
    if len(widest.cores) < 2 * threads:
        return [[Slot(index, core)] for index in order for core in range(len(plans[index].cores))]
    groups = [[Slot(order[0], core)] for core in range(len(widest.cores))]
    hosts = shapely.STRtree([core.polygon for core in widest.cores])
    for index in order[1:]:
        to_widest = ~widest.mosaic.grid.transform @ plans[index].mosaic.grid.transform
        centres = np.array([core.polygon.centroid for core in plans[index].cores], object)
        for core, host in hosts.query_nearest(transformed(centres, to_widest), all_matches=False).T.tolist():
            groups[host].append(Slot(index, core))
    return groups

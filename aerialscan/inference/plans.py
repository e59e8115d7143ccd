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
from aerialscan.inference.task import Task
from aerialscan.inference.tiling import Tiling
from aerialscan.inference.windows import context_px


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
        area = aoi.on(mosaic.grid, aoi_crs) if aoi else None
        tiling = Tiling(task.core_px, metadata.stride_px, context_px(task))
        return Plan(task, mosaic, area, tiling.cores(mosaic.grid, mosaic.footprints, area))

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

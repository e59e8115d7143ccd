"""The layers `surfaces` and `crossings`, as a task of the scan."""

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.grid import Box, Grid, ceil_div, transformed
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference import metadata
from aerialscan.inference.model import Model, release_sessions
from aerialscan.inference.task import Features, Finished, core_px_for
from aerialscan.inference.windows import Window
from aerialscan.results.classes import MIN_AREA_M2, Role
from aerialscan.results.contract import CROSSINGS, SURFACES
from aerialscan.surfaces.crossings import crossings
from aerialscan.surfaces.polygons import mean_probability, polygons
from aerialscan.surfaces.rasters import Segmented
from aerialscan.surfaces.scores import ScoreStore, class_scores, overlay_scores

_CORE_PX = 1024
_MANY_CELLS = 1 << 20
"""From here on the polygons need the network's memory, and loading it again is no cost beside them."""


@dataclass(frozen=True)
class SurfaceScan:
    model: Model
    threshold: float | None = None
    """Polygons with a lower score are left out."""
    min_area_m2: float = MIN_AREA_M2
    window_px: int | None = None
    """The side of a core, where it is not to follow from the model."""
    margin_px = 0

    @property
    def settings(self) -> dict[str, float]:
        threshold = self.model.metadata.threshold if self.threshold is None else self.threshold
        return {"threshold": threshold, "min_area_m2": self.min_area_m2}

    @property
    def core_px(self) -> int:
        return self.window_px or core_px_for(self.model.metadata, _CORE_PX)

    @property
    def finds_crossings(self) -> bool:
        return metadata.CROSSINGS in self.model.metadata.overlays

    def no_features(self) -> list[Features]:
        shapes, measures = np.array([], object), {"area_m2": np.array([]), "score": np.array([])}
        layers = [Features(SURFACES.name, shapes, {"class": np.array([], object), **measures})]
        if self.finds_crossings:
            layers.append(Features(CROSSINGS.name, shapes, measures))
        return layers

    def decode(self, output: np.ndarray, pixels: Pixels, window: Window) -> np.ndarray:
        """The core's scores as (plane, row, column) cells: the classes, then the two of crossings."""
        about = self.model.metadata
        class_count = len(about.classes)
        logits = output[
            :, *_in_cells(window.core, about.cell_px).within(_in_cells(window.box, about.cell_px))
        ]
        planes = [class_scores(logits[:class_count])]
        if self.finds_crossings:
            planes.append(overlay_scores(logits[class_count + about.overlays.index(metadata.CROSSINGS)]))
        return np.concatenate(planes)

    def collector(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> "_Collector":
        return _Collector(self, mosaic.grid)


class _Collector:
    """Stores a mosaic's scores, and traces them once all are there, since a street may cross all of it."""

    def __init__(self, task: SurfaceScan, grid: Grid) -> None:
        self._task = task
        self._classes, self._cell_px = task.model.metadata.classes, task.model.metadata.cell_px
        box = _in_cells(grid.box, self._cell_px)
        self._cells = replace(
            grid, width=box.width, height=box.height, transform=grid.transform @ Affine.scale(self._cell_px)
        )
        self._class_scores, self._crossing_scores = ScoreStore(box, len(self._classes)), ScoreStore(box, 2)

    def add(self, core: Box, decoded: np.ndarray) -> list[Features]:
        box = _in_cells(core, self._cell_px)
        self._class_scores.write(box, decoded[: len(self._classes)])
        if self._task.finds_crossings:
            self._crossing_scores.write(box, decoded[len(self._classes) :])
        return []

    def finish(self, scanned: shapely.Geometry) -> Finished:
        cells, classes, store = self._cells, self._classes, self._class_scores
        scanned = transformed(scanned, Affine.scale(1 / self._cell_px))
        cell_m, threshold = math.sqrt(abs(np.linalg.det(cells.axes_m))), self._task.settings["threshold"]
        if cells.width * cells.height > _MANY_CELLS:
            release_sessions()

        found = polygons(store, classes, scanned, cell_m, self._task.min_area_m2)
        score = mean_probability(store, found.shapes, found.classes)
        found, score = found.where(score >= threshold), score[score >= threshold]
        names = np.array(classes.names, object)[found.classes]
        layers = [self._features(SURFACES.name, found.shapes, score, {"class": names})]

        if self._task.finds_crossings:
            streets = found.shapes[np.isin(found.classes, classes.values_with(Role.STREET))]
            shapes, score = crossings(self._crossing_scores, streets, cell_m)
            layers.append(
                self._features(CROSSINGS.name, shapes[score >= threshold], score[score >= threshold], {})
            )
        return Finished(layers, Segmented(classes, cells, store, found, scanned))

    def close(self) -> None:
        self._class_scores.close()
        self._crossing_scores.close()

    def _features(
        self, layer: str, shapes: np.ndarray, score: np.ndarray, fields: dict[str, np.ndarray]
    ) -> Features:
        ground = self._cells.ground
        area_m2 = ground.area_m2(self._cells.to_map(shapes, ground.crs))
        measures = {"area_m2": area_m2.round(2), "score": score.round(3)}
        return Features(layer, transformed(shapes, Affine.scale(self._cell_px)), fields | measures)


def _in_cells(box: Box, cell_px: int) -> Box:
    right, bottom = ceil_div(box.right, cell_px), ceil_div(box.bottom, cell_px)
    return Box(box.left // cell_px, box.top // cell_px, right, bottom)

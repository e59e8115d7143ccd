"""The layers `surfaces` and `crossings`, as a task of the scan."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.grid import Box, transformed
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference import metadata
from aerialscan.inference.model import Model, release_sessions
from aerialscan.inference.task import Features, Finished, core_px_for
from aerialscan.inference.windows import Window
from aerialscan.inference.workers import Workers
from aerialscan.results.classes import MIN_AREA_M2
from aerialscan.results.contract import CROSSINGS, SURFACES
from aerialscan.surfaces.faces import Coverage
from aerialscan.surfaces.rasters import PolygonStore, Segmented
from aerialscan.surfaces.scores import ScoreStore, Spool, class_scores, overlay_scores
from aerialscan.surfaces.sheets import CROSSING, Pieces, Sheet, Tracing, sheet_boxes, sheets, trace_sheet
from aerialscan.surfaces.stitching import stitched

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
    def window_settings(self) -> dict[str, float]:
        return {}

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
        logits = output[:, *window.core.shrunk(about.cell_px).within(window.box.shrunk(about.cell_px))]
        offsets = np.array(about.class_offsets or [0], np.float32)[:, None, None]
        planes = [class_scores(logits[:class_count] + offsets)]
        if self.finds_crossings:
            planes.append(overlay_scores(logits[class_count + about.overlays.index(metadata.CROSSINGS)]))
        return np.concatenate(planes)

    def collector(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> "_Collector":
        return _Collector(self, mosaic)


class _Collector:
    """Stores a mosaic's scores, and traces them once it is known what ground had imagery."""

    def __init__(self, task: SurfaceScan, mosaic: Mosaic) -> None:
        self._task, grid = task, mosaic.grid
        self._classes, self._cell_px = task.model.metadata.classes, task.model.metadata.cell_px
        box = grid.box.shrunk(self._cell_px)
        self._cells = replace(
            grid, width=box.width, height=box.height, transform=grid.transform @ Affine.scale(self._cell_px)
        )
        left_px, top_px = mosaic.origin_px or (0, 0)
        self._origin_cells = left_px // self._cell_px, top_px // self._cell_px
        self._spool = Spool()
        planes = len(self._classes) + (2 if task.finds_crossings else 0)
        self._scores = ScoreStore(mosaic.extent.shrunk(self._cell_px), planes, self._spool)
        self._polygons = PolygonStore(self._spool)

    def add(self, core: Box, decoded: np.ndarray) -> list[Features]:
        self._scores.write(core.shrunk(self._cell_px), decoded)
        return []

    def finish(self, scanned: shapely.Geometry, workers: Workers) -> Finished:
        scanned = transformed(scanned, Affine.scale(1 / self._cell_px))
        if self._cells.width * self._cells.height > _MANY_CELLS:
            release_sessions()
        rasters = Segmented(self._classes, self._cells, self._scores, self._polygons, scanned)
        return Finished(self._traced(scanned, workers), rasters)

    def close(self) -> None:
        self._spool.close()

    def _traced(self, scanned: shapely.Geometry, workers: Workers) -> Iterator[Features]:
        if scanned.is_empty:
            return
        # Rounded, since a cell's true size changes by a hair with the mosaic's extent.
        cell_m = float(f"{math.sqrt(abs(np.linalg.det(self._cells.axes_m))):.3g}")
        threshold = self._task.settings["threshold"]
        tracing = Tracing(self._classes, cell_m, float(self._task.min_area_m2), float(threshold))
        boxes = sheet_boxes(scanned, self._origin_cells)
        traced = workers.map(trace_sheet, sheets(self._scores, scanned, boxes, tracing), Sheet.key)
        for found in stitched(
            (box, Pieces.of(arrays, box)) for box, arrays in zip(boxes, traced, strict=True)
        ):
            found = found.where(found.tally.mean >= threshold)
            surfaces, marks = found.where(found.values != CROSSING), found.where(found.values == CROSSING)
            self._polygons.add(Coverage(surfaces.shapes, surfaces.values))
            names = np.array(self._classes.names, object)[surfaces.values]
            if len(surfaces.shapes):
                yield self._features(SURFACES.name, surfaces.shapes, surfaces.tally.mean, {"class": names})
            if len(marks.shapes):
                yield self._features(CROSSINGS.name, marks.shapes, marks.tally.mean, {})

    def _features(
        self, layer: str, shapes: np.ndarray, score: np.ndarray, fields: dict[str, np.ndarray]
    ) -> Features:
        ground = self._cells.ground
        area_m2 = ground.area_m2(self._cells.to_map(shapes, ground.crs))
        measures = {"area_m2": area_m2.round(2), "score": score.round(3)}
        return Features(layer, transformed(shapes, Affine.scale(self._cell_px)), fields | measures)

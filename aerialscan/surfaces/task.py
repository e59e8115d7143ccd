"""The `surfaces` layer, as a task of the scan."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from aerialscan.errors import ModelError
from aerialscan.geo.grid import Box, Grid, transformed
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference.model import Model, release_sessions
from aerialscan.inference.task import Features, Finished, RasterKind, core_px_for
from aerialscan.inference.windows import Window
from aerialscan.results.classes import CLASSES, MIN_AREA_M2
from aerialscan.surfaces.polygons import mean_probability, polygons
from aerialscan.surfaces.rasters import Segmented, _write_mask, _write_probabilities
from aerialscan.surfaces.scores import ScoreStore, to_scores

_CORE_PX = 1536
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

    def __post_init__(self) -> None:
        if (metadata := self.model.metadata).classes.names != CLASSES:
            raise ModelError(
                f"the model {metadata.name} has other classes than {', '.join(CLASSES)}, in this order: "
                "make one with `aerialscan train`"
            )

    @property
    def settings(self) -> dict[str, float]:
        threshold = self.model.metadata.threshold if self.threshold is None else self.threshold
        return {"threshold": threshold, "min_area_m2": self.min_area_m2}

    @property
    def core_px(self) -> int:
        return self.window_px or core_px_for(self.model.metadata, _CORE_PX)

    def decode(self, output: np.ndarray, pixels: Pixels, window: Window) -> np.ndarray:
        cell_px = self.model.metadata.cell_px
        return to_scores(output[:, *_in_cells(window.core, cell_px).within(_in_cells(window.box, cell_px))])

    def no_features(self) -> list[Features]:
        return [_features(np.array([], object), np.array([], int), np.array([]), np.array([]))]

    def collector(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> "_Surfaces":
        return _Surfaces(self, mosaic)


class _Surfaces:
    def __init__(self, task: SurfaceScan, mosaic: Mosaic) -> None:
        self._task, self._mosaic = task, mosaic
        self._cell_px = task.model.metadata.cell_px
        box, grid = _in_cells(mosaic.grid.box, self._cell_px), mosaic.grid
        self._cells = replace(
            grid, width=box.width, height=box.height, transform=grid.transform @ Affine.scale(self._cell_px)
        )
        self._store = ScoreStore(box)

    def add(self, core: Box, decoded: np.ndarray) -> list[Features]:
        self._store.write(_in_cells(core, self._cell_px), decoded)
        return []

    def finish(self, scanned: shapely.Geometry) -> Finished:
        task, cells = self._task, self._cells
        scanned = transformed(scanned, Affine.scale(1 / self._cell_px))
        if cells.width * cells.height > _MANY_CELLS:
            release_sessions()
        shapes, classes = polygons(self._store, scanned, _side_m(cells), task.min_area_m2)
        score = mean_probability(self._store, shapes, classes)
        keep = score >= task.settings["threshold"]
        shapes, classes, score = shapes[keep], classes[keep], score[keep]
        area_m2 = cells.ground.area_m2(cells.to_map(shapes, cells.ground.crs))
        return Finished(
            [_features(transformed(shapes, Affine.scale(self._cell_px)), classes, area_m2, score)],
            _Rasters(Segmented(self._mosaic.scenes, cells, self._store, shapes, classes, scanned)),
        )

    def close(self) -> None:
        self._store.close()


@dataclass(frozen=True)
class _Rasters:
    result: Segmented

    def write(self, kind: RasterKind, path: Path, grid: Grid) -> None:
        {"mask": _write_mask, "probabilities": _write_probabilities}[kind](path, grid, self.result)


def _side_m(grid: Grid) -> float:
    return float(np.sqrt(abs(np.linalg.det(grid.axes_m))))


def _in_cells(box: Box, cell_px: int) -> Box:
    return Box(box.left // cell_px, box.top // cell_px, -(-box.right // cell_px), -(-box.bottom // cell_px))


def _features(shapes: np.ndarray, classes: np.ndarray, area_m2: np.ndarray, score: np.ndarray) -> Features:
    names = np.array(CLASSES, object)[classes]
    return Features(
        "surfaces", shapes, {"class": names, "area_m2": area_m2.round(2), "score": score.round(3)}
    )

"""A result as it is drawn: the chosen layers in one CRS, a batch of features at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas
import shapely
from pyproj.exceptions import ProjError

from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground, reproject
from aerialscan.imagery.scene import checked_crs
from aerialscan.pictures.request import LAYERS, Bounds, Request
from aerialscan.results.contract import COVERAGE, SCANNED, LayerSpec
from aerialscan.results.layer import Covered
from aerialscan.results.reader import ResultFile


@dataclass(frozen=True)
class Features:
    """Valid shapes in the picture's CRS, and their fields."""

    geometry: np.ndarray
    fields: pandas.DataFrame

    def numbers(self, name: str) -> np.ndarray:
        return self.fields[name].to_numpy(float)

    def texts(self, name: str) -> list[str]:
        return self.fields[name].fillna("").tolist()


class DrawnResult:
    def __init__(self, path: Path, request: Request) -> None:
        self.path = path
        self._file = file = ResultFile(path)
        self.classes = file.classes
        self.layers = _chosen(path, [layer for layer in LAYERS if file.has(layer)], request.layers)
        crs = next(filter(None, map(file.crs, self.layers)), None)
        self.coverage = self._coverage(crs)
        self.ground = self._ground(crs, request)
        if crs and (unplaced := [layer for layer in self.layers if not file.crs(layer)]):
            raise DataError(
                f"{path} has no CRS for {unplaced[0]}, unlike other layers: draw them apart, with --layers"
            )

    def extent(self) -> Bounds | None:
        """Of the ground that was scanned. An analyst's zones and lots may span far more, and do not count."""
        shapes = [row.geometry for row in self.coverage if row.geometry]
        counted = SCANNED if shapes else LAYERS
        for layer in self.layers:
            if layer in counted and len(bounds := self._file.bounds(layer)):
                corners = shapely.linestrings(np.concatenate([bounds[:, :2], bounds[:, 2:]]))
                shapes.append(self._moved(corners, self._file.crs(layer), self.ground.crs))
        return tuple(shapely.total_bounds(shapes).tolist()) if shapes else None

    def batches(self, layer: LayerSpec, view: Grid) -> Iterator[Features]:
        """The features that may be in view."""
        crs = self._file.crs(layer)
        for frame in self._file.batches(layer, view.outline(crs or view.ground.crs).bounds):
            yield Features(self._valid(frame.geometry.to_numpy(), crs, self.ground.crs), frame)

    def _coverage(self, crs: str | None) -> list[Covered]:
        rows = self._file.coverage()
        if not rows:
            return []
        own_crs, shapes = self._file.crs(COVERAGE), np.array([row.geometry for row in rows], object)
        shapes = self._valid(shapes, own_crs, crs) if bool(own_crs) == bool(crs) else np.full(len(rows), None)
        return [replace(row, geometry=shape) for row, shape in zip(rows, shapes, strict=True)]

    def _ground(self, crs: str | None, request: Request) -> Ground:
        if crs := crs or checked_crs(request.crs):
            return Ground.of(crs)
        pixel_m = request.gsd or next((row.pixel_m for row in self.coverage if (row.pixel_m or 0) > 0), None)
        if not pixel_m:
            raise DataError(
                f"{self.path} has neither a CRS nor a coverage layer, so its scale is unknown: "
                "give the --gsd that it was scanned with, or name its CRS with --crs"
            )
        return Ground(None, float(pixel_m))

    def _valid(self, geometry: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
        """Reprojecting can make a valid shape cross itself."""
        moved = self._moved(geometry, source, target)
        return shapely.make_valid(moved, method="structure", keep_collapsed=False)

    def _moved(self, geometry: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
        try:
            return reproject(geometry, source or target, target)
        except ProjError:
            raise DataError(
                f"{self.path} has layers whose CRSs cannot be related: assign them the same one"
            ) from None


def _chosen(path: Path, present: list[LayerSpec], wanted: Sequence[str]) -> list[LayerSpec]:
    names = [layer.name for layer in present]
    if not present:
        raise DataError(
            f"{path} has none of the layers {', '.join(map(str, LAYERS))}: name a file that aerialscan wrote"
        )
    if missing := [name for name in wanted if name not in names]:
        raise DataError(f"{path} has no layer {missing[0]}: choose --layers from {', '.join(names)}")
    return [layer for layer in present if layer.name in wanted or not wanted]

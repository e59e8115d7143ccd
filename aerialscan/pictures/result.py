"""Reading a result file, which an analyst may have edited, a batch of features at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError

from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground, known_crs, reproject
from aerialscan.geo.vectors import layer_names
from aerialscan.imagery.scene import checked_crs
from aerialscan.pictures.request import LAYERS, Bounds, Request

BATCH_FEATURES = 5000


@dataclass(frozen=True)
class Features:
    """Valid shapes in the result's CRS, and their fields. A field that is absent or mistyped is null."""

    geometry: np.ndarray
    fields: pandas.DataFrame

    def numbers(self, name: str) -> np.ndarray:
        values = pandas.to_numeric(self._field(name), errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def texts(self, name: str) -> list[str]:
        return [str(value) for value in self._field(name).to_numpy(object, na_value="")]

    def _field(self, name: str) -> pandas.Series:
        return self.fields.get(name, pandas.Series([None] * len(self.geometry)))


@dataclass(frozen=True)
class Scanned:
    """A row of `coverage`."""

    source: str
    geometry: shapely.Geometry | None
    pixel_m: float


@dataclass(frozen=True)
class _Index:
    name: str
    """As the file spells it."""
    crs: str | None
    keys: np.ndarray
    bounds: np.ndarray
    """(feature, 4), in the layer's own CRS."""


class Result:
    def __init__(self, path: Path, request: Request) -> None:
        self.path = path
        names = {name.lower(): name for name in layer_names(path)}
        self.layers = _chosen(path, [name for name in LAYERS if name in names], request.layers)
        self._indexes = {layer: self._index(names[layer]) for layer in self.layers}
        crs = next((index.crs for index in self._indexes.values() if index.crs), None)
        self.coverage = self._coverage(names["coverage"], crs) if "coverage" in names else []
        self.ground = self._ground(crs, request)
        if crs and (unplaced := [layer for layer, index in self._indexes.items() if not index.crs]):
            raise DataError(
                f"{path} has no CRS for {unplaced[0]}, unlike other layers: draw them apart, with --layers"
            )

    def extent(self) -> Bounds | None:
        """Of the ground that was scanned. An analyst's zones and lots may span far more, and do not count."""
        shapes = [row.geometry for row in self.coverage if row.geometry]
        counted = ("cars", "surfaces") if shapes else LAYERS
        for layer, index in self._indexes.items():
            if layer in counted and len(index.keys):
                corners = np.concatenate([index.bounds[:, :2], index.bounds[:, 2:]])
                shapes.append(self._moved(shapely.linestrings(corners), index.crs, self.ground.crs))
        return tuple(shapely.total_bounds(shapes).tolist()) if shapes else None

    def batches(self, layer: str, view: Grid) -> Iterator[Features]:
        """The features that may be in view."""
        index = self._indexes[layer]
        left, bottom, right, top = view.outline(index.crs or view.ground.crs).bounds
        near = (index.bounds[:, :2] <= (right, top)).all(1) & (index.bounds[:, 2:] >= (left, bottom)).all(1)
        keys = index.keys[near]
        for start in range(0, len(keys), BATCH_FEATURES):
            frame = self._read(index.name, keys[start : start + BATCH_FEATURES])
            yield self._features(frame, self._moved(frame.geometry.to_numpy(), index.crs, self.ground.crs))

    def _index(self, name: str) -> _Index:
        with self._reading():
            crs = known_crs(pyogrio.read_info(self.path, layer=name)["crs"])
            keys, bounds = pyogrio.read_bounds(self.path, layer=name)
        placed = np.isfinite(bounds).all(0) & bounds.any(0)  # GDAL gives an empty shape four zeros
        return _Index(name, crs, keys[placed], bounds.T[placed])

    def _coverage(self, name: str, crs: str | None) -> list[Scanned]:
        frame = self._read(name)
        if not {"source", "layer", "pixel_m"} <= {column.lower() for column in frame}:
            return []  # the analyst's own layer of that name
        geometry, own_crs = frame.geometry.to_numpy(), known_crs(frame.crs and frame.crs.srs)
        comparable = bool(own_crs) == bool(crs)
        rows = self._features(
            frame, self._moved(geometry, own_crs, crs) if comparable else [None] * len(frame)
        )
        return list(map(Scanned, rows.texts("source"), rows.geometry, rows.numbers("pixel_m")))

    def _ground(self, crs: str | None, request: Request) -> Ground:
        if crs := crs or checked_crs(request.crs):
            return Ground.of(crs)
        pixel_m = request.gsd or next((row.pixel_m for row in self.coverage if row.pixel_m > 0), None)
        if not pixel_m:
            raise DataError(
                f"{self.path} has neither a CRS nor a coverage layer, so its scale is unknown: "
                "give the --gsd that it was scanned with, or name its CRS with --crs"
            )
        return Ground(None, float(pixel_m))

    def _read(self, name: str, keys: np.ndarray | None = None) -> GeoDataFrame:
        with self._reading():
            return pyogrio.read_dataframe(self.path, layer=name, fids=keys, force_2d=True, on_invalid="fix")

    def _moved(self, geometry: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
        try:
            return reproject(geometry, source or target, target)
        except ProjError:
            raise DataError(
                f"{self.path} has layers whose CRSs cannot be related: assign them the same one"
            ) from None

    @staticmethod
    def _features(frame: GeoDataFrame, geometry: Sequence | np.ndarray) -> Features:
        fields = pandas.DataFrame(
            {name.lower(): frame[name] for name in frame if name != frame.geometry.name}
        )
        return Features(shapely.make_valid(geometry, method="structure", keep_collapsed=False), fields)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
            raise DataError(f"{self.path} cannot be read ({error}): save it again as a GeoPackage") from None


def _chosen(path: Path, present: list[str], wanted: Sequence[str]) -> list[str]:
    if not present:
        raise DataError(
            f"{path} has none of the layers {', '.join(LAYERS)}: name a file that aerialscan wrote"
        )
    if missing := [name for name in wanted if name not in present]:
        raise DataError(f"{path} has no layer {missing[0]}: choose --layers from {', '.join(present)}")
    return [name for name in present if name in wanted or not wanted]

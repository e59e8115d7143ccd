"""The one reader of result files, whatever an analyst has done to them since the scan.

Questions about a file are answered through SQLite, since a batch asks them before its first scan, and
geopandas is slow to import. Only features are read through GDAL.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection
from typing import TYPE_CHECKING

import numpy as np

from aerialscan.errors import DataError
from aerialscan.results.classes import FORMAT_1, Classes
from aerialscan.results.contract import COVERAGE, LAYERS, SCANNED, SURFACES, Kind, LayerSpec, spec_of
from aerialscan.results.geopackage import coverage, ledger, systems
from aerialscan.results.geopackage.database import reading, table_names
from aerialscan.results.geopackage.schema import feature_table
from aerialscan.results.layer import Covered
from aerialscan.results.provenance import Provenance

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import Series

Bounds = tuple[float, float, float, float]
BATCH_FEATURES = 5000


class ResultFile:
    """A GeoPackage as it was when opened. A layer is given as its `LayerSpec`, or by name.

    Raises DataError if the file is missing, or is no GeoPackage.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        if not isinstance(path, str | os.PathLike):
            raise DataError(f"a result is the path of a GeoPackage, not a {type(path).__name__}")
        self.path = Path(path)
        if not self.path.exists():
            raise DataError(f"{self.path} does not exist: check the path")
        with self._database() as db:
            tables = {layer.name: feature_table(db, layer.name) for layer in LAYERS}
            tables[COVERAGE.name] = coverage.our_table(db)
            self._tables = {name: table for name, table in tables.items() if table}
            self._crs = {name: systems.crs_of(db, table.srs_id) for name, table in self._tables.items()}
        self._boxes: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def has(self, layer: LayerSpec | str) -> bool:
        """In any letter case. Somebody else's `coverage` does not count."""
        return str(layer) in self._tables

    @property
    def layers(self) -> list[LayerSpec]:
        return [layer for layer in LAYERS if self.has(layer)]

    def crs(self, layer: LayerSpec | str) -> str | None:
        """None for a layer in pixels, whichever placeholder stands for its CRS."""
        return self._crs[self._present(layer)]

    def coverage(self, layer: LayerSpec | str | None = None) -> list[Covered]:
        """The rows for one layer or for all, with shapes in `crs(COVERAGE)`.

        Ground that falls into parts has a row for each. A row has no shape if nothing of its scene was
        scanned, or if it is in pixels while the other rows are on a map.
        """
        if layer is None:
            return [covered for rows in self._coverage.values() for covered in rows]
        spec = spec_of(layer)
        return list(self._coverage.get(spec.scanned_with or spec, ()))

    def provenance(self, layer: LayerSpec | str) -> Provenance:
        """What all of a layer's scenes share. Each row of `coverage` has its scene's own."""
        return Provenance.shared_by([covered.provenance for covered in self.coverage(layer)])

    @property
    def classes(self) -> Classes:
        """Those of the model that made `surfaces`."""
        recorded = (covered.provenance.classes for covered in self.coverage(SURFACES))
        return next(filter(None, recorded), FORMAT_1)

    def settings(self, layer: LayerSpec | str) -> dict | None:
        """The `Layer.settings` that it was written with, if any were recorded."""
        with self._database() as db:
            return ledger.settings(db, str(layer)) if self.has(layer) else None

    def stale(self) -> list[LayerSpec]:
        """The layers whose sources were added, replaced or edited after them."""
        with self._database() as db:
            return ledger.stale_layers(db)

    def read(self, layer: LayerSpec | str, keep_shapeless: bool = False) -> GeoDataFrame:
        """A layer's features, valid and in two dimensions, with `crs(layer)`.

        Field names are in lower case, and every field of the contract is there: numbers as floats, with
        NaN for what is absent or no number, and text as pandas strings. Keywords such as `class` are in
        lower case, without spaces around them. The fields that `measure` adds are there only once it has run.
        """
        return self._features(layer, None, keep_shapeless)

    def has_field(self, layer: LayerSpec | str, field: str) -> bool:
        """Whether the file has it. `read` gives a field that was deleted as nulls."""
        return field in self._tables[self._present(layer)].columns

    def bounds(self, layer: LayerSpec | str) -> np.ndarray:
        """Left, bottom, right and top of each feature that has a shape, as (feature, 4)."""
        return self._keys_and_bounds(layer)[1]

    def batches(self, layer: LayerSpec | str, within: Bounds | None = None) -> Iterator[GeoDataFrame]:
        """As `read`, a few thousand at a time, of the features whose bounds meet a box in the layer's CRS."""
        keys, bounds = self._keys_and_bounds(layer)
        if within:
            keys = keys[(bounds[:, :2] <= within[2:]).all(1) & (bounds[:, 2:] >= within[:2]).all(1)]
        for start in range(0, len(keys), BATCH_FEATURES):
            yield self._features(layer, keys[start : start + BATCH_FEATURES], keep_shapeless=False)

    @cached_property
    def _coverage(self) -> dict[LayerSpec, list[Covered]]:
        with self._database() as db:
            return {layer: coverage.covered_by(db, layer.name) for layer in SCANNED}

    def _present(self, layer: LayerSpec | str) -> str:
        if not self.has(layer):
            raise DataError(f"{self.path} has no layer {layer}: run `aerialscan {spec_of(layer).verb}` first")
        return str(layer)

    def _keys_and_bounds(self, layer: LayerSpec | str) -> tuple[np.ndarray, np.ndarray]:
        from aerialscan.geo.vectors import read_bounds

        name = self._present(layer)
        if name not in self._boxes:
            self._boxes[name] = read_bounds(self.path, self._tables[name].name)
        return self._boxes[name]

    def _features(
        self, layer: LayerSpec | str, keys: np.ndarray | None, keep_shapeless: bool
    ) -> GeoDataFrame:
        from aerialscan.geo.vectors import read_layer

        table = self._tables[self._present(layer)]
        frame = read_layer(self.path, table.name, keep_shapeless, keys)
        frame = frame.rename(columns=str.lower).set_crs(self.crs(layer), allow_override=True)
        spec = spec_of(layer)
        for field in (*spec.fields, *(added for added in spec.added if added.name in frame)):
            if field.name not in frame:
                frame[field.name] = None
            frame[field.name] = _normalised(frame[field.name], field.kind)
        return frame

    @contextmanager
    def _database(self) -> Iterator[Connection]:
        with reading(self.path) as db:
            if "gpkg_contents" not in table_names(db):
                raise DataError(f"{self.path} is not a GeoPackage: give a file that aerialscan wrote")
            yield db


def _normalised(values: Series, kind: Kind) -> Series:
    import pandas

    if kind in (Kind.REAL, Kind.INTEGER):
        numbers = pandas.to_numeric(values, errors="coerce").astype(float)
        return numbers.where(np.isfinite(numbers))
    text = values.astype("string")
    return text.str.strip().str.lower() if kind is Kind.KEYWORD else text

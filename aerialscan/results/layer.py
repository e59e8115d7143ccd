"""A layer on its way to a file."""

from __future__ import annotations

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from aerialscan.geo.ground import Ground
from aerialscan.results.columns import Columns, as_columns
from aerialscan.results.files import unwritable
from aerialscan.results.provenance import Provenance

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Covered:
    """A row of the `coverage` layer. For writing, its shape is in the CRS of the layer that it describes."""

    geometry: shapely.Geometry | None
    scene: str
    source: str
    pixel_m: float | None = None
    provenance: Provenance = Provenance()


@dataclass(frozen=True)
class Rescanned:
    """The ground on which a new scan takes the place of an analyst's corrections, in its layer's CRS."""

    shape: shapely.Geometry
    ground: Ground
    unit_m: float


@dataclass
class Layer:
    """Features in batches. All but the first wait in a nameless file."""

    name: str
    geometry_type: str
    frame: GeoDataFrame
    """The first batch, which fixes the fields and the CRS. Any batch may also be `Columns`."""
    coverage: list[Covered] = field(default_factory=list)
    dropped_scenes: set[str] = field(default_factory=set)
    """Features of these scenes are not written."""
    settings: dict | None = None
    """What made a derived layer, as JSON values. `ResultFile.settings` gives it back."""
    keeps_baseline: bool = False
    """Whether the file records its features, so that a later update can tell corrections from them."""
    rescanned: Rescanned | None = None
    """Makes it an update of the file's layer, whose corrections stay on all other ground."""

    def __post_init__(self) -> None:
        self._first = as_columns(self.frame)
        self._spool = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._spooled = 0
        weakref.finalize(self, self._spool.close)

    @property
    def crs(self) -> str | None:
        return self._first.crs

    @property
    def field_types(self) -> dict[str, str]:
        return {name: self._first.type_of(name) for name in self._first.fields}

    def append(self, features: Columns | GeoDataFrame) -> None:
        batch = as_columns(features)
        try:
            pickle.dump(replace(batch, geometry=shapely.to_wkb(batch.geometry)), self._spool)
        except OSError as error:
            raise unwritable(tempfile.gettempdir(), error.strerror) from None
        self._spooled += 1

    def __iter__(self) -> Iterator[Columns]:
        self._spool.seek(0)
        yield self._without_dropped(self._first)
        for _ in range(self._spooled):
            batch = pickle.load(self._spool)
            yield self._without_dropped(replace(batch, geometry=shapely.from_wkb(batch.geometry)))

    def _without_dropped(self, batch: Columns) -> Columns:
        if not self.dropped_scenes:
            return batch
        return batch.where(
            np.array([name not in self.dropped_scenes for name in batch.fields["scene"]], bool)
        )

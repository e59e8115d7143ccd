"""A layer on its way to a file."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING

import shapely

from aerialscan.results.files import unwritable
from aerialscan.results.geopackage.rows import schema_of
from aerialscan.results.provenance import Provenance

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


@dataclass(frozen=True)
class Covered:
    """A row of the `coverage` layer, in the CRS of the layer that it describes."""

    geometry: shapely.Geometry | None
    scene: str
    source: str
    model: InitVar[str | None] = None
    pixel_m: float | None = None
    version: InitVar[str | None] = None
    provenance: Provenance = Provenance()

    def __post_init__(self, model: str | None, version: str | None) -> None:
        if model:
            object.__setattr__(self, "provenance", Provenance(model=model, release=version))


@dataclass
class Layer:
    """Starts with `frame`, which also fixes its fields and CRS. Further batches wait in a nameless file."""

    name: str
    geometry_type: str
    frame: GeoDataFrame
    coverage: list[Covered] = field(default_factory=list)
    dropped_scenes: set[str] = field(default_factory=set)
    """Features of these scenes are not written."""
    settings: dict | None = None
    """What made a derived layer, as JSON values. `ResultFile.settings` gives it back."""

    def __post_init__(self) -> None:
        self.schema = schema_of(self.name, self.geometry_type, self.frame)
        self._spool = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._batches = 0

    def append(self, frame: GeoDataFrame) -> None:
        try:
            pickle.dump(frame.to_wkb(), self._spool)
        except OSError as error:
            raise unwritable(tempfile.gettempdir(), error.strerror) from None
        self._batches += 1

    def __iter__(self) -> Iterator[GeoDataFrame]:
        self._spool.seek(0)
        for batch in range(1 + self._batches):
            frame = self.frame
            if batch:
                frame = pickle.load(self._spool)
                frame = type(self.frame)(frame, geometry=shapely.from_wkb(frame["geometry"]))
            if len(frame):
                yield frame[~frame["scene"].isin(self.dropped_scenes)] if self.dropped_scenes else frame

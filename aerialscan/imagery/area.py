"""The ground that is wanted of a service or a tile index, which both hold far more."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import shapely


class Area(Protocol):
    @property
    def polygons(self) -> Sequence[shapely.Geometry]: ...

    @property
    def crs(self) -> str | None:
        """None for bare numbers."""


class PlacedArea(NamedTuple):
    polygons: Sequence[shapely.Geometry]
    crs: str | None

"""What the three protocols have in common: a layer is offered as levels, each a lattice of tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader, MemoryFile

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid
from aerialscan.imagery.services import client
from aerialscan.imagery.services.address import Address

_MOST_NAMED = 30
CAPABILITIES = "{capabilities}"
"""Stands in a description for the path of `Level.capabilities`."""


class Tile(NamedTuple):
    column: int
    row: int


@dataclass(frozen=True)
class Level:
    name: str
    grid: Grid
    """Of the whole level. Its first tile starts at its corner."""
    tile: Box
    url_of: Callable[[Tile], str] = field(repr=False)
    """For asking why GDAL did not get a tile."""
    description: str = field(repr=False)
    """In XML, for GDAL."""
    capabilities: bytes = field(default=b"", repr=False)

    def pixel_m(self, point: shapely.Point) -> np.ndarray:
        """A pixel's width and height on the ground, at a point in the level's CRS."""
        t = self.grid.transform
        return np.hypot(*self.grid.ground.step_m(point.x, point.y, [t.a, 0], [0, t.e]).T)

    def box_of(self, tile: Tile) -> Box:
        return self.tile.moved(tile.column * self.tile.width, tile.row * self.tile.height)


@dataclass(frozen=True)
class Offer:
    """One layer of a service, in one CRS."""

    address: Address
    """With the layer named."""
    levels: Sequence[Level]
    extent: shapely.Polygon | None
    """Where the layer says that it has imagery, in the levels' CRS."""


@contextmanager
def opened(description: str, capabilities: bytes) -> Iterator[DatasetReader]:
    """Opening makes no request."""
    if not capabilities:
        with rasterio.open(description) as dataset:
            yield dataset
        return
    with (
        MemoryFile(capabilities, ext=".xml") as file,
        # So a level starts at the corner of a tile, and not at that of the layer's bounding box.
        rasterio.open(
            description.replace(CAPABILITIES, file.name),
            EXTENT_METHOD="MOST_PRECISE_TILE_MATRIX",
            CLIP_EXTENT_WITH_MOST_PRECISE_TILE_MATRIX_LIMITS="YES",
        ) as dataset,
    ):
        yield dataset


def elements(**values: object) -> str:
    """XML elements with these names and texts."""
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def fetch_options(missing_statuses: str = "204,404") -> str:
    """The elements of a description that say how to fetch. Without `Cache`, GDAL writes no files."""
    return elements(
        UserAgent=client.user_agent(),
        Timeout=client.timeout_s(),
        MaxConnections=1,
        ZeroBlockHttpCodes=missing_statuses,
    )


def chosen(address: Address, wanted: str, titles: dict[str, str]) -> str:
    """A layer's name, given that, its title or its number from 1. Of one layer none need be given."""
    names = list(titles)
    if not names:
        raise SceneError(f"{address} offers no layer: check the address, and that your key is part of it")
    if not wanted and len(names) == 1:
        return names[0]
    for spellings in (
        names,
        [name.casefold() for name in names],
        [name.rpartition(":")[2].casefold() for name in names],
        [titles[name].casefold() for name in names],
        [str(number) for number, _ in enumerate(names, 1)],
    ):
        found = [
            n for n, spelling in zip(names, spellings, strict=True) if spelling in (wanted, wanted.casefold())
        ]
        if wanted and len(found) == 1:
            return found[0]
    listed = [f"{n} {name}" + _titled(name, titles[name]) for n, name in enumerate(names, 1)]
    if len(listed) > _MOST_NAMED:
        # A catalogue of hundreds would bury the few that are meant.
        likely = [wanted.casefold() or "ortho", "ortho", "orto", "dop", "aerial", "image", "luftbild", "foto"]
        listed.sort(
            key=lambda line: min((n for n, word in enumerate(likely) if word in line.casefold()), default=99)
        )
        listed[_MOST_NAMED:] = [f"and {len(listed) - _MOST_NAMED} more"]
    problem = f"has no layer {wanted}" if wanted else f"has {len(names)} layers"
    raise SceneError(f"{address} {problem}: choose one by name or number with --layer ({', '.join(listed)})")


def _titled(name: str, title: str) -> str:
    return f' "{" ".join(title.split())[:60]}"' if title and title != name else ""

"""What a picture is to show."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from aerialscan.errors import UsageError
from aerialscan.options import ScanOptions, check_type
from aerialscan.results.contract import (
    CARS,
    CHANGES,
    CROSSINGS,
    FOOTWAYS,
    KERBS,
    PARKING,
    STAYS,
    STREETS,
    SURFACES,
    USAGE,
    ZONES,
)

if TYPE_CHECKING:
    from aerialscan.imagery.sources import Source

Bounds = tuple[float, float, float, float]

LAYERS = (SURFACES, CROSSINGS, PARKING, USAGE, STREETS, FOOTWAYS, KERBS, ZONES, CHANGES, CARS, STAYS)
"""From the lowest to the topmost."""
SIZE_PX, SMALLEST_PX, LARGEST_PX = 1600, 200, 4000


@dataclass(frozen=True)
class Request:
    """Each field is the command-line option of the same name."""

    image: tuple[Source, ...] = ()
    no_imagery: bool = False
    bbox: Bounds | None = None
    layers: tuple[str, ...] = ()
    size: int = SIZE_PX
    title: str | None = None
    crs: str | None = None
    gsd: float | None = None
    bands: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        ScanOptions(crs=self.crs, gsd=self.gsd, bands=self.bands)  # the same rules as in a scan
        check_type("no_imagery", self.no_imagery, bool, "True or False")
        if self.no_imagery and (self.image or self.bands):
            raise UsageError("--no-imagery cannot go with --image or --bands: leave one side out")
        if not (isinstance(self.size, Integral) and SMALLEST_PX <= self.size <= LARGEST_PX):
            raise UsageError(f"--size is from {SMALLEST_PX} to {LARGEST_PX} pixels: for detail, use --bbox")
        if not isinstance(self.title, str | None):
            raise UsageError("--title is text")
        names = [layer.name for layer in LAYERS]
        if unknown := [name for name in self.layers if not isinstance(name, str) or name not in names]:
            raise UsageError(f"--layers cannot draw '{unknown[0]}': choose from {', '.join(names)}")
        if self.bbox is not None and not _is_box(self.bbox):
            raise UsageError(
                "--bbox is XMIN,YMIN,XMAX,YMAX in the result's CRS, each minimum below its maximum"
            )


def _is_box(box: Bounds) -> bool:
    are_numbers = all(isinstance(edge, Real) and math.isfinite(edge) for edge in box)
    return are_numbers and len(box) == 4 and box[0] < box[2] and box[1] < box[3]

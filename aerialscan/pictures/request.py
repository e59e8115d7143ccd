"""What a picture is to show."""

import math
from dataclasses import dataclass

from aerialscan.errors import UsageError
from aerialscan.options import ScanOptions

Bounds = tuple[float, float, float, float]

LAYERS = ("surfaces", "parking", "usage", "streets", "zones", "cars", "stays")
"""From the lowest to the topmost."""
SIZE_PX, SMALLEST_PX, LARGEST_PX = 1600, 200, 4000


@dataclass(frozen=True)
class Request:
    """Each field is the command-line option of the same name."""

    image: tuple[str, ...] = ()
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
        if self.no_imagery and (self.image or self.bands):
            raise UsageError("--no-imagery cannot go with --image or --bands: leave one side out")
        if not SMALLEST_PX <= self.size <= LARGEST_PX:
            raise UsageError(f"--size is from {SMALLEST_PX} to {LARGEST_PX} pixels: for detail, use --bbox")
        if unknown := [name for name in self.layers if name not in LAYERS]:
            raise UsageError(f"--layers cannot draw '{unknown[0]}': choose from {', '.join(LAYERS)}")
        if (box := self.bbox) is not None and not (
            len(box) == 4 and all(map(math.isfinite, box)) and box[0] < box[2] and box[1] < box[3]
        ):
            raise UsageError(
                "--bbox is XMIN,YMIN,XMAX,YMAX in the result's CRS, each minimum below its maximum"
            )

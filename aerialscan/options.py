"""The settings of a scan, shared by the command line and the Python functions."""

import math
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import UsageError


@dataclass(frozen=True)
class ScanOptions:
    """Each field is the command-line option of the same name."""

    model: str | Path = "default"
    threshold: float | None = None
    crs: str | None = None
    gsd: float | None = None
    bands: tuple[int, ...] | None = None
    allow_coarse: bool = False
    aoi: str | Path | None = None
    threads: int | None = None
    device: str = "cpu"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.gsd is not None and not 0 < self.gsd < math.inf:
            raise UsageError("--gsd is a pixel size in metres, above zero, such as 0.15")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise UsageError("--threshold is a score from 0 to 1")
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads is at least 1")
        if self.bands is not None and (len(self.bands) != 3 or min(self.bands) < 1):
            raise UsageError("--bands takes three band numbers that count from 1, such as 3,2,1")
        if self.gsd and self.crs:
            raise UsageError(
                "--gsd is for images without coordinates and --crs for those with: give one of them"
            )
        if self.gsd and self.aoi:
            raise UsageError("--aoi needs a georeferenced scene, so it cannot go with --gsd")
        if self.threads and self.scheduler:
            raise UsageError("--threads cannot go with --scheduler: give --nthreads to `dask worker`")

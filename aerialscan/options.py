"""The settings of a scan, shared by the command line and the Python functions."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeAlias

from aerialscan.errors import UsageError

if TYPE_CHECKING:
    import pyproj
    import rasterio.crs

    from aerialscan.geo.vectors import Vectors

AnyPath: TypeAlias = str | os.PathLike
AnyCrs: TypeAlias = "str | int | pyproj.CRS | rasterio.crs.CRS"
AnyArea: TypeAlias = "Vectors | Sequence[float]"
_ADDRESS = re.compile(r"[A-Za-z][\w+]+:(?=(?:[\w+]+:)*[/\\]|.*=)|[/\\]vsi[a-z\d_]+(?=[/\\?].*[:?=]|\?)")
"""The start of a URL or a connection string, also once `Path` has changed its slashes. A drive is neither."""


@dataclass(frozen=True)
class ScanOptions:
    """Each field is the command-line option of the same name."""

    model: AnyPath = "default"
    threshold: float | None = None
    crs: AnyCrs | None = None
    gsd: float | None = None
    bands: Sequence[int] | None = None
    allow_coarse: bool = False
    aoi: AnyArea | None = None
    threads: int | None = None
    device: str = "cpu"
    scheduler: str | None = None
    layer: str | int | None = None

    def __post_init__(self) -> None:
        self._check_types()
        if self.gsd is not None and not 0 < self.gsd < math.inf:
            raise UsageError("--gsd is a pixel size in metres, above zero, such as 0.15")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise UsageError("--threshold is a score from 0 to 1")
        if self.threads is not None and self.threads < 1:
            raise UsageError("--threads is at least 1")
        if self.bands is not None and not _are_three_bands(self.bands):
            raise UsageError("--bands takes three band numbers that count from 1, such as 3,2,1")
        if self.gsd and self.crs is not None:
            raise UsageError(
                "--gsd is for images without coordinates and --crs for those with: give one of them"
            )
        if self.gsd and self.aoi is not None:
            raise UsageError("--aoi needs a georeferenced scene, so it cannot go with --gsd")
        if self.threads and self.scheduler:
            raise UsageError("--threads cannot go with --scheduler: give --nthreads to `dask worker`")

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> ScanOptions:
        """From the arguments of a function that takes every field as a keyword."""
        return ScanOptions(**{field.name: arguments[field.name] for field in fields(ScanOptions)})

    def _check_types(self) -> None:
        check_type("model", self.model, AnyPath, "a name or a path")
        check_type("threshold", self.threshold, Real | None, "a number")
        check_type("gsd", self.gsd, Real | None, "a number")
        check_type("allow_coarse", self.allow_coarse, bool, "True or False")
        check_type("threads", self.threads, Integral | None, "a whole number")
        check_type("device", self.device, str, "a name")
        check_type("scheduler", self.scheduler, str | None, "an address")
        check_type("layer", self.layer, str | Integral | None, "a name or a number")
        # What an unset variable leaves in a script must not pass for an option that was left out.
        for name in ("crs", "aoi", "scheduler", "layer"):
            if isinstance(value := getattr(self, name), str) and not value.strip():
                raise UsageError(f"--{name} is empty: give it a value, or leave it out")


def check_type(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    """Python takes True for a number, which is never what a caller meant."""
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise UsageError(f"{name} takes {wanted}, not a value of type {type(value).__name__}")


def refuse_address(given: AnyPath) -> None:
    """Only imagery is read from a server. Taken for a path, an address would be quoted with its secrets."""
    text = os.fsdecode(given)
    if (address := _ADDRESS.match(text)) and not os.path.exists(text):
        raise UsageError(
            f"{address[0]}… is an address, and only imagery can have one: give a path on this computer"
        )


def _are_three_bands(bands: object) -> bool:
    numbers = list(bands) if isinstance(bands, Iterable) and hasattr(bands, "__len__") else []
    return len(numbers) == 3 and all(isinstance(band, Integral) and int(band) >= 1 for band in numbers)

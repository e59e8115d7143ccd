"""The settings of `measure` and `compare`, checked before any file is opened."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import UsageError

_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d)?)?)?)?")


@dataclass(frozen=True)
class MeasureOptions:
    lots: Path | None = None
    zones: Path | None = None
    grid_m: float | None = None
    population: float | str | None = None
    """A number of people, or the field of `zones` that holds each zone's."""
    people_per_m2: float | None = None
    overwrite: bool = False

    @property
    def wants_zones(self) -> bool:
        return self.zones is not None or self.grid_m is not None

    @property
    def wants_people(self) -> bool:
        return self.population is not None or self.people_per_m2 is not None

    def __post_init__(self) -> None:
        by_field = isinstance(self.population, str)
        if self.grid_m is not None and not 1 <= self.grid_m <= 100_000:
            raise UsageError("--grid is a cell's side in metres, from 1 to 100000, such as 100")
        for option, value in (("--population", self.population), ("--people-per-m2", self.people_per_m2)):
            if isinstance(value, int | float) and not 0 <= value < math.inf:
                raise UsageError(f"{option} is a number of zero or more")
        if self.population is not None and self.people_per_m2 is not None:
            raise UsageError("--population spreads people and --people-per-m2 estimates them: give one")
        if by_field and not self.zones:
            raise UsageError(f"--population {self.population} is not a number: as a field, it needs --zones")
        if self.wants_people and not self.wants_zones:
            raise UsageError("people are counted by zone: add --zones FILE or --grid METRES")
        if self.zones and self.grid_m and not by_field:
            raise UsageError("--zones goes with --grid only to spread --population FIELD: give one of them")


def parse_population(text: str | None) -> float | str | None:
    if text is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}([., ']\d{3})+", text.strip()):
        raise UsageError(f"--population {text} can be misread: write it without a thousands separator")
    try:
        return float(text)
    except ValueError:
        return text


def dated(paths: Sequence[Path], dates: Sequence[str] | None) -> dict[str, Path]:
    """The files by date, earliest first. ISO dates are sorted, and any other names keep their order."""
    if len(paths) < 2:
        raise UsageError("give the results of two or more dates")
    if dates is None:
        return {str(number): path for number, path in enumerate(paths, 1)}
    names = [date.strip() for date in dates]
    if len(names) != len(paths) or len(set(names)) != len(names) or not all(names):
        raise UsageError(
            f"--dates needs {len(paths)} different names, one for each file, such as 2021-04-12,2023-05-02"
        )
    pairs = list(zip(names, paths, strict=True))
    return dict(sorted(pairs) if all(map(_ISO_DATE.fullmatch, names)) else pairs)


def check_geopackage(path: Path) -> None:
    if path.suffix.lower() != ".gpkg":
        raise UsageError(f"{path} cannot take layers: name a GeoPackage, which ends in .gpkg")

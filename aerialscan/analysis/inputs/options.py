"""The settings of `measure` and `compare`, checked before any file is opened."""

import math
import os
import re
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from aerialscan.errors import UsageError
from aerialscan.geo.vectors import Vectors
from aerialscan.options import refuse_address


@dataclass(frozen=True)
class OwnInputs:
    """The user's own vectors, other than zones."""

    streets: tuple[Vectors, ...] = ()
    lots: tuple[Vectors, ...] = ()
    no_parking: tuple[Vectors, ...] = ()


@dataclass(frozen=True)
class ZoneOptions:
    """All that decides the rows of the zones layer, and their people."""

    zones: tuple[Vectors, ...] = ()
    grid_m: float | None = None
    population: float | str | None = None
    """A number of people, or the field of `zones` that holds each zone's."""
    people_per_m2: float | None = None

    @property
    def wants_zones(self) -> bool:
        return bool(self.zones) or self.grid_m is not None

    @property
    def wants_people(self) -> bool:
        return self.population is not None or self.people_per_m2 is not None

    def __post_init__(self) -> None:
        by_field = isinstance(self.population, str)
        if self.grid_m is not None and not _is_number(self.grid_m, 1, 100_000):
            raise UsageError("--grid is a cell's side in metres, from 1 to 100000, such as 100")
        if self.population is not None and not by_field and not _is_number(self.population, 0):
            raise UsageError("--population is a number of zero or more, or the name of a field")
        if self.people_per_m2 is not None and not _is_number(self.people_per_m2, 0):
            raise UsageError("--people-per-m2 is a number of zero or more")
        if self.population is not None and self.people_per_m2 is not None:
            raise UsageError("--population spreads people and --people-per-m2 estimates them: give one")
        if by_field and not self.zones:
            raise UsageError(f"--population {self.population} is not a number: as a field, it needs --zones")
        if self.wants_people and not self.wants_zones:
            raise UsageError("people are counted by zone: add --zones FILE or --grid METRES")
        if self.zones and self.grid_m and not by_field:
            raise UsageError("--zones goes with --grid only to spread --population FIELD: give one of them")


def _is_number(value: object, least: float, most: float = math.inf) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return math.isfinite(value) and least <= float(value) <= most


def parse_population(text: str | None) -> float | str | None:
    if text is None:
        return None
    if re.fullmatch(r"[1-9]\d{0,2}([., ']\d{3})+", text.strip()):
        raise UsageError(f"--population {text} can be misread: write it without a thousands separator")
    try:
        return float(text)
    except ValueError:
        return text


def geopackage_path(given: object, what: str) -> Path:
    """The path of a file that is to take layers."""
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{what} is the path of a GeoPackage, not a {type(given).__name__}")
    refuse_address(given)
    path = Path(given)
    if path.suffix.lower() != ".gpkg":
        raise UsageError(f"{path} cannot take layers: name a GeoPackage, which ends in .gpkg")
    return path

"""Surface classes. A model brings its own, and the results that it makes record them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Self

BACKGROUND = 0
"""The value of the first class, which is all that no other class claims, and gets no polygons."""
NO_IMAGERY = 255
MIN_AREA_M2 = 10.0

_NAME = re.compile(r"[a-z][a-z0-9_]*")
"""A class's name is also part of field names, such as `pool_m2`."""
_COLOR = re.compile(r"#[0-9a-f]{6}")


class Role(StrEnum):
    """What a class means to the code, which never asks for a class by its name."""

    STREET = "street"
    SIDEWALK = "sidewalk"
    PARKING = "parking"
    BUILDING = "building"
    PAVING = "paving"
    SEALED = "sealed"
    """Rain cannot soak into it."""
    SQUARED = "squared"
    """It stands on the ground, and its outline is made of straight walls."""


@dataclass(frozen=True)
class SurfaceClass:
    name: str
    color: str
    """As `#rrggbb`."""
    order: int = 0
    """Where drawn labels overlap, the class with the higher order lies on top."""
    roles: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (_NAME.fullmatch(self.name) and _COLOR.fullmatch(self.color) and isinstance(self.order, int)):
            raise ValueError(f"the class {self.name!r} has no usable name, colour or order")


@dataclass(frozen=True)
class Classes:
    """In the order of a network's outputs, which are also their values in masks."""

    members: tuple[SurfaceClass, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.names)) < len(self):
            raise ValueError("two classes have one name")

    def __iter__(self) -> Iterator[SurfaceClass]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(member.name for member in self)

    @property
    def outlined(self) -> tuple[SurfaceClass, ...]:
        """All but the background."""
        return self.members[BACKGROUND + 1 :]

    def value(self, name: str) -> int:
        return self.names.index(name)

    def names_with(self, role: Role) -> tuple[str, ...]:
        return tuple(member.name for member in self if role in member.roles)

    def values_with(self, role: Role) -> tuple[int, ...]:
        return tuple(map(self.value, self.names_with(role)))

    def plus(self, more: Iterable[SurfaceClass]) -> Self:
        return type(self)((*self, *more))

    def to_json(self) -> str:
        return json.dumps([asdict(member) for member in self])

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Raises KeyError, TypeError or ValueError for text that `to_json` did not write."""
        rows = json.loads(text)
        return cls(tuple(SurfaceClass(r["name"], r["color"], r["order"], tuple(r["roles"])) for r in rows))


FORMAT_1 = Classes(
    (
        SurfaceClass("background", "#ffffff"),
        SurfaceClass("street", "#606874", 3, (Role.STREET, Role.SEALED)),
        SurfaceClass("sidewalk", "#f4c45c", 4, (Role.SIDEWALK, Role.SEALED)),
        SurfaceClass("parking", "#5c9cd6", 2, (Role.PARKING, Role.SEALED)),
        SurfaceClass("building", "#cc6654", 5, (Role.BUILDING, Role.SEALED, Role.SQUARED)),
    )
)
"""The classes of the models and results of releases 0.1 and 0.2, which name them at most."""

STANDARD = FORMAT_1.plus([SurfaceClass("paving", "#c3b8a8", 1, (Role.PAVING, Role.SEALED))])
"""What a new model is taught, and what the values in label masks mean."""

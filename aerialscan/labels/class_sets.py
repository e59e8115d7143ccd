"""Partial labels: a pixel's label is the set of classes that it may have, with a bit for each class.

Few sources label everything. One that outlines only buildings says "anything but building" of the rest, and
one that has never heard of paving calls a yard background.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from aerialscan.errors import DataError
from aerialscan.results.classes import BACKGROUND, FORMAT_1, STANDARD, Classes, Role

PAVED = "paved"
"""The label for sealed ground of an uncertain class. It allows anything but a building."""
NO_CLASS = 255
MOST_CLASSES = 30


@dataclass(frozen=True)
class ClassSets:
    """Bit `i` allows class `i`. One more bit marks the set that was labelled `paved`."""

    classes: Classes

    def __post_init__(self) -> None:
        if len(self.classes) > MOST_CLASSES:
            raise DataError(f"{len(self.classes)} classes are too many: use {MOST_CLASSES} at most")

    @property
    def dtype(self) -> np.dtype:
        """OpenCV, Pillow and PyTorch all take these two."""
        return np.dtype(np.uint8 if len(self.classes) < 8 else np.int32)

    @property
    def unknown(self) -> int:
        """All classes: the set of a pixel that has no label."""
        return (1 << len(self.classes)) - 1

    @property
    def paved(self) -> int:
        """Its mark tells it from the same classes around the outlines of a source of buildings."""
        mark = 1 << len(self.classes)
        return mark | (self.unknown & ~self.buildings)

    @property
    def buildings(self) -> int:
        return self.of(self.classes.names_with(Role.BUILDING))

    @property
    def own(self) -> int:
        """The classes that a user added to the standard ones."""
        return self.unknown & ~self.of(STANDARD.names) & ~(1 << BACKGROUND)

    def of(self, names: Iterable[str]) -> int:
        """Names that are none of the classes are passed over."""
        return sum(1 << self.classes.value(name) for name in set(names) & set(self.classes.names))

    def members(self, allowed: np.ndarray) -> np.ndarray:
        """Whether each class is allowed, along a new last axis."""
        return (allowed[..., None] >> np.arange(len(self.classes), dtype=self.dtype)) & 1 == 1

    def stated(self, allowed: np.ndarray) -> np.ndarray:
        """The one class that each label names, or NO_CLASS.

        "Background, or paving, which this source does not know" names background.
        """
        stated = np.full(allowed.shape, NO_CLASS, np.uint8)
        among_first = allowed & self.of(FORMAT_1.names)
        for value in range(len(self.classes)):
            stated[(allowed == 1 << value) | (among_first == 1 << value)] = value
        return stated


@dataclass(frozen=True)
class Vocabulary:
    """What the labels of one source mean, given the names that it uses anywhere.

    A source knows the five classes of FORMAT_1 together, and any other class only if it uses it. One that
    uses none of those five but others, such as only pools, knows just these others.
    """

    sets: ClassSets
    used: frozenset[str]

    @property
    def _knows_first_five(self) -> bool:
        names_one = any(member.name in self.used for member in FORMAT_1.outlined)
        return names_one or self.used <= {*FORMAT_1.names, PAVED}

    @property
    def _unheard_of(self) -> int:
        """The classes beyond the first five that the source never uses."""
        return self.sets.unknown & ~self.sets.of({*FORMAT_1.names, *self.used})

    @property
    def background(self) -> int:
        return 1 << BACKGROUND | self._unheard_of

    @property
    def unmarked(self) -> int:
        """What ground may be where the source marks nothing."""
        if self._knows_first_five:
            return self.background
        return self.none_of(self.used - {FORMAT_1.names[BACKGROUND]})

    def none_of(self, names: Iterable[str]) -> int:
        return self.sets.unknown & ~self.sets.of(names)

    def meaning(self, name: str) -> int:
        """A standard class that the model lacks is part of its background."""
        if name == PAVED:
            return self.sets.paved
        named = self.sets.of([name])
        if named in (0, 1 << BACKGROUND):
            return self.background
        if (
            named & self.sets.buildings
        ):  # a roof may carry what the source does not know, such as solar panels
            return named | (self._unheard_of & self.sets.own)
        return named

"""What the author of a study can choose."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

from aerialscan.errors import UsageError
from aerialscan.options import check_type

if TYPE_CHECKING:
    from aerialscan.imagery.sources import Source

MIN_SIDEWALK_M = 1.5


@dataclass(frozen=True)
class StudyRequest:
    """Each field is the command-line option of the same name."""

    title: str | None = None
    credit: str | None = None
    name_field: tuple[str, ...] = ()
    min_sidewalk_m: float = MIN_SIDEWALK_M
    image: tuple[Source, ...] = ()
    no_imagery: bool = False

    def __post_init__(self) -> None:
        check_type("title", self.title, str | None, "text")
        check_type("credit", self.credit, str | None, "text")
        check_type("min_sidewalk_m", self.min_sidewalk_m, Real, "a number")
        check_type("no_imagery", self.no_imagery, bool, "True or False")
        for field in self.name_field:
            check_type("name_field", field, str, "the name of a field")
        if not 0.5 <= self.min_sidewalk_m <= 10:
            raise UsageError("--min-sidewalk is a width in metres, from 0.5 to 10")
        if self.no_imagery and self.image:
            raise UsageError("--no-imagery cannot go with --image: leave one of them out")

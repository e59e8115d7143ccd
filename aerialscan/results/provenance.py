"""What made a layer. `coverage` records it for each scene, so that resuming and `compare` can decide."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache

from aerialscan.results.classes import Classes


@dataclass(frozen=True)
class Provenance:
    """None means unknown. Releases 0.1 and 0.2 recorded only `model` and `release`."""

    model: str | None = None
    model_digest: str | None = None
    release: str | None = None
    threshold: float | None = None
    min_area_m2: float | None = None
    bands: tuple[int, ...] | None = None
    aoi_digest: str | None = None
    """Empty where the scan had no area of interest."""
    imagery: str | None = None
    """Changes when the scene's pixels or its place do."""
    classes: Classes | None = None
    terms: str | None = None
    flown: str | None = None
    """A day, a month or a year, as ISO 8601 writes it."""
    scanned: str | None = None
    """To the second, in UTC."""

    def to_columns(self) -> dict[str, object]:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        columns["version"] = columns.pop("release")
        columns["bands"] = None if self.bands is None else ",".join(map(str, self.bands))
        columns["classes"] = self.classes.to_json() if self.classes else None
        return columns

    @staticmethod
    def from_columns(row: Mapping[str, object]) -> "Provenance":
        """A value that an analyst has made unreadable is unknown."""

        def text(column: str) -> str | None:
            value = row.get(column)
            return value if isinstance(value, str) else None

        def number(column: str) -> float | None:
            value = row.get(column)
            return float(value) if isinstance(value, int | float) else None

        return Provenance(
            model=text("model"),
            model_digest=text("model_digest"),
            release=text("version"),
            threshold=number("threshold"),
            min_area_m2=number("min_area_m2"),
            bands=_bands(text("bands")),
            aoi_digest=text("aoi_digest"),
            imagery=text("imagery"),
            classes=_classes(text("classes")),
            terms=text("terms"),
            flown=text("flown"),
            scanned=text("scanned"),
        )

    @staticmethod
    def shared_by(scenes: Sequence["Provenance"]) -> "Provenance":
        """What all the scenes have in common. A field in which they differ is None."""
        values = {field.name: {getattr(one, field.name) for one in scenes} for field in fields(Provenance)}
        return Provenance(**{name: seen.pop() for name, seen in values.items() if len(seen) == 1})


def _bands(text: str | None) -> tuple[int, ...] | None:
    with suppress(ValueError):
        return None if text is None else tuple(int(band) for band in text.split(",") if band)
    return None


@lru_cache(maxsize=8)
def _classes(text: str | None) -> Classes | None:
    with suppress(KeyError, TypeError, ValueError):
        return Classes.from_json(text) if text else None
    return None

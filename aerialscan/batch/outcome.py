"""What became of a batch's scenes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aerialscan.errors import AerialscanError


@dataclass(frozen=True)
class SceneOutcome:
    """These are also the fields of a line of `--json`."""

    scene: str
    source: str
    status: Literal["done", "skipped", "failed"]
    output: Path | None
    """The GeoPackage that has its features."""
    layer: str
    count: int | None
    """Of its features in `layer`. None unless ground of it was scanned in this run."""
    error: str | None
    note: str | None
    """Why a scene that is done has no count."""


@dataclass(frozen=True)
class Totals:
    features: Mapping[str, int]
    """By layer."""
    area_m2: Mapping[str, float]
    """By class of surface."""

    @staticmethod
    def summed(parts: Iterable["Totals"], layers: Iterable[str] = ()) -> "Totals":
        """`layers` are listed even without features."""
        features: dict[str, int] = defaultdict(int, dict.fromkeys(layers, 0))
        area_m2: dict[str, float] = defaultdict(float)
        for part in parts:
            for layer, count in part.features.items():
                features[layer] += count
            for name, area in part.area_m2.items():
                area_m2[name] += area
        return Totals(dict(features), dict(area_m2))


@dataclass(frozen=True)
class Outcome:
    """Of one output: a scene's own GeoPackage, or that of a mosaic."""

    scenes: Sequence[SceneOutcome]
    written: Sequence[Path]
    """The GeoPackage comes first."""
    totals: Totals | None
    """None where no ground was scanned."""
    measured: dict | None = None
    """The totals of `measure`, where `scan` ran it."""
    windows: int = 0
    """How many its scan was made of, for all the models."""
    windows_reused: int = 0
    """How many of them an earlier run had left in the cache."""

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys(scene.error for scene in self.scenes if scene.error))


class BatchError(AerialscanError):
    """Some scenes failed. It is raised once the others are done."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        super().__init__(outcomes)
        self.outcomes = outcomes

    def __str__(self) -> str:
        scenes = [scene for outcome in self.outcomes for scene in outcome.scenes]
        errors = [scene.error for scene in scenes if scene.error]
        return errors[0] if len(scenes) == 1 else f"{len(errors)} of {len(scenes)} scenes failed: {errors[0]}"

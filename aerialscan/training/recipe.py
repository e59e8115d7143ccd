"""Recipes: the TOML files that say how a model is made."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aerialscan.errors import ModelError
from aerialscan.inference.metadata import check_scan_settings


@dataclass(frozen=True)
class Recipe:
    task: str
    network: str
    pixel_m: float
    coarsest_pixel_m: float
    threshold: float
    steps: int
    batch: int
    crop_px: int
    learning_rate: float
    weight_decay: float
    int8: bool
    color_weight: float = 1
    """Of a car's colour in the loss. Outputs behind a sigmoid need more, or every car stays grey."""
    calibration: Sequence[float] = field(default_factory=lambda: [1, 0])
    """See `Metadata`. `python -m benchmarks.scores` fits it."""
    class_offsets: dict[str, float] = field(default_factory=dict)
    """See `Metadata`. By name, and 0 for the others."""
    teacher: str = ""
    """A model to distil, by its name or path. Its answers count on all ground that has no labels."""
    terms: str = ""
    shares: dict[str, float] = field(default_factory=dict)
    """How often each data set is drawn from, by name. Others get the mean of these."""

    def __post_init__(self) -> None:
        if not all(type(count) is int and count > 0 for count in (self.steps, self.batch, self.crop_px)):
            raise ValueError("steps, batch and crop_px must be whole and above 0")
        check_scan_settings(self.pixel_m, self.coarsest_pixel_m, self.threshold, tuple(self.calibration))
        if min(self.learning_rate, self.weight_decay, self.color_weight, *dict(self.shares).values()) < 0:
            raise ValueError("rates, weights and shares cannot be negative")
        if not math.isfinite(sum(dict(self.class_offsets).values())):
            raise ValueError("class_offsets must be numbers")
        if not (isinstance(self.teacher, str) and isinstance(self.terms, str)):
            raise ValueError("teacher and terms must be text")

    @staticmethod
    def read(path: Path) -> "Recipe":
        try:
            return Recipe(**tomllib.loads(path.read_text("utf-8-sig")))
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(
                f"{path} is not a recipe ({error}): start from a copy of a shipped one"
            ) from None

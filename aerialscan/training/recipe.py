"""Recipes: the TOML files that say how a model is made."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aerialscan.errors import ModelError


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
    shares: dict[str, float] = field(default_factory=dict)
    """How often each data set is drawn from, by name. Others get the mean of these."""

    def __post_init__(self) -> None:
        if not all(type(count) is int and count > 0 for count in (self.steps, self.batch, self.crop_px)):
            raise ValueError("steps, batch and crop_px must be whole and above 0")
        if not 0 < self.pixel_m <= self.coarsest_pixel_m:
            raise ValueError("pixel_m must lie between 0 and coarsest_pixel_m")
        if not 0 <= self.threshold <= 1:
            raise ValueError("threshold must lie between 0 and 1")
        if min(self.learning_rate, self.weight_decay, self.color_weight, *dict(self.shares).values()) < 0:
            raise ValueError("rates, weights and shares cannot be negative")
        if len(self.calibration) != 2 or self.calibration[0] <= 0 or not math.isfinite(sum(self.calibration)):
            raise ValueError("calibration must be a slope above 0 and an offset")

    @staticmethod
    def read(path: Path) -> "Recipe":
        try:
            return Recipe(**tomllib.loads(path.read_text("utf-8-sig")))
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(
                f"{path} is not a recipe ({error}): start from a copy of a shipped one"
            ) from None

    def chances(self, names: list[str]) -> list[float]:
        usual = sum(self.shares.values()) / len(self.shares) if self.shares else 1
        shares = [self.shares.get(name, usual) for name in names]
        return [share / sum(shares) if any(shares) else 1 / len(shares) for share in shares]

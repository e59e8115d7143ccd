"""Recipes: the TOML files that say how a model is made."""

import tomllib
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
    shares: dict[str, float] = field(default_factory=dict)
    """How often each data set is drawn from, by name. Others get the mean of these."""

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
        return [share / sum(shares) for share in shares]

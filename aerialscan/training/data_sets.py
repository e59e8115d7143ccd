"""The folders that a run learns from, and what its recipe adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from aerialscan.inference.model import SHIPPED
from aerialscan.labels.folders import Folder
from aerialscan.training.recipe import Recipe


@dataclass(frozen=True)
class DataSet:
    folder: Folder
    share: float = 1
    """How often crops are drawn from it, against the others' shares."""
    extra_labels: Path | None = None

    def part(self, part: Literal["train", "validation"]) -> Self:
        return replace(self, folder=replace(self.folder, part=part))


def named_by(recipe: Recipe, folders: Sequence[Folder]) -> list[DataSet]:
    """A folder that the recipe names gets its share and our labels for it. Others get the mean share."""
    usual = sum(recipe.shares.values()) / len(recipe.shares) if recipe.shares else 1
    return [
        DataSet(folder, recipe.shares[folder.name], _extra_labels(folder, recipe.task))
        if folder.name in recipe.shares
        else DataSet(folder, usual)
        for folder in folders
    ]


def chances(data: Sequence[DataSet]) -> list[float]:
    total = sum(data_set.share for data_set in data)
    return [data_set.share / total if total else 1 / len(data) for data_set in data]


def _extra_labels(folder: Folder, task: str) -> Path | None:
    ours = SHIPPED / "labels"
    if task == "cars":
        places = [ours / "cars" / f"{folder.name}.geojson", folder.path.resolve().parent / "cars.gpkg"]
    else:
        places = [ours / "surfaces" / folder.name]
    return next((path for path in places if path.exists()), None)

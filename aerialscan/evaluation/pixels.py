"""Accuracy, IoU and confusion by pixel, against labels that are sets of classes."""

from collections import Counter
from typing import NamedTuple, TypedDict

import numpy as np

from aerialscan.evaluation.figures import share
from aerialscan.labels.class_sets import NO_CLASS, ClassSets
from aerialscan.results.classes import BACKGROUND, Role


class Outcome(NamedTuple):
    allowed: int
    """The label's set of classes."""
    found: int


class PixelFigures(TypedDict):
    pixels: int
    accuracy: float | None
    iou: dict[str, float | None]
    classes: list[str]
    confusion: list[list[int]]
    counted: int
    wrong: int


class _Outcomes(NamedTuple):
    """A tally as arrays, with a row for each of its outcomes."""

    pixels: np.ndarray
    allowed: np.ndarray
    stated: np.ndarray
    found: np.ndarray
    permits: np.ndarray
    """(outcome, class)"""

    @property
    def is_wrong(self) -> np.ndarray:
        return ~self.permits[np.arange(len(self.found)), self.found]


def tally(allowed: np.ndarray, found: np.ndarray, sets: ClassSets) -> Counter[Outcome]:
    """How many labelled pixels have each outcome."""
    counts: Counter[Outcome] = Counter()
    for label in np.setdiff1d(allowed, [sets.unknown]).tolist():
        by_class = np.bincount(found[allowed == label]).tolist()
        counts.update({Outcome(label, value): count for value, count in enumerate(by_class) if count})
    return counts


def pixel_figures(counts: Counter[Outcome], sets: ClassSets) -> PixelFigures:
    """Accuracy and confusion are over the pixels whose label names one class, with paving as background.

    A pixel whose label allows several classes still counts against the IoU of a class that it rules out.
    """
    classes, paving = sets.classes, sets.classes.values_with(Role.PAVING)
    allowed, found = np.array(list(counts), sets.dtype).reshape(-1, 2).T
    count = np.array(list(counts.values()), int)
    exact = _Outcomes(count, allowed, sets.stated(allowed), found, sets.members(allowed))
    outcomes = _as_background(exact, paving)

    # Finding a class that the labels do not know, where they leave room for it, is no mistake.
    credited = np.where(outcomes.is_wrong, outcomes.found, outcomes.stated)
    named = outcomes.stated != NO_CLASS
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (outcomes.stated[named], credited[named]), count[named])
    right, labelled = confusion.diagonal(), confusion.sum(1)
    false = np.bincount(outcomes.found, count * outcomes.is_wrong, len(classes))
    iou = [share(r, n + f) if n else None for r, n, f in zip(right, labelled, false, strict=True)]
    for value in paving:
        iou[value] = _paving_iou(exact, value, sets)

    shown = [value for value in range(len(classes)) if value not in paving]
    return {
        "pixels": int(labelled.sum()),
        "accuracy": share(right.sum(), labelled.sum()),
        "iou": dict(zip(classes.names, iou, strict=True)),
        "classes": [classes.names[value] for value in shown],
        "confusion": confusion[np.ix_(shown, shown)].tolist(),
        "counted": int(count.sum()),
        "wrong": int(count[exact.is_wrong].sum()),
    }


def _as_background(outcomes: _Outcomes, values: tuple[int, ...]) -> _Outcomes:
    stated, found = (np.where(np.isin(v, values), BACKGROUND, v) for v in (outcomes.stated, outcomes.found))
    permits = outcomes.permits.copy()
    permits[stated == BACKGROUND, BACKGROUND] = True
    return outcomes._replace(stated=stated, found=found, permits=permits)


def _paving_iou(outcomes: _Outcomes, value: int, sets: ClassSets) -> float | None:
    """`paved` stands for paving here, in labels that keep paving out of their background."""
    is_true = outcomes.stated == value
    if ((outcomes.stated == BACKGROUND) & ~outcomes.permits[:, value]).any():
        is_true |= outcomes.allowed == sets.paved
    if not is_true.any():
        return None
    is_found = outcomes.found == value
    return share(
        outcomes.pixels[is_true & is_found].sum(),
        outcomes.pixels[is_true | (is_found & outcomes.is_wrong)].sum(),
    )

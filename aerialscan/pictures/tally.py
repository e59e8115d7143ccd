"""The totals in the legend of a graded layer."""

from collections.abc import Callable, Sequence

from aerialscan.pictures.legend import Entry
from aerialscan.results.styles.palette import UNKNOWN, Step

_UNKNOWN_STEP = Step(0, "unknown", UNKNOWN, 0.5)


class Tally:
    """Amounts by the step of a graded style."""

    def __init__(self, steps: Sequence[Step], unknown: Step = _UNKNOWN_STEP) -> None:
        self._steps, self._unknown = steps, unknown
        self._amounts = dict.fromkeys(steps, 0.0)

    def add(self, value: float, amount: float) -> Step:
        step = next((step for step in reversed(self._steps) if value >= step.low), self._unknown)
        self._amounts[step] = self._amounts.get(step, 0) + amount
        return step

    @property
    def total(self) -> float:
        return sum(self._amounts.values())

    def entries(self, written: Callable[[float], str]) -> list[Entry]:
        return [
            Entry(step.label, step.color, written(amount), step.opacity)
            for step, amount in self._amounts.items()
        ]

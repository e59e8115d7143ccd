"""From each date to the next: how its image is shifted, which cars stayed and which buildings changed."""

import logging
from typing import NamedTuple

import numpy as np
import pandas

from aerialscan.analysis.dates.changes import (
    Roofs,
    changes_between,
    needs_alignment,
    read_roofs,
    shares_ground,
)
from aerialscan.analysis.dates.outline_shift import ShiftField, outline_shifts
from aerialscan.analysis.dates.shift import LARGEST_SHIFT_M
from aerialscan.analysis.dates.stays import Turnover, turnover_between
from aerialscan.analysis.inputs.results import Findings
from aerialscan.results.contract import CARS
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


class Step(NamedTuple):
    """To one date. Cars and surfaces are each held against the last date that has them. None is unknown."""

    from_first_m: np.ndarray
    """How far its image lies from the first date's, east and north. An unknown shift adds nothing."""
    shift_m: np.ndarray | None = None
    """The cars tell it best, since they do not lean. Otherwise it is that of the surfaces."""
    turnover: Turnover | None = None
    changes: pandas.DataFrame | None = None


def steps_between(files: dict[str, ResultFile], dates: dict[str, Findings]) -> dict[str, Step]:
    roofs = {date: found for date in dates if (found := read_roofs(files[date], dates[date]))}
    steps: dict[str, Step] = {}
    for date, after in dates.items():
        with_cars = [earlier for earlier in steps if dates[earlier].cars is not None]
        segmented = [earlier for earlier in steps if dates[earlier].surfaces]
        step = Step(steps[list(steps)[-1]].from_first_m if steps else np.zeros(2))
        ground_shift = None

        if after.surfaces and segmented:
            last = segmented[-1]
            if ground_shift := outline_shifts(dates[last], after):
                step = Step(steps[last].from_first_m + ground_shift.typical_m, ground_shift.typical_m)
            if last in roofs and date in roofs:
                step = step._replace(changes=_changes(roofs[last], roofs[date], ground_shift, files[date]))

        if after.cars is not None and with_cars:
            last = with_cars[-1]
            threshold = files[last].provenance(CARS).threshold
            turnover = turnover_between(
                dates[last], after, ground_shift if [last] == segmented[-1:] else None, threshold
            )
            step = step._replace(turnover=turnover)
            if turnover.shift_m is not None:
                step = step._replace(
                    from_first_m=steps[last].from_first_m + turnover.shift_m, shift_m=turnover.shift_m
                )
            elif step.shift_m is None and len(after.cars):
                log.warning(
                    "%s: its shift and turnover are unknown, and its cars are counted where they lie. "
                    "Too few stayed from the date before, or the images are over %.0f m apart: "
                    "if so, align them and scan again",
                    *(after.path, LARGEST_SHIFT_M),
                )
        steps[date] = step
    return steps


def _changes(
    before: Roofs, after: Roofs, shift: ShiftField | None, file: ResultFile
) -> pandas.DataFrame | None:
    if not shares_ground(before, after):
        log.warning(
            "%s: its building changes are unknown, as the date before segmented other ground", file.path
        )
        return None
    if shift is None and needs_alignment(before, after):
        log.warning(
            "%s: its building changes are unknown, as its buildings and streets fit those of the date before "
            "at no shift up to %.0f m: check that both show one place, align the images and scan again",
            *(file.path, LARGEST_SHIFT_M),
        )
        return None
    return changes_between(before, after, shift)

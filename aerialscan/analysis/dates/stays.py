"""Cars that are in the same spot, with the same orientation and colour, on consecutive dates."""

from dataclasses import dataclass

import numpy as np
import pandas
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.dates.likeness import alike_pairs
from aerialscan.analysis.dates.outline_shift import ShiftField
from aerialscan.analysis.dates.shift import shifts
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import to_layer
from aerialscan.geo.matching import greedy_pairs
from aerialscan.results.contract import CARS, STAYS
from aerialscan.results.layer import Layer

_SAME_SPOT_M = 1.0
_USUAL_THRESHOLD = 0.5
_SURE_ODDS = 9.0
"""A car whose odds are this many times the threshold's is hardly ever missed in another image of it."""
_LEAST_SURE_SHARE = 0.25
"""Where a model is sure of fewer cars than this, its surest ones count."""


@dataclass(frozen=True)
class Turnover:
    """From one date to the next."""

    earlier: np.ndarray
    """For each later car, its index among the earlier ones, or -1 if it is new."""
    shift_m: np.ndarray | None
    """East and north, typical of the whole scene. If it is unknown, cars are matched as the images lie."""
    comparable: np.ndarray
    """The later cars that the earlier date would have shown: sure ones, on ground that it covered too."""

    @property
    def new_share(self) -> float | None:
        """A car near the threshold is found in one image and missed in the next, so it says nothing.

        The comparable cars are chosen by their later score alone, never by whether they were matched, and
        may match any earlier car. So they are a fair sample of both new cars and those that stayed.
        """
        if self.shift_m is None or not self.comparable.any():
            return None
        return float((self.earlier[self.comparable] < 0).mean())


def turnover_between(
    before: Findings, after: Findings, ground_shift: ShiftField | None = None, threshold: float | None = None
) -> Turnover:
    """`ground_shift` is that of the surfaces, and `threshold` the earlier scan's, where they are known."""
    assert before.cars is not None and after.cars is not None
    shift_m = shifts(before.cars, after.cars, np.zeros(2) if ground_shift is None else ground_shift.typical_m)
    if shift_m is None and ground_shift is not None and len(after.cars):
        shift_m = ground_shift.at(after.car_xy)
    xy = after.car_xy if shift_m is None else after.car_xy - shift_m
    aligned = after.cars.assign(x=xy[:, 0], y=xy[:, 1])
    one, other = alike_pairs(before.cars, cKDTree(before.car_xy), aligned, _SAME_SPOT_M)
    kept = greedy_pairs(one, other, np.linalg.norm(before.car_xy[one] - xy[other], axis=1))
    earlier = np.full(len(xy), -1)
    earlier[other[kept]] = one[kept]
    comparable = before.scanned_for(CARS).holds(xy) | (earlier >= 0)
    comparable[comparable] = _is_sure(after.cars["score"].to_numpy(float)[comparable], threshold)
    return Turnover(earlier, None if shift_m is None else np.median(shift_m, axis=0), comparable)


def _is_sure(score: np.ndarray, threshold: float | None) -> np.ndarray:
    """A car without a score was added by an analyst."""
    score = np.nan_to_num(score, nan=1.0)
    threshold = _USUAL_THRESHOLD if threshold is None else threshold
    sure_score = _SURE_ODDS * threshold / (1 + (_SURE_ODDS - 1) * threshold)
    return score >= min(sure_score, np.quantile(score, 1 - _LEAST_SURE_SHARE) if len(score) else 1)


def stays_layer(by_date: dict[str, Findings], turnovers: list[Turnover]) -> Layer:
    """A row for each unbroken run of sightings, at the place of its first."""
    dates, first = np.array(list(by_date), object), next(iter(by_date.values()))
    # For each date, the number of each car's run. A car that stayed carries on its earlier run.
    runs, total = [np.arange(len(first.car_xy))], len(first.car_xy)
    for turnover in turnovers:
        run = total + np.arange(len(turnover.earlier))
        stayed = turnover.earlier >= 0
        run[stayed] = runs[-1][turnover.earlier[stayed]]
        runs.append(run)
        total += len(run)
    sightings = pandas.concat([findings.cars for findings in by_date.values()], ignore_index=True)
    sightings["date"] = np.repeat(np.arange(len(dates)), [len(run) for run in runs])
    by_run = sightings.groupby(np.concatenate(runs))
    stays = by_run[["x", "y", "color", "date"]].first().assign(dates=by_run.size()).query("dates > 1")
    start, count = stays["date"].to_numpy(int), stays["dates"].to_numpy(int)
    fields = {
        "first_date": dates[start],
        "last_date": dates[start + count - 1],
        "dates": count,
        "color": stays["color"].to_numpy(object, na_value=None),
    }
    points = shapely.points(stays[["x", "y"]].to_numpy(float))
    return to_layer(STAYS, fields, first.plane.to_map(points), first.plane)

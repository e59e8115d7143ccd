"""Cars that are in the same spot, with the same orientation and colour, on consecutive dates."""

from dataclasses import dataclass

import numpy as np
import pandas
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.dates.likeness import alike_pairs
from aerialscan.analysis.dates.shift import shifts
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import to_layer
from aerialscan.geo.matching import greedy_pairs
from aerialscan.results.contract import CARS, STAYS
from aerialscan.results.layer import Layer

_SAME_SPOT_M = 1.0


@dataclass(frozen=True)
class Turnover:
    """From one date to the next."""

    earlier: np.ndarray
    """For each later car, its index among the earlier ones, or -1 if it is new."""
    shift_m: np.ndarray | None
    """East and north, typical of the whole scene. If it is unknown, cars are matched as the images lie."""
    comparable: np.ndarray
    """The later cars on ground that the earlier date covered too."""


def turnover_between(before: Findings, after: Findings) -> Turnover:
    assert before.cars is not None and after.cars is not None
    shift_m = shifts(before.cars, after.cars)
    xy = after.car_xy if shift_m is None else after.car_xy - shift_m
    aligned = after.cars.assign(x=xy[:, 0], y=xy[:, 1])
    one, other = alike_pairs(before.cars, cKDTree(before.car_xy), aligned, _SAME_SPOT_M)
    kept = greedy_pairs(one, other, np.linalg.norm(before.car_xy[one] - xy[other], axis=1))
    earlier = np.full(len(xy), -1)
    earlier[other[kept]] = one[kept]
    comparable = before.scanned_for(CARS).holds(xy) | (earlier >= 0)
    return Turnover(earlier, None if shift_m is None else np.median(shift_m, axis=0), comparable)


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

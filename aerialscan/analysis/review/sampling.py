"""Two stratified random samples: of the cars that were found, and of square plots over all scanned ground.

False alarms gather among low scores, and missed cars near found ones, so those strata are sampled more
densely. The rates below steer only that effort. Every car and plot can be drawn, with a known probability,
so the estimate is unbiased however wrong the rates are.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.zones.grid import grid_cells
from aerialscan.geo.ground import Ground
from aerialscan.results.contract import CARS

PLOT_M = 40
_PLOTS_PER_CAR = 0.4
_LEAST_PER_STRATUM = 2

_SCORE_QUANTILES = (0.15, 0.5)
_FALSE_RATES = (0.3, 0.08, 0.015)
"""Rough shares of false alarms, from the lowest scores to the highest."""
_CARS_PER_PLOT = (1, 4, 12)
_MISSED_RATES = (0.015, 0.05, 0.25, 0.8, 4.0)
"""Rough variances of a plot's missed cars: with no car around it, with some only beside it, and then from
each of `_CARS_PER_PLOT` on."""


class Strata(NamedTuple):
    """The units that a sample is drawn from."""

    xy: np.ndarray
    stratum: np.ndarray
    rates: tuple[float, ...]


class Sample(NamedTuple):
    """In the order of showing."""

    xy: np.ndarray
    stratum: np.ndarray
    sizes: list[int]
    """How many units each stratum has, drawn or not."""


@dataclass(frozen=True)
class Population:
    cars: Strata
    plots: Strata

    @staticmethod
    def of(car_xy: np.ndarray, scores: np.ndarray, scanned: Places) -> "Population":
        """All in metres."""
        return Population(_by_score(car_xy, scores), _by_cars_around(_plot_centres(scanned), car_xy))

    def draw(self, cars: int, random: np.random.Generator) -> tuple[Sample, Sample]:
        """About this many cars, and the plots that go with them."""
        return _drawn(self.cars, cars, random), _drawn(self.plots, math.ceil(cars * _PLOTS_PER_CAR), random)


def plot_squares(centres: np.ndarray) -> np.ndarray:
    return shapely.box(*(centres - PLOT_M / 2).T, *(centres + PLOT_M / 2).T)


def _by_score(xy: np.ndarray, scores: np.ndarray) -> Strata:
    """By rank, which means the same for every model. A car without a score, an analyst's own, ranks last."""
    rank = np.argsort(np.argsort(scores, kind="stable"))
    return Strata(xy, np.digitize(rank / max(len(xy), 1), _SCORE_QUANTILES), _FALSE_RATES)


def _plot_centres(scanned: Places) -> np.ndarray:
    in_metres = Findings(Path(), Plane(Ground(None, 1.0)), None, None, {CARS: scanned})
    cells, _ = grid_cells(in_metres, PLOT_M)
    return shapely.bounds(cells.shapes)[:, :2] + PLOT_M / 2


def _by_cars_around(centres: np.ndarray, car_xy: np.ndarray) -> Strata:
    from scipy.spatial import KDTree

    cars = KDTree(car_xy)
    within, around = (
        cars.query_ball_point(centres, reach * PLOT_M, p=np.inf, return_length=True) for reach in (0.5, 1.25)
    )
    return Strata(centres, (around > 0) + np.digitize(within, _CARS_PER_PLOT), _MISSED_RATES)


def _drawn(strata: Strata, count: int, random: np.random.Generator) -> Sample:
    """Simple random samples without replacement, so interleaved that whoever stops early has some of each."""
    sizes = np.bincount(strata.stratum, minlength=len(strata.rates))
    chosen, turns = [], []
    for stratum, share in enumerate(_allocation(sizes, np.sqrt(strata.rates), count)):
        chosen.append(random.choice(np.flatnonzero(strata.stratum == stratum), share, replace=False))
        turns.append((np.arange(share) + random.random(share)) / max(share, 1))
    units = np.concatenate(chosen)[np.argsort(np.concatenate(turns))]
    return Sample(strata.xy[units], strata.stratum[units], sizes.tolist())


def _allocation(sizes: np.ndarray, deviations: np.ndarray, count: int) -> np.ndarray:
    """Neyman's, in whole units: each goes to the stratum whose variance it lowers most."""
    shares, most = np.minimum(sizes, _LEAST_PER_STRATUM), np.minimum(sizes, min(count, sizes.sum()))
    stratum = np.repeat(np.arange(len(sizes)), most - shares)
    before = np.concatenate([np.arange(*span) for span in zip(shares, most, strict=True)])
    gain = (sizes * deviations)[stratum] ** 2 / (before * (before + 1))
    added = stratum[np.argsort(-gain, kind="stable")[: max(count - shares.sum(), 0)]]
    return shares + np.bincount(added, minlength=len(sizes))

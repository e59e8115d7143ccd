"""The corrected count, found − false + missed, and its 95% interval.

False and missed cars are each totalled by the stratified estimator. They are rare, so a normal interval
would be too short, and have no width at all where none were seen. Each total gets a mid-p gamma interval
instead (after Fay and Feuer, and Fay and Kim), which allows for one more error than was seen, at the mean
weight of all units. Only the units that nobody looked at are uncertain. The two intervals are joined by
the method of variance estimates recovery (MOVER).
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainc

_TAIL = 0.025


class Interval(NamedTuple):
    low: float
    estimate: float
    high: float


class Errors(NamedTuple):
    """The errors in each unit that was answered. The three differ where the reviewer could not tell."""

    least: np.ndarray
    likely: np.ndarray
    most: np.ndarray
    stratum: np.ndarray
    sizes: Sequence[int]
    """Of the strata. Each that has any units must have an answer."""


class Correction(NamedTuple):
    cars: Interval
    false: float
    missed: float


def corrected(false: Errors, missed: Errors) -> Correction:
    """What could not be told counts against each limit: as no car for the lower, as a car for the upper."""
    found = sum(false.sizes)
    false_total, missed_total = _total(false.likely, false).estimate, _total(missed.likely, missed).estimate

    fewer, more = _total(false.most, false), _total(missed.least, missed)
    low = found - fewer.estimate + more.estimate
    low -= math.hypot(fewer.high - fewer.estimate, more.estimate - more.low)

    fewer, more = _total(false.least, false), _total(missed.most, missed)
    high = found - fewer.estimate + more.estimate
    high += math.hypot(fewer.estimate - fewer.low, more.high - more.estimate)

    seen = len(false.most) - false.most.sum() + missed.least.sum()
    estimate = found - false_total + missed_total
    count = Interval(min(max(low, seen), estimate), estimate, max(high, estimate))
    return Correction(count, false_total, missed_total)


def _total(values: np.ndarray, errors: Errors) -> Interval:
    unseen, variance, one_more = 0.0, 0.0, 0.0
    for stratum in np.flatnonzero(errors.sizes).tolist():
        sample, size = values[errors.stratum == stratum], errors.sizes[stratum]
        unseen_per_seen = size / len(sample) - 1
        unseen += unseen_per_seen * sample.sum()
        # One answer says nothing of the spread, which is then taken as Poisson's.
        variance += size * unseen_per_seen * (sample.var(ddof=1) if len(sample) > 1 else sample[0] ** 2)
        one_more += unseen_per_seen * size / sum(errors.sizes)
    low, high = (_mid_p_quantile(level, unseen, variance, one_more) for level in (_TAIL, 1 - _TAIL))
    seen = float(values.sum())
    return Interval(seen + min(low, unseen), seen + unseen, seen + max(high, unseen))


@lru_cache(maxsize=8)
def _mid_p_quantile(level: float, mean: float, variance: float, one_more: float) -> float:
    """Of an even mixture of two gamma distributions: one as observed, and one with a further error."""
    if not one_more:
        return 0.0
    larger_mean, larger_variance = mean + one_more, variance + one_more * (one_more + 1)

    def excess(total: float) -> float:
        return (
            _gamma_cdf(total, mean, variance) + _gamma_cdf(total, larger_mean, larger_variance)
        ) / 2 - level

    if excess(0) >= 0:
        return 0.0
    return brentq(excess, 0, larger_mean + 20 * math.sqrt(larger_variance), xtol=1e-3)


def _gamma_cdf(total: float, mean: float, variance: float) -> float:
    if not (mean and variance):
        return float(total >= mean)
    return gammainc(mean**2 / variance, total * mean / variance)

"""The shift between two dates' images, read from the cars that stood still.

This is a Hough transform for a translation: each pair of cars that look alike votes for its offset, and
the cars that stayed all vote for the same one. Rows of bays also fit one or more bays along, so the
highest peak counts only if it is significantly better than every other, or lies where it was expected.
"""

from typing import NamedTuple

import numpy as np
import pandas
from scipy.spatial import cKDTree

from aerialscan.analysis.dates.likeness import alike_pairs, positions

LARGEST_SHIFT_M = 60.0
_AGREE_M = 0.5
"""An offset this near a peak is a vote for it."""
_PEAK_RADIUS_M = 1.5
"""Two peaks lie at least this far apart, which is less than a bay's width."""
_PEAKS = 8
_AS_EXPECTED_M = 1.0
_SIGNIFICANT_Z = 2.0
_FEWEST_TO_MEASURE = 3
_FEWEST_IN_BLOCK = 8
_BLOCK_M = 150.0
_MOST_VOTERS = 5000


class _Votes(NamedTuple):
    offset_m: np.ndarray
    voter: np.ndarray
    """The later car of each pair."""


class _Peak(NamedTuple):
    shift_m: np.ndarray
    voters: np.ndarray


def shifts(before: pandas.DataFrame, after: pandas.DataFrame, expected_m: np.ndarray) -> np.ndarray | None:
    """For each later car, how far the later image lies from the earlier one there, east and north.

    A mosaic is not off by the same everywhere, so each car takes the shift of the nearest block that has
    votes enough for its own. None if the cars do not tell the shift.
    """
    before_xy, after_xy = positions(before), positions(after)
    before_tree = cKDTree(before_xy)

    def votes_of(cars: np.ndarray) -> _Votes:
        earlier, later = alike_pairs(before, before_tree, after.iloc[cars], LARGEST_SHIFT_M)
        return _Votes(after_xy[cars[later]] - before_xy[earlier], cars[later])

    sample = np.random.default_rng(0).permutation(len(after))[:_MOST_VOTERS]
    overall = _winner(votes_of(sample), expected_m)
    # One or two cars can bear out the expected shift, but not correct it.
    is_measured = overall is not None and len(overall.voters) >= _FEWEST_TO_MEASURE
    overall_m = overall.shift_m if overall and is_measured else expected_m

    block_xy, block_shift_m = [], []
    block = np.unique(after_xy // _BLOCK_M, axis=0, return_inverse=True)[1].ravel()
    for cars in pandas.Series(block).groupby(block).indices.values():
        if len(cars) < _FEWEST_IN_BLOCK:
            continue
        peak = _winner(votes_of(cars), overall_m)
        if peak and len(peak.voters) >= _FEWEST_IN_BLOCK:
            block_xy.append(after_xy[cars].mean(0))
            block_shift_m.append(peak.shift_m)
    if block_xy:
        return np.array(block_shift_m)[cKDTree(block_xy).query(after_xy)[1]]
    return np.tile(overall_m, (len(after), 1)) if overall else None


def _winner(votes: _Votes, expected_m: np.ndarray) -> _Peak | None:
    peaks = sorted(_peaks(votes), key=lambda peak: len(peak.voters), reverse=True)
    if not peaks:
        return None
    best, *rivals = peaks
    if _within(votes, expected_m, _AS_EXPECTED_M).any():
        as_expected = _climb(votes, expected_m, _AS_EXPECTED_M)
        elsewhere = [p for p in peaks if np.hypot(*(p.shift_m - as_expected.shift_m)) > _AS_EXPECTED_M]
        if len(as_expected.voters) >= max([1, *(len(peak.voters) for peak in elsewhere)]):
            return as_expected
    if len(best.voters) >= _FEWEST_TO_MEASURE and all(_beats(best, rival) for rival in rivals):
        return best
    return None


def _peaks(votes: _Votes) -> list[_Peak]:
    """The highest peaks of the accumulator, by non-maximum suppression."""
    side = 2 * round(LARGEST_SHIFT_M / _AGREE_M) + 2
    east, north = ((votes.offset_m + LARGEST_SHIFT_M) // _AGREE_M).astype(int).clip(0, side - 1).T
    cells = np.bincount(east * side + north, minlength=side**2).reshape(side, side)
    # Sums over 2 x 2 cells, so that a peak on a cell's border is not split.
    counts = cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]
    corner_m = np.arange(1, side) * _AGREE_M - LARGEST_SHIFT_M
    peaks: list[_Peak] = []
    for _ in range(_PEAKS):
        top = np.unravel_index(counts.argmax(), counts.shape)
        if not counts[top]:
            break
        top_m = corner_m[list(top)]
        counts[np.ix_(*(np.abs(corner_m - at_m) <= _PEAK_RADIUS_M for at_m in top_m))] = 0
        peak = _climb(votes, top_m, 1.5 * _AGREE_M)
        if all(np.hypot(*(peak.shift_m - other.shift_m)) > _PEAK_RADIUS_M for other in peaks):
            peaks.append(peak)
    return peaks


def _climb(votes: _Votes, start_m: np.ndarray, radius_m: float) -> _Peak:
    """Mean shift, with medians, from the votes within `radius_m` of the start."""
    nearby = _within(votes, start_m, 2 * _PEAK_RADIUS_M)
    votes = _Votes(votes.offset_m[nearby], votes.voter[nearby])
    shift_m = start_m
    for reach_m in (radius_m, 1.5 * _AGREE_M, 1.5 * _AGREE_M):
        if (near := _within(votes, shift_m, reach_m)).any():
            shift_m = np.median(votes.offset_m[near], axis=0)
    return _Peak(shift_m, np.unique(votes.voter[_within(votes, shift_m, _AGREE_M)]))


def _within(votes: _Votes, centre_m: np.ndarray, radius_m: float) -> np.ndarray:
    east_m, north_m = (votes.offset_m - centre_m).T
    return east_m**2 + north_m**2 <= radius_m**2


def _beats(peak: _Peak, rival: _Peak) -> bool:
    """McNemar's test: only the cars that fit one shift and not the other tell the two apart."""
    lead = len(peak.voters) - len(rival.voters)
    discordant = len(np.setxor1d(peak.voters, rival.voters))
    return lead > 0 and lead >= _SIGNIFICANT_Z * np.sqrt(discordant)

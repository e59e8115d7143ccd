"""The shift between two dates' images, read from the cars that stood still."""

import numpy as np
import pandas
from scipy.spatial import cKDTree

from aerialscan.analysis.dates.likeness import alike

LARGEST_M = 5.0
_AGREE_M = 0.5
_FEWEST_CARS = 3
_FEWEST_IN_BLOCK = 8
_BLOCK_M = 150.0
_CANDIDATES = 2000
_CLEAR_LEAD = 1.5


def shifts(before: pandas.DataFrame, after: pandas.DataFrame) -> np.ndarray:
    """For each later car, how far the later image lies from the earlier one there, east and north.

    Every pair of nearby cars that look alike votes for its offset. A mosaic is not off by the same
    everywhere, so each car takes the shift of the nearest block that has votes enough for its own.
    """
    xy = after[["x", "y"]].to_numpy(float)
    earlier, later = alike_pairs(before, after, xy, LARGEST_M)
    offsets = xy[later] - before[["x", "y"]].to_numpy(float)[earlier]
    overall = _winner(offsets, np.zeros(2), _FEWEST_CARS)
    overall = np.zeros(2) if overall is None else overall
    block = np.unique(xy // _BLOCK_M, axis=0, return_inverse=True)[1].ravel()[later]
    places, found = [], []
    for votes in pandas.Series(block).groupby(block).indices.values():
        if (shift := _winner(offsets[votes], overall, _FEWEST_IN_BLOCK)) is not None:
            places.append(xy[later[votes]].mean(0))
            found.append(shift)
    return np.array(found)[cKDTree(places).query(xy)[1]] if found else np.tile(overall, (len(xy), 1))


def alike_pairs(
    before: pandas.DataFrame, after: pandas.DataFrame, after_xy: np.ndarray, within_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the earlier and the later car of each pair, closest first."""
    trees = cKDTree(before[["x", "y"]].to_numpy(float)), cKDTree(after_xy)
    pairs = np.sort(trees[0].sparse_distance_matrix(trees[1], within_m, output_type="ndarray"), order="v")
    pairs = pairs[alike(before.iloc[pairs["i"]], after.iloc[pairs["j"]])]
    return pairs["i"], pairs["j"]


def _winner(offsets: np.ndarray, usual: np.ndarray, fewest: int) -> np.ndarray | None:
    """The offset that most pairs agree on, if there is one."""
    if len(offsets) < fewest:
        return None
    tree = cKDTree(offsets)
    candidates = offsets[:: -(-len(offsets) // _CANDIDATES)]
    votes = tree.query_ball_point(candidates, _AGREE_M, return_length=True)
    if votes.max() < max(fewest, _above_chance(len(offsets))):
        return None
    # Rows of bays fit nearly as well one bay along, so of the leaders the least surprising one wins.
    leaders = candidates[votes * _CLEAR_LEAD > votes.max()]
    best = leaders[np.linalg.norm(leaders - usual, axis=1).argmin()]
    for _ in range(3):
        best = np.median(offsets[tree.query_ball_point(best, 1.5 * _AGREE_M)], axis=0)
    return best


def _above_chance(pairs: int) -> float:
    expected = pairs * (_AGREE_M / LARGEST_M) ** 2
    return expected + 4 * np.sqrt(expected)

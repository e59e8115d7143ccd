"""Greedy one-to-one matching."""

import numpy as np
import shapely


def greedy_pairs(one: np.ndarray, other: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which of the candidate pairs (one[i], other[i]) to keep, as indices, so that none shares a member.

    The cheapest pair is fixed first, both its members leave, and so on.
    """
    order = np.argsort(cost, kind="stable")
    kept: list[int] = []
    paired_ones: set[int] = set()
    paired_others: set[int] = set()
    for pair, a, b in zip(order.tolist(), one[order].tolist(), other[order].tolist(), strict=True):
        if a not in paired_ones and b not in paired_others:
            kept.append(pair)
            paired_ones.add(a)
            paired_others.add(b)
    return np.array(kept, int)


def match(found_xy: np.ndarray, true_xy: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the points that match within `radius`, closest first."""
    found, true = shapely.STRtree(shapely.points(true_xy)).query(shapely.points(found_xy), "dwithin", radius)
    kept = greedy_pairs(found, true, ((found_xy[found] - true_xy[true]) ** 2).sum(1))
    return found[kept], true[kept]

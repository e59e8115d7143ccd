"""Working through a city's millions of points a batch at a time.

A geometry takes ten times the memory of its coordinates, and each step of numpy another copy of them all.
"""

from collections.abc import Iterable

import numpy as np
import shapely

BATCH_POINTS = 20_000
_BLOCK_M = 500


def batches(count: int) -> list[slice]:
    """At least one, so that no rows give empty results of the right shape."""
    return [slice(start, min(start + BATCH_POINTS, count)) for start in range(0, max(count, 1), BATCH_POINTS)]


def joined(results: Iterable[Iterable[np.ndarray]]) -> list[np.ndarray]:
    """From several arrays for each batch to as many for all."""
    by_array = [list(parts) for parts in zip(*results, strict=True)]
    return [np.concatenate(by_array.pop(0)) for _ in range(len(by_array))]


def point_batches(xy: np.ndarray) -> list[np.ndarray]:
    """The indexes of points, in batches that lie together."""
    order = _by_block(xy)
    return [order[some] for some in batches(len(xy))]


def shape_batches(shapes: np.ndarray, points: np.ndarray | None = None) -> list[np.ndarray]:
    """Likewise for shapes with so many points each, or with their own. A large one fills a batch."""
    order = _by_block(shapely.bounds(shapes)[:, :2])
    points = shapely.get_num_coordinates(shapes) if points is None else points
    batch = np.cumsum(points[order]) // BATCH_POINTS
    return np.split(order, np.flatnonzero(np.diff(batch)) + 1)


def _by_block(xy: np.ndarray) -> np.ndarray:
    return np.lexsort(np.floor(xy / _BLOCK_M).T)

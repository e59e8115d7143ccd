"""Which cars stand in a line, and which side by side."""

import numpy as np
from scipy.spatial import cKDTree

from aerialscan.analysis.streets.outlines import cross

HALF_CAR_WIDTH_M = 1.1
"""From the centre of a parked car to the kerb."""
_IN_LINE_M = 8.0
_OUT_OF_LINE_M = 0.9
_DOOR_TO_DOOR_M, _STAGGERED_M = 3.0, 2.8
_PARALLEL = 0.35
"""The sine of the largest angle between neighbours."""


def parallel_pairs(
    xy: np.ndarray, heading: np.ndarray, reach_m: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A car, another that is parallel to it, and how far ahead and to the left of the first that stands."""
    pairs = cKDTree(xy).query_pairs(reach_m, output_type="ndarray")
    one, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    is_parallel = np.abs(cross(heading[one], heading[other])) < _PARALLEL
    one, other = one[is_parallel], other[is_parallel]
    step = xy[other] - xy[one]
    return one, other, (step * heading[one]).sum(1), cross(heading[one], step)


def in_line(
    xy: np.ndarray, heading: np.ndarray, reach_m: float = _IN_LINE_M
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of cars that stand nose to tail, each pair both ways round."""
    one, other, _, left_m = parallel_pairs(xy, heading, reach_m)
    is_in_line = np.abs(left_m) < _OUT_OF_LINE_M
    return one[is_in_line], other[is_in_line]


def side_by_side(xy: np.ndarray, heading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of cars that stand door to door, closer than in two lanes."""
    one, other, ahead_m, left_m = parallel_pairs(xy, heading, np.hypot(_DOOR_TO_DOOR_M, _STAGGERED_M))
    is_beside = (np.abs(left_m) < _DOOR_TO_DOOR_M) & (np.abs(ahead_m) < _STAGGERED_M)
    return one[is_beside], other[is_beside]

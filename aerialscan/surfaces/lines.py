"""Arrays of lines: joining them, closing them, and chaining them from loose segments.

Points are complex numbers x + yj wherever they are compared or sorted, since NumPy does both to those.
"""

from typing import NamedTuple

import numpy as np
import shapely


def merged(lines: np.ndarray) -> np.ndarray:
    """The lines, joined wherever exactly two of them meet."""
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))) if len(lines) else lines


def enclosed(rings: np.ndarray) -> np.ndarray:
    """The polygons within closed lines."""
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    return shapely.polygons(shapely.linearrings(xy, indices=ring)) if len(rings) else rings


class Segments(NamedTuple):
    """Directed segments. No two start at one point, unless that is a junction."""

    start: np.ndarray
    end: np.ndarray
    starts_at_junction: np.ndarray
    ends_at_junction: np.ndarray


def chained(segments: Segments) -> tuple[np.ndarray, np.ndarray]:
    """The lines that the segments form head to tail, and each line's first segment. None passes a junction.

    This is list ranking by pointer jumping (Wyllie's algorithm). Every segment points to the one before
    it, and each round doubles the pointers' reach, so a few array operations replace a walk in Python:

        round 0    a <- b <- c <- d <- e      steps back   0 1 1 1 1
        round 1    a <- b, c    b <- d    c <- e           0 1 2 2 2
        round 2    a <- b, c, d, e                         0 1 2 3 4
    """
    if not len(segments.start):
        return np.array([], object), np.array([], int)
    before = _with_rings_cut(_predecessors(segments))
    first, rank = before, (before != np.arange(len(before))).astype(int)
    for _ in range(len(before).bit_length()):
        first, rank = first[first], rank + rank[first]

    order = np.lexsort((rank, first))
    opens_line = rank[order] == 0
    openings = np.flatnonzero(opens_line)
    # A line is the start of its first segment, and then the end of each.
    points = np.insert(segments.end[order], openings, segments.start[order[openings]])
    line = np.insert(np.cumsum(opens_line) - 1, openings, np.arange(len(openings)))
    return shapely.linestrings(points.real, points.imag, indices=line), order[openings]


def _predecessors(segments: Segments) -> np.ndarray:
    """For each segment the one that ends where it starts, or else itself."""
    own = np.arange(len(segments.start))
    followers = own[~segments.starts_at_junction]
    followers = followers[np.argsort(segments.start[followers])]
    after = followers[np.searchsorted(segments.start[followers], segments.end).clip(max=len(followers) - 1)]
    linked = ~segments.ends_at_junction & (segments.start[after] == segments.end)
    before = own.copy()
    before[after[linked]] = own[linked]
    return before


def _with_rings_cut(before: np.ndarray) -> np.ndarray:
    """A ring has no first segment, so its lowest-numbered one is made that."""
    own = np.arange(len(before))
    far_back, lowest = before, own
    for _ in range(len(before).bit_length()):
        far_back, lowest = far_back[far_back], np.minimum(lowest, lowest[far_back])
    in_ring = before[far_back] != far_back
    return np.where(in_ring & (lowest == own), own, before)

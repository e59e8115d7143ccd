"""Marked crossings as straight lines from kerb to kerb, joined to the sidewalks at their ends."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.sidewalks.skeleton import Skeleton, skeleton
from aerialscan.analysis.sidewalks.surroundings import Surroundings
from aerialscan.analysis.streets.outlines import Outlines, unit
from aerialscan.geo.components import connected_components

_STRAIGHT = 0.6
"""A shape that fills less of its bounding rectangle is several crossings that meet at corners."""
_CORNER_M, _SHORTEST_ARM_M = 1.5, 4.0
_UNPAINTED_M = 6.0
"""The paint may stop this short of the kerb, where it is worn or hidden."""
_ASKEW_M = 2.5
"""The way on from the end of a crossing may have this length on the street."""
_TO_SIDEWALK_M = 8.0
_ISLAND_M = 6.0
"""Ends without a sidewalk that lie this close share an island or a corner."""
_CANDIDATES = 12


class Crossings(NamedTuple):
    xy: np.ndarray
    """Nodes, which are numbered on from those of the sidewalks."""
    links: np.ndarray


def crossing_links(marked: np.ndarray, walks: Skeleton, around: Surroundings) -> Crossings:
    if not len(marked):
        return Crossings(np.empty((0, 2)), np.empty((0, 2), int))
    kerbs = Outlines(around.streets.shapes)
    is_straight = shapely.area(marked) >= _STRAIGHT * shapely.area(shapely.oriented_envelope(marked))
    ends = np.concatenate([_axes(marked[is_straight], kerbs), _arms(marked[~is_straight])])
    outward = unit(ends - ends[:, ::-1]).reshape(-1, 2)
    ends = ends.reshape(-1, 2)
    to_kerb_m = kerbs.cast(ends - outward, outward, 1 + _UNPAINTED_M).first(entering=False) - 1
    ends = ends + outward * np.nan_to_num(to_kerb_m, posinf=0)[:, None]

    own = len(walks.xy) + np.arange(len(ends))
    landing = _landings(ends, outward, walks, around)
    is_loose = landing < 0
    xy, own[is_loose] = _with_shared_islands(ends, is_loose, around, first_node=len(walks.xy))
    links = np.concatenate([own.reshape(-1, 2), np.stack([own, landing], 1)[~is_loose]])
    return Crossings(xy, links[links[:, 0] != links[:, 1]])


def _axes(marked: np.ndarray, kerbs: Outlines) -> np.ndarray:
    """The two ends of each shape's axis. Over a narrow street, that may be the shorter of its two."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(marked)).reshape(-1, 5, 2)[:, :4]
    middle, halves = corners.mean(1), np.diff(corners[:, :3], axis=1) / 2
    half_m = np.linalg.norm(halves, axis=2)
    unpainted_m = np.zeros_like(half_m)
    for axis in range(2):
        for sign in (1, -1):
            reach_m = half_m[:, axis] + _UNPAINTED_M
            kerb_m = kerbs.cast(middle, sign * unit(halves[:, axis]), reach_m).first(entering=False)
            unpainted_m[:, axis] += np.minimum(kerb_m, reach_m) - half_m[:, axis]
    half = halves[np.arange(len(marked)), np.argmax(half_m - unpainted_m / 2, axis=1)]
    return np.stack([middle - half, middle + half], 1)


def _arms(marked: np.ndarray) -> np.ndarray:
    """The two ends of each straight arm of shapes such as an L, or a ring round a junction."""
    axis = skeleton(marked)
    merged = shapely.line_merge(shapely.multilinestrings(shapely.linestrings(axis.xy[axis.links])))
    xy, line = shapely.get_coordinates(
        shapely.simplify(shapely.get_parts(merged), _CORNER_M), return_index=True
    )
    arms = np.stack([xy[:-1], xy[1:]], 1)[np.diff(line) == 0]
    return arms[np.linalg.norm(arms[:, 1] - arms[:, 0], axis=1) >= _SHORTEST_ARM_M]


def _landings(ends: np.ndarray, outward: np.ndarray, walks: Skeleton, around: Surroundings) -> np.ndarray:
    """For each end, the nearest node of a sidewalk on its own side of the street, or -1."""
    tree = cKDTree(walks.xy, balanced_tree=False)
    distance_m, nodes = tree.query(ends + outward, _CANDIDATES, distance_upper_bound=_TO_SIDEWALK_M)
    other_end = ends.reshape(-1, 2, 2)[:, ::-1].reshape(-1, 2)
    landing = np.full(len(ends), -1)
    for node, is_near in zip(nodes.T, np.isfinite(distance_m).T, strict=True):
        end = np.flatnonzero(is_near & (landing < 0))
        xy = walks.xy[node[end]]
        on_this_side = np.linalg.norm(xy - ends[end], axis=1) < np.linalg.norm(xy - other_end[end], axis=1)
        end = end[on_this_side & around.is_clear(ends[end], xy, _ASKEW_M)]
        landing[end] = node[end]
    return landing


def _with_shared_islands(
    ends: np.ndarray, is_loose: np.ndarray, around: Surroundings, first_node: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' places, and the node of each loose end. Those on one island meet in its middle."""
    loose = np.flatnonzero(is_loose)
    one, other = cKDTree(ends[loose]).query_pairs(_ISLAND_M, output_type="ndarray").T
    meet = (loose[one] // 2 != loose[other] // 2) & around.is_clear(
        ends[loose[one]], ends[loose[other]], _ASKEW_M
    )
    island = connected_components(len(loose), one[meet], other[meet])
    middles = np.stack([np.bincount(island, values) / np.bincount(island) for values in ends[loose].T], 1)
    return np.concatenate([ends, middles]), first_node + len(ends) + island

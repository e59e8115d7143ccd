"""The middle of the sidewalks as a graph, with a node every metre or so."""

from typing import NamedTuple

import numpy as np

from aerialscan.analysis.batches import joined, shape_batches
from aerialscan.analysis.streets.branches import Pruning, pruned_paths
from aerialscan.analysis.streets.medial import medial_axis
from aerialscan.analysis.streets.outlines import unit

_ON_FOOT = Pruning(spur_m=4.0, sliver_radius_m=0.4)
_TAPER_NODES = 6
_TAPER = 0.85
"""An end is cut back until the sidewalk has this share of the width that it has a little farther in."""
_HEADING_NODES = 8


class Skeleton(NamedTuple):
    xy: np.ndarray
    radius_m: np.ndarray
    links: np.ndarray
    """Pairs of nodes."""
    dead_ends: np.ndarray
    outward: np.ndarray
    """The direction in which each dead end points."""


def skeleton(sidewalks: np.ndarray) -> Skeleton:
    """The pruned medial axis, without the tips that swerve into the corners of a sidewalk's end."""
    parts, nodes = [], 0
    for some in shape_batches(sidewalks):
        part = _skeleton_of_batch(sidewalks[some])
        parts.append(part._replace(links=part.links + nodes, dead_ends=part.dead_ends + nodes))
        nodes += len(part.xy)
    return Skeleton(*joined(parts))


def _skeleton_of_batch(sidewalks: np.ndarray) -> Skeleton:
    axis = medial_axis(sidewalks)
    paths = pruned_paths(axis, _ON_FOOT)
    arms = np.bincount(np.array([path[[0, -1]] for path in paths], int).ravel(), minlength=len(axis.xy))
    links, ends = [np.empty((0, 2), int)], []
    for path in paths:
        for _ in range(2):
            path = path[::-1]
            if arms[path[0]] == 1:
                radius_m = axis.radius_m[path[: min(_TAPER_NODES, len(path) // 2)]]
                path = path[np.argmax(radius_m >= _TAPER * radius_m.max()) :]
                ends.append((path[0], path[1], path[min(_HEADING_NODES, len(path) - 1)]))
        links.append(np.stack([path[:-1], path[1:]], 1))
    nodes, renumbered = np.unique(np.concatenate(links), return_inverse=True)
    tip, second, behind = np.array(ends, int).reshape(-1, 3).T
    # In a thin sidewalk the axis zigzags, and its very tip may lie in the street or the building beside it.
    xy = axis.xy.copy()
    xy[tip] = (axis.xy[tip] + axis.xy[second]) / 2
    outward = unit(xy[tip] - axis.xy[behind])
    dead_ends = np.asarray(np.searchsorted(nodes, tip))
    return Skeleton(xy[nodes], axis.radius_m[nodes], renumbered, dead_ends, outward)

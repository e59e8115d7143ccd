r"""From the medial axis, which has a spur for every corner of the kerb, to the paths that are ways.

This is skeleton pruning as morphology does it (thin the ends, then dilate those that remain), with
lengths in metres in place of a count of passes:

    the axis               1. peeled          2. regrown            3. traced

           |                                         |                     c
    \      |      /             |                    |       /             c       b
     o--o--o--o--o           o--o--o           o--o--o--o--o         aaaaaa+bbbbbbb
    /         |   \                           /                     a

1. Peel: remove leaves, again and again, until each end has lost a spur's length. Spurs vanish.
2. Regrow: each end that survived gets back the longest twig that was peeled from it.
3. Trace: walk from each junction or end to the next.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aerialscan.analysis.streets.medial import Axis

_NO_NODE = -1


class Pruning(NamedTuple):
    spur_m: float
    """A branch must reach this far beyond the way that it leaves, or half that way's width if more."""
    sliver_radius_m: float
    """A dead end that is too narrow to be used adds nothing to its branch's reach."""


_FOR_CARS = Pruning(spur_m=8.0, sliver_radius_m=1.0)


class _Graph:
    """Each node's degree and the sum of its neighbours' numbers, which is all that pruning needs.

    As in an XOR linked list, the sum names a leaf's only neighbour, and the other neighbour of a node
    of degree two when one is known. Unlike lists of neighbours, it can be updated for all leaves at once.
    """

    def __init__(self, node_count: int, links: np.ndarray) -> None:
        self.link_from, self.link_to = links.ravel(), links[:, ::-1].ravel()
        self.degree = np.bincount(self.link_from, minlength=node_count)
        self.neighbour_sum = np.bincount(self.link_from, self.link_to, node_count).astype(int)

    def detach(self, leaves: np.ndarray) -> None:
        parents = self.neighbour_sum[leaves]
        np.subtract.at(self.degree, parents, 1)
        np.subtract.at(self.neighbour_sum, parents, leaves)


class _Peeled(NamedTuple):
    kept: np.ndarray
    """For each node, whether it is left."""
    ends: np.ndarray
    """The nodes at which peeling stopped."""
    longest_twig: np.ndarray
    """For each node, the peeled neighbour that led farthest, or _NO_NODE."""


def street_paths(axis: Axis) -> list[np.ndarray]:
    return pruned_paths(axis, _FOR_CARS)


def pruned_paths(axis: Axis, pruning: Pruning) -> list[np.ndarray]:
    kept = _regrow(axis, _peel(axis, pruning), pruning.sliver_radius_m)
    return traced_paths(len(kept), axis.links[kept[axis.links].all(1)])


def traced_paths(node_count: int, links: np.ndarray) -> list[np.ndarray]:
    """The nodes of each path between junctions and ends. A path round a ring starts where it ends."""
    return list(_trace(_Graph(node_count, links)))


def _peel(axis: Axis, pruning: Pruning) -> _Peeled:
    """A node's reach is the way from it to the farthest kerb, through the nodes peeled from it so far."""
    graph = _Graph(len(axis.xy), axis.links)
    kept = graph.degree > 0
    reach_m = axis.radius_m.copy()
    longest_twig = np.full(len(kept), _NO_NODE)
    leaves = np.flatnonzero(graph.degree == 1)
    while len(leaves):
        radius_m = axis.radius_m[leaves]
        reach_m[leaves] = np.where(radius_m < pruning.sliver_radius_m, radius_m, reach_m[leaves])
        beyond_own_circle_m = reach_m[leaves] - radius_m
        leaves = leaves[beyond_own_circle_m < np.maximum(pruning.spur_m, radius_m)]

        parents = graph.neighbour_sum[leaves]
        through_leaf_m = reach_m[leaves] + np.linalg.norm(axis.xy[leaves] - axis.xy[parents], axis=1)
        np.maximum.at(reach_m, parents, through_leaf_m)
        is_longest = through_leaf_m == reach_m[parents]
        longest_twig[parents[is_longest]] = leaves[is_longest]

        kept[leaves] = False
        graph.detach(leaves)
        leaves = np.unique(parents[kept[parents] & (graph.degree[parents] == 1)])
    return _Peeled(kept, np.flatnonzero(kept & (graph.degree == 1)), longest_twig)


def _regrow(axis: Axis, peeled: _Peeled, sliver_radius_m: float) -> np.ndarray:
    """Whether each node is kept, once the ends have grown back as far as the way is wide enough."""
    kept, ends = peeled.kept.copy(), peeled.ends
    while len(ends):
        twigs = peeled.longest_twig[ends]
        twigs = twigs[twigs != _NO_NODE]
        ends = twigs[~kept[twigs] & (axis.radius_m[twigs] >= sliver_radius_m)]
        kept[ends] = True
    return kept


def _trace(graph: _Graph) -> Iterator[np.ndarray]:
    """Each path once. Its inner nodes are those of degree two."""
    # Views give Python's own numbers as fast as lists do, in a fifth of the memory.
    is_inner, neighbour_sum = (graph.degree == 2).data, graph.neighbour_sum.data
    walked = bytearray(len(is_inner))
    # Links from junctions and ends come first, so that the inner nodes left after them lie on rings.
    order = np.argsort((graph.degree == 2)[graph.link_from], kind="stable")
    for start, node in zip(graph.link_from[order].data, graph.link_to[order].data, strict=True):
        if walked[start] or walked[node]:
            continue
        # A path of one link has no inner node to mark as walked, so it is taken from its lower number.
        if not is_inner[node] and (is_inner[start] or node < start):
            continue
        path = [start, node]
        while is_inner[node] and node != start:
            walked[node] = True
            node = neighbour_sum[node] - path[-2]
            path.append(node)
        walked[start] = is_inner[start]
        yield np.array(path, np.int32)

"""From the medial axis, which has a twig for every corner of the kerb, to the paths that are streets."""

from collections.abc import Iterator

import numpy as np

from aerialscan.analysis.streets.medial import Axis

_SPUR_M = 8.0
"""A branch must reach this far beyond the street that it leaves, or half that street's width if more."""
_SLIVER_RADIUS_M = 1.0
"""A dead end that no car would fit in adds nothing to its branch's reach."""


def street_paths(axis: Axis) -> list[np.ndarray]:
    """The nodes of each path between junctions and ends. A path round a ring starts where it ends."""
    kept = _without_spurs(axis)
    return list(_paths(axis.links[kept[axis.links].all(1)], len(kept)))


def _without_spurs(axis: Axis) -> np.ndarray:
    """Burn all tips back by a spur's length, then let those that are left grow out again."""
    count = len(axis.xy)
    ends, others = axis.links.ravel(), axis.links[:, ::-1].ravel()
    degree = np.bincount(ends, minlength=count)
    # For a tip, the sum of its neighbours' numbers is the number of its only neighbour.
    neighbours = np.bincount(ends, others, count).astype(int)
    reach_m, longest_twig, kept = axis.radius_m.copy(), np.full(count, -1), degree > 0
    tips = np.flatnonzero(degree == 1)
    while len(tips):
        radius_m = axis.radius_m[tips]
        reach_m[tips] = np.where(radius_m < _SLIVER_RADIUS_M, radius_m, reach_m[tips])
        tips = tips[reach_m[tips] - radius_m < np.maximum(_SPUR_M, radius_m)]
        stems = neighbours[tips]
        through_m = reach_m[tips] + np.linalg.norm(axis.xy[tips] - axis.xy[stems], axis=1)
        np.maximum.at(reach_m, stems, through_m)
        longest = through_m == reach_m[stems]
        longest_twig[stems[longest]] = tips[longest]
        kept[tips] = False
        np.subtract.at(degree, stems, 1)
        np.subtract.at(neighbours, stems, tips)
        tips = np.unique(stems[kept[stems] & (degree[stems] == 1)])
    tips = np.flatnonzero(kept & (degree == 1))
    while len(tips):
        tips = longest_twig[tips]
        tips = tips[(tips >= 0) & ~kept[tips] & (axis.radius_m[tips] >= _SLIVER_RADIUS_M)]
        kept[tips] = True
    return kept


def _paths(links: np.ndarray, count: int) -> Iterator[np.ndarray]:
    ends, others = links.ravel(), links[:, ::-1].ravel()
    degree = np.bincount(ends, minlength=count)
    neighbours, on_path = np.bincount(ends, others, count).astype(int).tolist(), (degree == 2).tolist()
    walked = [False] * count
    # Paths from junctions and ends first. What is left after them are rings.
    order = np.argsort(degree[ends] == 2, kind="stable")
    for start, node in zip(ends[order].tolist(), others[order].tolist(), strict=True):
        if walked[start] or walked[node] or (not on_path[node] and (on_path[start] or node < start)):
            continue
        path = [start, node]
        while on_path[node] and node != start:
            walked[node] = True
            node = neighbours[node] - path[-2]
            path.append(node)
        walked[start] = on_path[start]
        yield np.array(path)

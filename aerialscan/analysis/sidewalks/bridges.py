"""Links over the short breaks that trees, shadows and driveways leave in a sidewalk."""

import numpy as np
from scipy.spatial import cKDTree

from aerialscan.analysis.sidewalks.skeleton import Skeleton
from aerialscan.analysis.sidewalks.surroundings import Surroundings
from aerialscan.analysis.streets.outlines import unit

_BREAK_M, _DRIVEWAY_M = 12.0, 20.0
"""The longest break between two ends that face each other: over any open ground, and over paved ground."""
_SHORT_OF_SIDE_M = 4.0
"""A path that stops this short of the side of a sidewalk leads to it."""
_FACING, _ROUND_A_CORNER = np.cos(np.radians([40, 70]))
"""How nearly an end must point at the other. Over paved ground, one may walk round a corner."""
_WIDEST_ENDS_M = 4.0
_ALONG = (0.25, 0.5, 0.75)


def bridges(walks: Skeleton, around: Surroundings) -> np.ndarray:
    """Pairs of nodes. None crosses a street, a building or ground that was not scanned."""
    if not len(walks.dead_ends):
        return np.empty((0, 2), int)
    facing = _between_ends(walks, around)
    sideways = _to_sides(walks, ~np.isin(walks.dead_ends, facing), around)
    return np.unique(np.sort(np.concatenate([facing, sideways]), 1), axis=0)


def _between_ends(walks: Skeleton, around: Surroundings) -> np.ndarray:
    """Ends that face each other, where each is the other's nearest such end."""
    pairs = cKDTree(walks.xy[walks.dead_ends]).query_pairs(
        _DRIVEWAY_M + _WIDEST_ENDS_M, output_type="ndarray"
    )
    links = walks.dead_ends[pairs]
    span = walks.xy[links[:, 1]] - walks.xy[links[:, 0]]
    aim = ((walks.outward[pairs] * unit(span)[:, None]).sum(2) * (1, -1)).min(1)
    links, aim = links[aim >= _ROUND_A_CORNER], aim[aim >= _ROUND_A_CORNER]

    paved = np.mean([around.is_paved(_part_way(walks, links, share)) for share in _ALONG], axis=0) > 0.5
    is_short = _break_m(walks, links) <= np.where(paved, _DRIVEWAY_M, _BREAK_M)
    links = links[is_short & (paved | (aim >= _FACING))]
    links = links[_is_safe(walks, links, around)]
    break_m = _break_m(walks, links)
    shortest_m = np.full(len(walks.xy), np.inf)
    np.minimum.at(shortest_m, links, break_m[:, None])
    return links[(break_m[:, None] == shortest_m[links]).all(1)]


def _to_sides(walks: Skeleton, is_loose: np.ndarray, around: Surroundings) -> np.ndarray:
    """From each loose end to the node that is nearest to a point a few steps ahead of it."""
    ends, outward = walks.dead_ends[is_loose], walks.outward[is_loose]
    ahead = walks.xy[ends] + outward * (walks.radius_m[ends, None] + _SHORT_OF_SIDE_M)
    links = np.stack([ends, cKDTree(walks.xy, balanced_tree=False).query(ahead)[1]], 1)
    aim = (unit(walks.xy[links[:, 1]] - walks.xy[ends]) * outward).sum(1)
    links = links[(aim >= _ROUND_A_CORNER) & (_break_m(walks, links) <= _SHORT_OF_SIDE_M)]
    return links[_is_safe(walks, links, around)]


def _break_m(walks: Skeleton, links: np.ndarray) -> np.ndarray:
    """From the edge of one sidewalk to the edge of the other."""
    span = walks.xy[links[:, 1]] - walks.xy[links[:, 0]]
    return np.linalg.norm(span, axis=1) - walks.radius_m[links].sum(1)


def _part_way(walks: Skeleton, links: np.ndarray, share: float) -> np.ndarray:
    return walks.xy[links[:, 0]] * (1 - share) + walks.xy[links[:, 1]] * share


def _is_safe(walks: Skeleton, links: np.ndarray, around: Surroundings) -> np.ndarray:
    seen = np.all([around.was_scanned(_part_way(walks, links, share)) for share in _ALONG], axis=0)
    return seen & around.is_clear(walks.xy[links[:, 0]], walks.xy[links[:, 1]])

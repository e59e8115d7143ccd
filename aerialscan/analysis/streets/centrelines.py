"""A connected network of centrelines, with one line from each junction to the next."""

from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.analysis.streets.branches import street_paths
from aerialscan.analysis.streets.medial import Axis, medial_axis
from aerialscan.analysis.streets.outlines import Outlines, unit
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.analysis.streets.straighten import straightened
from aerialscan.geo.components import connected_components

_ISLAND_M2 = 25.0
"""A smaller hole, such as a refuge, does not part a street in two."""
_SMOOTH_M = 0.25
_WOBBLE_RADII, _MOST_WOBBLE_M = 0.45, 2.5
"""A row of parked cars that the model leaves out of the street moves its axis by up to this much."""
_HEADING_M = 6.0
_JUNCTION_RADII = 1.2
"""A junction reaches this many radii of its circle along each arm."""
_PULL_TO_MIDDLE = 0.02
"""A small weight on the fork's own position, without which parallel arms would meet nowhere."""


@dataclass(frozen=True)
class Centrelines:
    lines: np.ndarray
    junction_m: np.ndarray
    """How much of each line's start and end lies within a junction."""
    widest_m: np.ndarray
    """The diameter of the largest circle that fits along each line."""
    kerbs: Outlines


def centrelines(streets: np.ndarray, scan_edge: ScanEdge) -> Centrelines:
    """The pruned medial axis, with straight ends.

    The axis swerves near a junction or a dead end. So each path is cut back to its trunk, straightened, and
    continued straight: to the point where it meets the other arms of its junction, or else to the kerb.
    """
    streets = _without_islands(streets)
    axis, kerbs = medial_axis(streets), Outlines(streets)
    paths = street_paths(axis)
    if not paths:
        return Centrelines(np.array([], object), np.empty((0, 2)), np.empty(0), kerbs)
    paths, junction = _with_merged_junctions(axis, paths)
    reliable = axis.between_kerbs & ~scan_edge.is_near(axis.xy, axis.radius_m + 0.1)
    trunks = [_trunk(axis, path, at >= 0, reliable) for path, at in zip(paths, junction, strict=True)]
    nodes = np.array([path[[0, -1]] for path in paths])
    trunks = _straight(axis, trunks)
    tip = np.array([trunk[[0, -1]] for trunk in trunks])
    outward = np.array([[_heading(trunk[::-1]), _heading(trunk)] for trunk in trunks])

    end, joined = tip.copy(), junction >= 0
    end[joined] = _meeting_points(junction[joined], axis.xy[nodes[joined]], tip[joined], outward[joined])
    free = ~joined & (nodes[:, :1] != nodes[:, 1:])
    widest_m = np.array([2 * axis.radius_m[path].max() for path in paths])
    reach_m = np.broadcast_to(3 * widest_m[:, None], free.shape)[free]
    to_kerb_m = kerbs.cast(tip[free], outward[free], reach_m).first(entering=False)
    end[free] += outward[free] * np.nan_to_num(to_kerb_m, posinf=0)[:, None]
    is_ring = ~joined[:, 0] & ~free[:, 0]
    end[is_ring, 1] = end[is_ring, 0]

    lines = [shapely.linestrings(np.vstack([a, trunk, b])) for (a, b), trunk in zip(end, trunks, strict=True)]
    junction_m = np.linalg.norm(end - tip, axis=2) * joined
    return Centrelines(shapely.simplify(lines, _SMOOTH_M), junction_m, widest_m, kerbs)


def _straight(axis: Axis, trunks: list[np.ndarray]) -> list[np.ndarray]:
    nodes, owner = np.concatenate(trunks), np.repeat(np.arange(len(trunks)), [len(trunk) for trunk in trunks])
    radius_m = np.bincount(owner, axis.radius_m[nodes]) / np.bincount(owner)
    wobble_m = (_WOBBLE_RADII * radius_m).clip(None, _MOST_WOBBLE_M)
    return straightened(shapely.linestrings(axis.xy[nodes], indices=owner), wobble_m)


def _without_islands(streets: np.ndarray) -> np.ndarray:
    rings, owner = shapely.get_rings(streets, return_index=True)
    is_shell = np.diff(owner, prepend=-1) > 0
    keep = is_shell | (shapely.area(shapely.polygons(rings)) >= _ISLAND_M2)
    return shapely.polygons(rings[keep], indices=owner[keep]) if len(rings) else streets


def _along_m(xy: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.hypot(*(xy[1:] - xy[:-1]).T).cumsum()])


def _with_merged_junctions(axis: Axis, paths: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The axis forks three ways at most, so a crossroads is two forks whose circles overlap.

    Gives the paths that are left, and the junction at each of their ends, or -1.
    """
    nodes, ends = np.unique([path[[0, -1]] for path in paths], return_inverse=True)
    forks = np.bincount(ends.ravel())[ends] > 2
    length_m = np.array([_along_m(axis.xy[path])[-1] for path in paths])
    inner = forks.all(1) & (length_m < axis.radius_m[nodes[ends]].sum(1))
    junction = np.where(forks, connected_components(len(nodes), *ends[inner].T)[ends], -1)
    return [path for path, drop in zip(paths, inner, strict=True) if not drop], junction[~inner]


def _trunk(axis: Axis, path: np.ndarray, joined: np.ndarray, reliable: np.ndarray) -> np.ndarray:
    """A path without its ends, where the axis swerves towards a side street or into a corner."""
    if path[0] == path[-1] and not joined.any():
        return path
    along_m = _along_m(axis.xy[path])
    cuts = []
    for nodes, from_end_m, at_junction in zip(
        (path, path[::-1]), (along_m, along_m[-1] - along_m[::-1]), joined, strict=True
    ):
        if at_junction:
            cuts.append(np.searchsorted(from_end_m, _JUNCTION_RADII * axis.radius_m[nodes[0]]))
        else:
            cuts.append(_first_reliable(reliable[nodes], from_end_m, axis.radius_m[nodes]))
    first, last = cuts[0], len(path) - cuts[1]
    if last - first < 2:
        first = int(np.clip((first + last) // 2 - 1, 0, len(path) - 2))
        last = first + 2
    return path[first:last]


def _first_reliable(reliable: np.ndarray, from_end_m: np.ndarray, radius_m: np.ndarray) -> int:
    """Where a dead end's axis starts to run between the street's own kerbs."""
    near = from_end_m < 6 * radius_m.max()
    start = int(np.argmax(reliable & near & (radius_m > 0.5 * np.median(radius_m))))
    return int(np.searchsorted(from_end_m, from_end_m[start] + radius_m[start] / 2))


def _heading(xy: np.ndarray) -> np.ndarray:
    """The direction in which a path ends."""
    along_m = _along_m(xy)
    step = xy[-1] - xy[min(np.searchsorted(along_m, along_m[-1] - _HEADING_M), len(xy) - 2)]
    return unit(step)


def _meeting_points(
    junction: np.ndarray, fork: np.ndarray, tip: np.ndarray, outward: np.ndarray
) -> np.ndarray:
    """For each arm, the least-squares intersection of the straight continuations of its junction's arms."""
    count = junction.max(initial=-1) + 1
    across = np.eye(2) - outward[:, :, None] * outward[:, None, :]
    matrix, target, middle = np.zeros((count, 2, 2)), np.zeros((count, 2)), np.zeros((count, 2))
    np.add.at(matrix, junction, across + _PULL_TO_MIDDLE * np.eye(2))
    np.add.at(target, junction, (across @ tip[:, :, None])[:, :, 0] + _PULL_TO_MIDDLE * fork)
    np.add.at(middle, junction, fork / np.bincount(junction)[junction, None])
    best = np.linalg.solve(matrix[junction], target[junction][:, :, None])[:, :, 0]
    # Arms that fork at a narrow angle meet far off, perhaps outside the street.
    limit_m = np.full(count, np.inf)
    np.minimum.at(limit_m, junction, np.linalg.norm(tip - fork, axis=1) / 2)
    offset = best - middle[junction]
    return (
        middle[junction]
        + unit(offset) * np.minimum(np.linalg.norm(offset, axis=1), limit_m[junction])[:, None]
    )

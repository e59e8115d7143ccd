"""Sidewalks, their bridges and the crossings as lines that meet at shared nodes."""

from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.analysis.sidewalks.bridges import bridges
from aerialscan.analysis.sidewalks.crossings import crossing_links
from aerialscan.analysis.sidewalks.skeleton import skeleton
from aerialscan.analysis.sidewalks.surroundings import Surroundings
from aerialscan.analysis.streets.branches import traced_paths
from aerialscan.geo.components import connected_components

_TWIG_M = 5.0
"""A shorter dead end is a bulge in the outline, or what is left beyond a crossing."""
_SCRAP_M = 10.0
"""A shorter piece that is joined to nothing is left out."""
_SMOOTHING_PASSES = 4
_TOLERANCE_M = (0.3, 1.0)
_TOLERANCE_RADII = 0.7
"""Within those limits, straightening moves a line by this share of its least distance from the edge."""


class Network(NamedTuple):
    lines: np.ndarray
    nodes: np.ndarray
    """The numbers, from 0, of each line's first and last node."""
    is_crossing: np.ndarray


class _Graph(NamedTuple):
    xy: np.ndarray
    radius_m: np.ndarray
    links: np.ndarray
    first_crossing_node: int


class _Lines(NamedTuple):
    """Links in the order in which they are walked, and the line that each is part of."""

    links: np.ndarray
    line: np.ndarray
    is_crossing: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.diff(self.line, prepend=-1) > 0

    @property
    def end_nodes(self) -> np.ndarray:
        return np.stack([self.links[self.starts, 0], self.links[np.roll(self.starts, -1), 1]], 1)


def network(sidewalks: np.ndarray, marked: np.ndarray, around: Surroundings) -> Network:
    """From the polygons of sidewalks and of marked crossings."""
    xy, radius_m, links, first_crossing_node = _graph(sidewalks, marked, around)
    lines = _lines(links, len(xy), first_crossing_node)
    links = lines.links[~_is_twig(lines, xy)[lines.line]]
    lines = _lines(links, len(xy), first_crossing_node)
    end_nodes = lines.end_nodes
    xy = _smoothed(xy, lines)
    least_radius_m = np.full(len(end_nodes), np.inf)
    np.minimum.at(least_radius_m, lines.line, radius_m[lines.links].min(1))
    # Each link gives its first node, and the last link of a line its second node too.
    wanted = np.stack([np.ones(len(lines.line), bool), np.roll(lines.starts, -1)], 1)
    shapes = shapely.linestrings(xy[lines.links[wanted]], indices=np.repeat(lines.line, wanted.sum(1)))
    return Network(
        shapely.simplify(shapes, np.clip(_TOLERANCE_RADII * least_radius_m, *_TOLERANCE_M)),
        np.unique(end_nodes, return_inverse=True)[1],
        lines.is_crossing[lines.starts],
    )


def _graph(sidewalks: np.ndarray, marked: np.ndarray, around: Surroundings) -> _Graph:
    walks = skeleton(sidewalks)
    crossings = crossing_links(marked, walks, around)
    links = np.concatenate([walks.links, bridges(walks, around), crossings.links])
    count = max(len(walks.xy) + len(crossings.xy), 1)
    each_once = np.stack(np.divmod(np.unique(np.sort(links, 1) @ (count, 1)), count), 1).astype(np.int32)
    radius_m = np.append(walks.radius_m, np.zeros(len(crossings.xy)))
    return _Graph(np.concatenate([walks.xy, crossings.xy]), radius_m, each_once, len(walks.xy))


def _lines(links: np.ndarray, node_count: int, first_crossing_node: int) -> _Lines:
    """A line ends at a junction, at a dead end, and where a sidewalk turns into a crossing."""
    paths = traced_paths(node_count, links)
    path = np.repeat(np.arange(len(paths), dtype=np.int32), [len(nodes) for nodes in paths])
    nodes = np.concatenate([np.empty(0, np.int32), *paths])
    within = np.diff(path) == 0
    links, path = np.stack([nodes[:-1], nodes[1:]], 1)[within], path[1:][within]
    is_crossing = (links >= first_crossing_node).any(1)
    # One crossing may start on the very node of a sidewalk at which another ends.
    starts = (np.diff(path, prepend=-1) > 0) | (is_crossing & (links[:, 0] < first_crossing_node))
    starts[1:] |= is_crossing[:-1] & ~is_crossing[1:]
    return _Lines(links, np.cumsum(starts, dtype=np.int32) - 1, is_crossing)


def _is_twig(lines: _Lines, xy: np.ndarray) -> np.ndarray:
    """For each line. A twig has a dead end, and leaves a junction from which a longer way goes on."""
    ends = lines.end_nodes
    length_m = np.bincount(lines.line, _lengths_m(lines.links, xy))
    arms = np.bincount(ends.ravel())[ends]
    piece = connected_components(len(xy), *ends.T)[ends[:, 0]]
    is_scrap = np.bincount(piece, length_m)[piece] < _SCRAP_M
    is_twig = (arms.min(1) == 1) & (arms.max(1) > 2) & (length_m < _TWIG_M)
    return (is_scrap | is_twig) & ~lines.is_crossing[lines.starts]


def _smoothed(xy: np.ndarray, lines: _Lines) -> np.ndarray:
    """Laplacian smoothing of the nodes within sidewalks. A long link, such as a bridge, pulls less."""
    links = lines.links[~lines.is_crossing]
    is_fixed = np.isin(np.arange(len(xy)), lines.end_nodes)
    pull = 0.25 / _lengths_m(links, xy).clip(1)
    xy = xy.copy()
    for values in list(xy.T) * _SMOOTHING_PASSES:
        step = (values[links[:, 1]] - values[links[:, 0]]) * pull
        moves = np.bincount(links[:, 0], step, len(xy)) - np.bincount(links[:, 1], step, len(xy))
        values += np.where(is_fixed, 0, moves)
    return xy


def _lengths_m(links: np.ndarray, xy: np.ndarray) -> np.ndarray:
    return np.hypot(*(values[links[:, 1]] - values[links[:, 0]] for values in xy.T))

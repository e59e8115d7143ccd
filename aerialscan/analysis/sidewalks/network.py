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
    walks = skeleton(sidewalks)
    crossings = crossing_links(marked, walks, around)
    xy = np.concatenate([walks.xy, crossings.xy])
    links = np.concatenate([walks.links, bridges(walks, around), crossings.links])
    links = np.stack(np.divmod(np.unique(np.sort(links, 1) @ (len(xy), 1)), max(len(xy), 1)), 1)

    lines = _lines(links, len(xy), len(walks.xy))
    lines = _lines(lines.links[~_is_twig(lines, xy)[lines.line]], len(xy), len(walks.xy))
    end_nodes = lines.end_nodes
    xy = _smoothed(xy, lines)
    radius_m = np.append(walks.radius_m, np.zeros(len(crossings.xy)))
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


def _lines(links: np.ndarray, node_count: int, first_crossing_node: int) -> _Lines:
    """A line ends at a junction, at a dead end, and where a sidewalk turns into a crossing."""
    paths = traced_paths(node_count, links)
    path = np.repeat(np.arange(len(paths)), [len(nodes) for nodes in paths])
    nodes = np.concatenate([np.empty(0, int), *paths])
    within = np.diff(path) == 0
    links, path = np.stack([nodes[:-1], nodes[1:]], 1)[within], path[1:][within]
    is_crossing = (links >= first_crossing_node).any(1)
    # One crossing may start on the very node of a sidewalk at which another ends.
    starts = (np.diff(path, prepend=-1) > 0) | (is_crossing & (links[:, 0] < first_crossing_node))
    starts[1:] |= is_crossing[:-1] & ~is_crossing[1:]
    return _Lines(links, np.cumsum(starts) - 1, is_crossing)


def _is_twig(lines: _Lines, xy: np.ndarray) -> np.ndarray:
    """For each line. A twig has a dead end, and leaves a junction from which a longer way goes on."""
    ends = lines.end_nodes
    length_m = np.bincount(lines.line, np.linalg.norm(np.diff(xy[lines.links], axis=1)[:, 0], axis=1))
    arms = np.bincount(ends.ravel())[ends]
    piece = connected_components(len(xy), *ends.T)[ends[:, 0]]
    is_scrap = np.bincount(piece, length_m)[piece] < _SCRAP_M
    is_twig = (arms.min(1) == 1) & (arms.max(1) > 2) & (length_m < _TWIG_M)
    return (is_scrap | is_twig) & ~lines.is_crossing[lines.starts]


def _smoothed(xy: np.ndarray, lines: _Lines) -> np.ndarray:
    """Laplacian smoothing of the nodes within sidewalks. A long link, such as a bridge, pulls less."""
    links = lines.links[~lines.is_crossing]
    node, neighbour = links.ravel(), links[:, ::-1].ravel()
    pull = 0.25 / np.linalg.norm(xy[node] - xy[neighbour], axis=1).clip(1)
    pull[np.isin(node, lines.end_nodes)] = 0
    for _ in range(_SMOOTHING_PASSES):
        step = (xy[neighbour] - xy[node]) * pull[:, None]
        xy = xy + np.stack([np.bincount(node, values, len(xy)) for values in step.T], 1)
    return xy

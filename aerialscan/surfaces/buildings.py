r"""Straight walls and square corners for roof outlines, where the roof has them.

This is outline regularisation. Douglas-Peucker cuts a traced ring into edges, the edges vote on the
building's main direction, those near it or square to it are snapped, and neighbouring walls are intersected:

    traced         edges          walls          corners
     .-~~-.         ____           ____          ______
    (      |       /    \         |    |        |      |
     `-~--'        \____/          ____         |______|
"""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.surfaces.lines import enclosed

_TOLERANCE_M = 0.5
_ROUNDED_CORNER_M = 3.0
"""The network rounds corners. A slanted edge up to this long is taken for such a rounding."""
_SMALLEST_STEP_M = 0.8
_SNAP = math.radians(14)
_MOST_SHIFT_M = 1.0
_FARTHEST_CORNER_M = 2.5
_MOST_AREA_CHANGE = 0.2


class _Edge(NamedTuple):
    """A nearly straight stretch of a traced ring. Points are complex numbers, in metres."""

    start: complex
    end: complex
    middle: complex
    """The centroid of the traced line."""
    heading: complex


@dataclass
class _Wall:
    """Points are complex numbers, in metres, turned so that the building's main walls follow the axes."""

    middle: complex
    direction: complex
    length: float
    end: complex


def squared(rings: np.ndarray, unit_m: float) -> np.ndarray:
    """Closed lines, each with straight walls, or merely simplified where no such outline fits it."""
    if not len(rings):
        return rings
    outlines = [_outline(edges) for edges in _edges(rings, unit_m)]
    result = shapely.simplify(rings, 0.6 * _TOLERANCE_M / unit_m, preserve_topology=False)
    fitted = np.flatnonzero([len(outline) >= 3 for outline in outlines])
    if len(fitted):
        corners = np.concatenate([outlines[i] + outlines[i][:1] for i in fitted]) / unit_m
        index = np.repeat(np.arange(len(fitted)), [len(outlines[i]) + 1 for i in fitted])
        lines = shapely.linestrings(corners.real, corners.imag, indices=index)
        ratio = shapely.area(enclosed(lines)) / shapely.area(enclosed(rings[fitted]))
        good = shapely.is_simple(lines) & (np.abs(ratio - 1) < _MOST_AREA_CHANGE)
        result[fitted[good]] = lines[good]
    return result


def _edges(rings: np.ndarray, unit_m: float) -> list[list[_Edge]]:
    """Each ring's edges, between the points that Douglas-Peucker keeps."""
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    points = (xy[:, 0] + 1j * xy[:, 1]) * unit_m
    # The height carries each point's number through the simplification.
    numbered = shapely.linestrings(*xy.T, np.arange(len(points)), indices=ring)
    plain = shapely.simplify(numbered, _TOLERANCE_M / unit_m, preserve_topology=False)
    kept_xyz, owner = shapely.get_coordinates(plain, include_z=True, return_index=True)
    kept, in_one_ring = kept_xyz[:, 2].astype(int), owner[1:] == owner[:-1]
    first, last = kept[:-1][in_one_ring], kept[1:][in_one_ring]

    step = np.abs(np.diff(points))
    moment = np.concatenate([[0], np.cumsum(step * (points[1:] + points[:-1]) / 2)])
    along = np.concatenate([[0], np.cumsum(step)])
    middle = (moment[last] - moment[first]) / (along[last] - along[first])
    # The middle of an edge gives its direction better than its ends, which lie in the rounded corners.
    trim = (last - first) // 5
    heading = points[last - trim] - points[first + trim]

    edges = list(map(_Edge, points[first].tolist(), points[last].tolist(), middle.tolist(), heading.tolist()))
    cuts = np.searchsorted(owner[1:][in_one_ring], np.arange(len(rings) + 1)).tolist()
    return [edges[begin:end] for begin, end in zip(cuts, cuts[1:], strict=False)]


def _outline(edges: list[_Edge]) -> list[complex]:
    """The corners of the walls that fit a ring's edges."""
    if len(edges) < 3:
        return []
    turn = _main_direction([edge.heading for edge in edges])
    walls: list[_Wall] = []
    for start, end, middle, heading in edges:
        heading, length = heading / turn, abs(end - start)
        axis = 1j ** round(cmath.phase(heading) / (math.pi / 2))
        off = abs(cmath.phase(heading / axis))
        short = length < _ROUNDED_CORNER_M
        if (
            off < (2 * _SNAP if length < 2 * _ROUNDED_CORNER_M else _SNAP)
            and length * math.sin(off) < 2 * _MOST_SHIFT_M
        ):
            _extend(walls, _Wall(middle / turn, axis, length, end / turn))
        elif not short and heading:
            _extend(walls, _Wall(middle / turn, heading / abs(heading), length, end / turn))
        elif walls:
            walls[-1].end = middle / turn
    if len(walls) > 2:
        last = [walls.pop()]
        _extend(last, walls[0])
        walls[:1] = last
    return [
        corner * turn for a, b in zip(walls, walls[1:] + walls[:1], strict=True) for corner in _corners(a, b)
    ]


def _main_direction(headings: list[complex]) -> complex:
    """The direction, up to quarter turns, that most of the wall length shares."""
    votes = [(4 * cmath.phase(heading), abs(heading) ** 2) for heading in headings]
    angle = cmath.phase(sum(cmath.rect(weight, angle) for angle, weight in votes))
    # Once more without the slanted walls, which would pull the others askew.
    agreeing = sum(cmath.rect(weight, a) for a, weight in votes if math.cos(a - angle) > math.cos(4 * _SNAP))
    return cmath.rect(1, (cmath.phase(agreeing) if agreeing else angle) / 4)


def _extend(walls: list[_Wall], wall: _Wall) -> None:
    """Add a wall, or lengthen the last one if this goes on in its line."""
    last = walls[-1] if walls else None
    if (
        last
        and last.direction == wall.direction
        and abs(((wall.middle - last.middle) / wall.direction).imag) < _SMALLEST_STEP_M
    ):
        length = last.length + wall.length
        middle = (last.middle * last.length + wall.middle * wall.length) / length
        walls[-1] = _Wall(middle, wall.direction, length, wall.end)
    else:
        walls.append(wall)


def _corners(a: _Wall, b: _Wall) -> list[complex]:
    """Where two walls meet, or the two ends of a step between walls that do not."""
    sine = (b.direction / a.direction).imag
    if abs(sine) > 1e-6:
        corner = b.middle - b.direction * ((b.middle - a.middle) / a.direction).imag / sine
        if abs(corner - a.end) < _FARTHEST_CORNER_M:
            return [corner]
    return [wall.middle + wall.direction * ((a.end - wall.middle) / wall.direction).real for wall in (a, b)]

"""From borders to a coverage: polygons that share their edges exactly, with no specks.

This is a map overlay. All borders are noded into one planar graph, each of its faces gets a class, and the
borders between faces of one class are dissolved. No polygon is ever cut out of another, so none can overlap.

    borders                faces                  dissolved
    -----+--------         -----+--------         -----+--------
      +--|---+               +--+---+               +--+---+
    a |  |   | b           a |R | R | b           a |  R   | b
      +--|---+               +--+---+               +--+---+
    -----+--------         -----+--------         -----+--------
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.results.classes import BACKGROUND, NO_IMAGERY
from aerialscan.surfaces.contours import Arcs
from aerialscan.surfaces.lines import enclosed, merged
from aerialscan.surfaces.specks import FaceGraph, without_specks

_FACES_A_CHUNK = 2000
"""Taking the faces' coordinates all at once would double the memory."""
_SLIVER_AREA = 1e-3
"""Rounding can cut faces this small, which go whatever the smallest area is."""


class Coverage(NamedTuple):
    """Polygons that do not overlap. The background has none."""

    shapes: np.ndarray
    classes: np.ndarray

    def where(self, wanted: np.ndarray) -> "Coverage":
        return Coverage(self.shapes[wanted], self.classes[wanted])


def overlay(
    ground: Arcs,
    roofs: dict[int, np.ndarray],
    scanned: shapely.Geometry,
    min_area: float,
    reclassified: Callable[[FaceGraph], np.ndarray],
) -> Coverage:
    """Lay `roofs` over the ground, and cut both to what was scanned.

    `roofs` has the closed lines around each class that stands on the ground. A later class lies on top.
    `reclassified` gives the faces their final classes, once the specks are gone.
    """
    walls = np.concatenate([np.array([], object), *roofs.values()])
    outline = shapely.get_rings(shapely.get_parts(scanned))
    lines = _noded(np.concatenate([_not_beneath(ground.lines, walls), walls, outline]))
    faces = _faces(lines)
    marks = shapely.point_on_surface(faces)
    # One more face stands for all that is outside.
    graph = FaceGraph(
        classes=np.append(_classes_at(marks, ground, roofs, outline), NO_IMAGERY),
        areas=np.append(shapely.area(faces), np.inf),
        sides=_faces_beside(lines, faces),
        lengths=shapely.length(lines),
    )
    del faces  # they take as much memory as the polygons to come
    classes = reclassified(graph._replace(classes=without_specks(graph, max(min_area, _SLIVER_AREA))))
    classes[classes == NO_IMAGERY] = BACKGROUND
    polygons = _dissolved(lines[classes[graph.sides[:, 0]] != classes[graph.sides[:, 1]]])
    marked = np.flatnonzero((classes != BACKGROUND) & (graph.areas > _SLIVER_AREA))
    return _classified(polygons, marks[marked], classes[marked], graph.areas[marked])


def _not_beneath(lines: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Without the lines that a roof hides wholly, which would only cost time."""
    tree = shapely.STRtree(lines)
    beneath = _within_odd_count(tree, walls, "contains_properly")
    beneath[tree.query(walls, "intersects")[1]] = False
    return lines[~beneath]


def _within_odd_count(tree: shapely.STRtree, rings: np.ndarray, predicate: str = "contains") -> np.ndarray:
    """The even-odd rule, for each geometry of a tree: what lies within a second ring is in a hole."""
    within = tree.query(enclosed(rings[shapely.get_num_points(rings) > 3]), predicate)[1]
    return np.bincount(within, minlength=len(tree.geometries)) % 2 == 1


def _noded(lines: np.ndarray) -> np.ndarray:
    """The lines, split wherever they cross."""
    together = shapely.multilinestrings(lines)
    try:
        return shapely.get_parts(shapely.node(together))
    except shapely.errors.GEOSException:  # lines that all but coincide, which the slower union snaps together
        return shapely.get_parts(shapely.union_all(together))


def _faces(lines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.polygonize(lines))


def _classes_at(
    points: np.ndarray, ground: Arcs, roofs: dict[int, np.ndarray], outline: np.ndarray
) -> np.ndarray:
    tree, classes = shapely.STRtree(points), np.full(len(points), BACKGROUND)
    for value in np.setdiff1d(ground.sides, [BACKGROUND]):
        classes[_within_odd_count(tree, ground.rings_around(value))] = value
    for value, rings in roofs.items():
        classes[_within_odd_count(tree, rings)] = value
    classes[~_within_odd_count(tree, outline)] = NO_IMAGERY
    return classes


def _faces_beside(lines: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(line, 2): the face on each hand, or len(faces) for the outside.

    A line's first segment is also a segment in the rings of both its faces. The sum of its two ends is a
    key that finds it there, whichever way the ring runs.
    """
    starts, seconds = (shapely.get_coordinates(shapely.get_point(lines, index)) for index in (0, 1))
    keys = _segment_keys(starts, seconds)
    by_key = np.argsort(keys)
    keys = keys[by_key]
    lower, higher = np.full(len(lines), len(faces)), np.full(len(lines), -1)
    for first in range(0, len(faces), _FACES_A_CHUNK):
        rings, face_of_ring = shapely.get_rings(faces[first : first + _FACES_A_CHUNK], return_index=True)
        xy, ring = shapely.get_coordinates(rings, return_index=True)
        ring_keys = _segment_keys(xy[:-1], xy[1:])
        at = np.searchsorted(keys, ring_keys).clip(max=len(lines) - 1)
        found = (keys[at] == ring_keys) & (ring[:-1] == ring[1:])
        line, face = by_key[at[found]], first + face_of_ring[ring[1:][found]]
        np.minimum.at(lower, line, face)
        np.maximum.at(higher, line, face)
    return np.column_stack([lower, np.where(higher > lower, higher, len(faces))])


def _segment_keys(start_xy: np.ndarray, end_xy: np.ndarray) -> np.ndarray:
    return (start_xy + end_xy).view(complex)[:, 0]


def _dissolved(borders: np.ndarray) -> np.ndarray:
    # Simplifying by next to nothing drops the points where a dissolved border had met a straight one.
    return _faces(shapely.simplify(merged(borders), 1e-7, preserve_topology=False))


def _classified(polygons: np.ndarray, marks: np.ndarray, classes: np.ndarray, areas: np.ndarray) -> Coverage:
    """The polygons that hold a face's mark, each with the class of the largest such face.

    The mark of a thin face may fall on the wrong side of a simplified border, so not just any will do.
    """
    polygon, face = shapely.STRtree(marks).query(polygons, "contains")
    shapely.destroy_prepared(polygons)
    largest_first = np.argsort(-areas[face], kind="stable")
    kept, first = np.unique(polygon[largest_first], return_index=True)
    return Coverage(polygons[kept], classes[face[largest_first][first]])

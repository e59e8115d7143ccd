"""From borders to a coverage: polygons that share their edges exactly, with no specks."""

import heapq
from collections import Counter, defaultdict

import numpy as np
import shapely

from aerialscan.results.classes import BACKGROUND, BUILDING, NO_IMAGERY
from aerialscan.surfaces.buildings import enclosed
from aerialscan.surfaces.contours import merged

_CHUNK = 2000
_SLIVER = 1e-3
"""Rounding can cut faces this small, which go whatever the smallest area is."""


def coverage(
    ground: np.ndarray, rings: dict[int, np.ndarray], min_area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons and their classes, without background.

    `rings` are closed lines around each class. A later class lies over an earlier one, and NO_IMAGERY is
    what its rings leave outside. `ground` has the borders of the classes before BUILDING, each once.
    """
    lines = np.concatenate([_not_beneath(ground, rings[BUILDING]), rings[BUILDING], rings[NO_IMAGERY]])
    lines = _noded(shapely.multilinestrings(lines))
    faces = _faces(lines)
    classes = _classes(shapely.point_on_surface(faces), rings)
    sides = _sides(lines, faces)
    # The last entry stands for all that is outside.
    classes, areas = np.append(classes, NO_IMAGERY), np.append(shapely.area(faces), np.inf)
    classes = _absorb_specks(classes, areas, sides, shapely.length(lines), max(min_area, _SLIVER))
    classes[classes == NO_IMAGERY] = BACKGROUND
    marks = shapely.point_on_surface(faces[classes[:-1] != BACKGROUND])
    del faces

    # Simplifying by next to nothing drops the points where a dissolved border had met a straight one.
    lines = merged(lines[classes[sides[:, 0]] != classes[sides[:, 1]]])
    polygons = _faces(shapely.simplify(lines, 1e-7, preserve_topology=False))
    polygon, mark = shapely.STRtree(marks).query(polygons, "contains")
    shapely.destroy_prepared(polygons)
    # The largest face speaks for its polygon, as the mark of a sliver may fall on either side.
    marked = classes != BACKGROUND
    order = np.argsort(-areas[marked][mark], kind="stable")
    polygon, first = np.unique(polygon[order], return_index=True)
    mark = mark[order][first]
    real = areas[marked][mark] > _SLIVER
    return polygons[polygon[real]], classes[marked][mark[real]]


def _not_beneath(lines: np.ndarray, roofs: np.ndarray) -> np.ndarray:
    """Without the lines that a roof hides wholly."""
    tree = shapely.STRtree(lines)
    hidden = tree.query(enclosed(roofs), "contains_properly")[1]
    crossing = tree.query(roofs, "intersects")[1]
    # Within a second ring lies a courtyard.
    beneath = np.bincount(hidden, minlength=len(lines)) % 2 == 1
    beneath[crossing] = False
    return lines[~beneath]


def _noded(lines: shapely.MultiLineString) -> np.ndarray:
    try:
        return shapely.get_parts(shapely.node(lines))
    except shapely.errors.GEOSException:  # lines that all but coincide, which the slower union snaps together
        return shapely.get_parts(shapely.union_all(lines))


def _faces(lines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.polygonize(lines))


def _classes(points: np.ndarray, rings: dict[int, np.ndarray]) -> np.ndarray:
    tree, classes = shapely.STRtree(points), np.full(len(points), BACKGROUND)
    for value, lines in rings.items():
        within = tree.query(enclosed(lines[shapely.get_num_points(lines) > 3]), "contains")[1]
        inside = np.bincount(within, minlength=len(points)) % 2 == 1
        classes[~inside if value == NO_IMAGERY else inside] = value
    return classes


def _sides(lines: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(line, 2): the face on each hand, or len(faces) for none. Faces are found by a line's first segment."""
    wanted = shapely.get_coordinates(shapely.get_point(lines, 0))
    wanted = (wanted + shapely.get_coordinates(shapely.get_point(lines, 1))).view(complex)[:, 0]
    order = np.argsort(wanted)
    wanted = wanted[order]
    sides = np.tile([len(faces), -1], (len(lines), 1))
    for first in range(0, len(faces), _CHUNK):
        rings, face = shapely.get_rings(faces[first : first + _CHUNK], return_index=True)
        xy, ring = shapely.get_coordinates(rings, return_index=True)
        middles = (xy[1:] + xy[:-1]).view(complex)[:, 0]
        at = np.searchsorted(wanted, middles).clip(max=len(lines) - 1)
        found = (wanted[at] == middles) & (ring[1:] == ring[:-1])
        line, owner = order[at[found]], first + face[ring[1:][found]]
        np.minimum.at(sides[:, 0], line, owner)
        np.maximum.at(sides[:, 1], line, owner)
    sides[sides[:, 1] <= sides[:, 0], 1] = len(faces)
    return sides


def _absorb_specks(
    classes: np.ndarray, areas: np.ndarray, sides: np.ndarray, lengths: np.ndarray, min_area: float
) -> np.ndarray:
    """Smallest first, a region below the limit takes the class that it shares most border with."""
    region, (a, b) = np.arange(len(classes)), sides[classes[sides[:, 0]] == classes[sides[:, 1]]].T
    while (region[a] != region[b]).any():
        np.minimum.at(region, np.maximum(region[a], region[b]), np.minimum(region[a], region[b]))
        while (region != region[region]).any():
            region = region[region]
    area = np.bincount(region, areas, len(region))
    small = (area < min_area) & (classes != NO_IMAGERY) & (region == np.arange(len(region)))
    borders: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for own, other in (region[sides].T, region[sides].T[::-1]):
        for one, two, length in zip(
            *(part[small[own]].tolist() for part in (own, other, lengths)), strict=True
        ):
            borders[one].append((two, length))

    def root(index: int) -> int:
        while region[index] != index:
            index = region[index]
        return index

    queue = sorted((area[index], index) for index in np.flatnonzero(small).tolist())
    while queue:
        size, speck = heapq.heappop(queue)
        if region[speck] != speck or size != area[speck]:
            continue
        shared: Counter = Counter()
        neighbours = [(root(other), length) for other, length in borders[speck] if root(other) != speck]
        for other, length in neighbours:
            shared[classes[other]] += length * (classes[other] != NO_IMAGERY)
        if not +shared:
            classes[speck] = BACKGROUND
            continue
        winner = shared.most_common(1)[0][0]
        host, *joined = sorted(
            {other for other, _ in neighbours if classes[other] == winner}, key=lambda i: -area[i]
        )
        for member in (speck, *joined):
            region[member], area[host] = host, area[host] + area[member]
            borders[host] += borders.pop(member, [])
        if area[host] < min_area:
            heapq.heappush(queue, (area[host], host))
    while (region != region[region]).any():
        region = region[region]
    return classes[region]

"""From borders to a coverage: polygons that share their edges exactly, with no specks."""

import heapq
from collections import Counter, defaultdict

import numpy as np
import shapely

from aerialscan.surfaces.buildings import enclosed
from aerialscan.surfaces.classes import BACKGROUND, NO_IMAGERY
from aerialscan.surfaces.contours import merged

_SLIVER = 1e-3
"""Rounding can cut faces this small, which go whatever the smallest area is."""


def coverage(
    lines: np.ndarray, rings: dict[int, np.ndarray], min_area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons and their classes, without background.

    `lines` are all the borders, which may cross. `rings` are the same borders as closed lines around
    each class; a later class lies over an earlier one, and NO_IMAGERY is what its rings leave outside.
    """
    lines = shapely.get_parts(shapely.node(shapely.multilinestrings(lines)))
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
    rings, face = shapely.get_rings(faces, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    del rings
    points = xy.view(complex)[:, 0]
    middles = np.where(ring[1:] == ring[:-1], points[1:] + points[:-1], np.inf)
    order = np.argsort(middles)
    middles, owner = np.append(middles[order], [np.inf] * 2), np.append(face[ring[order]], [0, 0])
    start, then = (shapely.get_coordinates(shapely.get_point(lines, k)).view(complex) for k in (0, 1))
    wanted = start + then
    at = np.searchsorted(middles, wanted) + (0, 1)
    return np.where(middles[at] == wanted, owner[at], len(faces))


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

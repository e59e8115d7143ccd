"""Overlays whose cost follows the size of the input, even where one polygon spans a city."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import shapely

from aerialscan.analysis.batches import batches
from aerialscan.geo.components import connected_components

_PIECE_POINTS = 200
_HAIRLINE_M = 0.001
_OFF_CENTRE = 0.4871
"""A cut through the very middle of a drawn shape would often run through its corners."""
_NUDGE_M = (1.3e-4, 0.7e-4)
"""Moves a point off a border that two places share, into one of them."""
WHOLLY_SCANNED = 0.95
"""The share of a place that must have been scanned for its count to stand."""


def polygon_parts(shapes: np.ndarray) -> np.ndarray:
    parts = np.asarray(shapes, object)
    nested = shapely.get_type_id(parts) > shapely.GeometryType.POLYGON
    if nested.any():
        parts = np.concatenate([parts[~nested], polygon_parts(shapely.get_parts(parts[nested]))])
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]


def polygons_only(shapes: np.ndarray) -> np.ndarray:
    """Each shape without the stray points and lines that an edit or an overlay can leave in it."""
    shapes = shapes.copy()
    polygonal = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
    for index in np.flatnonzero(~np.isin(shapely.get_type_id(shapes), polygonal)):
        shapes[index] = shapely.MultiPolygon(list(polygon_parts(shapes[index : index + 1])))
    return shapes


def repaired(shapes: np.ndarray) -> np.ndarray:
    shapes = np.array(shapes, object)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes


def dissolved(shapes: np.ndarray) -> np.ndarray:
    """Polygons that neither touch nor overlap. Only those that do pay for a union."""
    parts = polygon_parts(shapes)
    if len(parts) < 2:
        return parts
    parts = parts[np.argsort(-shapely.get_num_coordinates(parts), kind="stable")]
    reach = shapely.box(*(shapely.bounds(parts) + np.array([-1, -1, 1, 1]) * _HAIRLINE_M).T)
    large, small = shapely.STRtree(parts).query(reach)
    large, small = large[large < small], small[large < small]
    # With the larger one prepared, a test costs only as much as the smaller one.
    shapely.prepare(parts[large])
    near = shapely.dwithin(parts[large], parts[small], _HAIRLINE_M)
    shapely.destroy_prepared(parts)
    group = connected_components(len(parts), large[near], small[near])
    alone = np.bincount(group)[group] == 1
    order = np.flatnonzero(~alone)[np.argsort(group[~alone], kind="stable")]
    sets = np.split(parts[order], np.flatnonzero(np.diff(group[order])) + 1)
    return np.concatenate(
        [parts[alone], polygon_parts(np.array([_union(s) for s in sets if len(s)], object))]
    )


def _union(largest_first: np.ndarray) -> shapely.Geometry:
    """The small ones grow by a hair, as an edge snapped to another seldom lies exactly on it."""
    grown = shapely.buffer(largest_first[1:], _HAIRLINE_M, join_style="mitre")
    return shapely.union(repaired(largest_first[:1])[0], shapely.union_all(grown))


def pieces(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shapes cut, as by a k-d tree, into pieces of few points, and the shape that each came from."""
    large = shapely.get_num_coordinates(shapes) > _PIECE_POINTS
    found, owner = list(shapes[~large]), np.flatnonzero(~large).tolist()
    for index in np.flatnonzero(large).tolist():
        cut = _halved(shapes[index])
        found += cut
        owner += [index] * len(cut)
    return repaired(np.array(found, object)), np.array(owner, int)


def _halved(shape: shapely.Geometry) -> list[shapely.Geometry]:
    left, bottom, right, top = shape.bounds
    if shapely.get_num_coordinates(shape) <= _PIECE_POINTS or max(right - left, top - bottom) < 1:
        return [] if shape.is_empty else [shape]
    first, second = ([left - 1, bottom - 1, right + 1, top + 1] for _ in range(2))
    if right - left > top - bottom:
        first[2] = second[0] = left + (right - left) * _OFF_CENTRE
    else:
        first[3] = second[1] = bottom + (top - bottom) * _OFF_CENTRE
    return [piece for box in (first, second) for piece in _halved(_clipped(shape, box))]


def _clipped(shape: shapely.Geometry, box: list[float]) -> shapely.Geometry:
    try:
        return shapely.clip_by_rect(shape, *box)
    except shapely.GEOSException:  # the quick way gives up on slivers
        whole = repaired(np.array([shape]))
        return shapely.multipolygons(polygon_parts(shapely.intersection(whole, shapely.box(*box))))


def query_points(
    tree: shapely.STRtree, xy: np.ndarray, predicate: str, distance_m: float | None = None
) -> np.ndarray:
    """As `tree.query`, without a geometry for every point at once."""
    return np.hstack(
        [
            tree.query(shapely.points(xy[some]), predicate, distance_m) + [[some.start], [0]]
            for some in batches(len(xy))
        ]
    )


class Places:
    """Polygons in metres to count and sum within: lots, zones or scanned ground."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes = shapes

    @staticmethod
    def union(several: Iterable["Places"]) -> "Places":
        """All their ground, once."""
        return Places(dissolved(np.concatenate([np.array([], object), *(each.shapes for each in several)])))

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray]:
        return pieces(self.shapes)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self._pieces[0])

    def holding(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a point and a place that it lies in. One on a shared border lies in just one of them."""
        point, piece = query_points(self._tree, xy + _NUDGE_M, "within")
        return point, self._pieces[1][piece]

    def smallest_holding(self, xy: np.ndarray) -> np.ndarray:
        """For each point, the smallest place that it lies in, or the first of equal ones, or -1."""
        point, place = self.holding(xy)
        order = np.lexsort((place, shapely.area(self.shapes)[place].round(2)))
        inside, first = np.unique(point[order], return_index=True)
        smallest = np.full(len(xy), -1)
        smallest[inside] = place[order][first]
        return smallest

    def holds(self, xy: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(len(xy)), self.holding(xy)[0])

    def count(self, xy: np.ndarray) -> np.ndarray:
        return np.bincount(self.holding(xy)[1], minlength=len(self))

    def is_near(self, xy: np.ndarray, distance_m: float) -> np.ndarray:
        return np.isin(np.arange(len(xy)), query_points(self._tree, xy, "dwithin", distance_m)[0])

    def area_of(self, other: "Places") -> np.ndarray:
        """For each place, the area that the other's shapes take in it."""
        place, _, shared = self.overlaps(other)
        return np.bincount(place, shapely.area(shared), len(self)).astype(float)

    def overlaps(self, other: "Places") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Index here, index there and common ground, piece by piece."""
        (ours, owner), (theirs, their_owner) = self._pieces, other._pieces
        here, there = other._tree.query(ours, "intersects")
        one, two = ours[here], theirs[there]
        ours_larger = shapely.area(one) > shapely.area(two)
        outer, shared = np.where(ours_larger, one, two), np.where(ours_larger, two, one)
        shapely.prepare(outer)
        crossing = ~shapely.contains_properly(outer, shared)
        shapely.destroy_prepared(outer)
        shared[crossing] = shapely.intersection(outer[crossing], shared[crossing])
        return owner[here], their_owner[there], shared

    def overlap_share(self) -> float:
        """The area that pairs of places have in common, as a share of the area of all."""
        one, other, shared = self.overlaps(self)
        return shapely.area(shared[one < other]).sum() / max(shapely.area(self.shapes).sum(), 1e-9)

    def share_in(self, other: "Places") -> np.ndarray:
        """For each place, the share of it that lies in the other's shapes."""
        return (self.area_of(other) / np.maximum(shapely.area(self.shapes), 1e-9)).clip(0, 1)

"""The medial axis of the streets: the centres of the circles that touch their kerbs on both sides.

These are the circumcentres of a Delaunay triangulation of points along the kerbs. A triangle depends
only on the points within its circle, so tiles with a margin give the very triangles of the whole.

Why our own: GEOS has no medial axis, and its Voronoi diagram comes as geometries, each of which would
have to be tested against a polygon that may span a city. Thinning a raster needs the pixels, which an
edited result no longer has, and gives lines in steps of 45°. Arrays of triangles take time in proportion
to the length of kerb, and give the radius at every node, from which pruning and junctions are worked out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay, cKDTree

from aerialscan.analysis.batches import batches, joined
from aerialscan.analysis.streets.outlines import Stations, cross, left_of, rings_of, unit

_STEP_M = 1.5
_TILE_M = 700.0
_LARGEST_RADIUS_M = 50.0
_JITTER_M = 0.005
"""Parallel kerbs put four points on one circle, which two tiles might split differently."""
_SCRAMBLE = np.array([[1277.3, 3119.1], [2693.7, 1831.9]])
"""Makes the jitter a hash of a point's place, so that it does not depend on what else is measured."""
_OPPOSITE = 0.95
"""Kerbs face each other where the points that a circle touches are this share of its diameter apart."""


@dataclass(frozen=True)
class Axis:
    xy: np.ndarray
    radius_m: np.ndarray
    between_kerbs: np.ndarray
    """False where the axis heads into a corner."""
    links: np.ndarray
    """Pairs of nodes."""


def medial_axis(polygons: np.ndarray) -> Axis:
    kerb = Stations.along(rings_of(polygons), _STEP_M)
    kerb.xy[:] += _JITTER_M * np.sin(kerb.xy @ _SCRAMBLE)
    triangles = np.concatenate([np.empty((0, 3), np.int32), *_inner_triangles(kerb.xy, kerb.ahead)])
    xy, radius_m, between_kerbs = joined(_nodes(kerb.xy[triangles[some]]) for some in batches(len(triangles)))
    return Axis(xy, radius_m, between_kerbs, _links(triangles, kerb.line))


def _nodes(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centre, radius_m = _circles(corners)
    span_m = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2).max(1, initial=0)
    return centre, radius_m, span_m > 2 * _OPPOSITE * radius_m


def _inner_triangles(xy: np.ndarray, ahead: np.ndarray) -> Iterator[np.ndarray]:
    tree = cKDTree(xy, balanced_tree=False)
    offsets = [(east, north) for east in (-1, 1) for north in (-1, 1)]
    # As complex numbers, pairs sort many times faster than as rows.
    touched = [
        np.unique(((xy[some] + np.multiply(offset, _LARGEST_RADIUS_M)) // _TILE_M) @ (1, 1j))
        for some in batches(len(xy))
        for offset in offsets
    ]
    for key in np.unique(np.concatenate(touched)):
        tile = np.array([key.real, key.imag])
        middle = (tile + 0.5) * _TILE_M
        near = np.array(tree.query_ball_point(middle, _TILE_M / 2 + _LARGEST_RADIUS_M, p=np.inf), "i4")
        if len(near) < 4:
            continue
        triangles = np.sort(near[Delaunay(xy[near] - middle).simplices], 1)
        centre, radius_m = _circles(xy[triangles])
        # The kerbs' own direction tells inside from outside, with no search in a city-wide polygon.
        facing = cross(ahead[triangles], unit(centre[:, None] - xy[triangles])).sum(1)
        yield triangles[(radius_m < _LARGEST_RADIUS_M) & (facing > 0) & (centre // _TILE_M == tile).all(1)]


def _circles(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a, b = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    twice_area = cross(a, b)
    scaled = left_of(a * (b * b).sum(1, keepdims=True) - b * (a * a).sum(1, keepdims=True))
    offset = scaled / (2 * np.where(twice_area == 0, 1e-12, twice_area))[:, None]
    return corners[:, 0] + offset, np.linalg.norm(offset, axis=1)


def _links(triangles: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """Pairs of triangles that share a side, unless that side is a piece of kerb."""
    ring_size = np.bincount(ring)

    def inner_sides(some: slice) -> tuple[np.ndarray, np.ndarray]:
        low, high = triangles[some][:, [0, 0, 1]].ravel(), triangles[some][:, [1, 2, 2]].ravel()
        is_kerb = (ring[low] == ring[high]) & ((high - low == 1) | (high - low == ring_size[ring[low]] - 1))
        side = np.flatnonzero(~is_kerb)
        return low[side].astype(np.int64) * len(ring) + high[side], (some.start + side // 3).astype(np.int32)

    key, triangle = joined(map(inner_sides, batches(len(triangles))))
    order = np.argsort(key)
    twin = np.flatnonzero(np.diff(key[order]) == 0)
    return np.stack([triangle[order[twin]], triangle[order[twin + 1]]], 1)

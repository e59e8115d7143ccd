"""Marked pedestrian crossings, from the network's overlay. Coordinates count cells of the scores."""

import numpy as np
import shapely

from aerialscan.surfaces.polygons import trace_above
from aerialscan.surfaces.scores import Scores

NO, YES = range(2)
_WIDEST_GAP_M = 1.2
"""Between stripes. A traffic island is wider, and parts two crossings."""
_NARROWEST_M = 1.5
_SMALLEST_M2 = 4.0
_CONVEX, _RECTANGULAR = 0.9, 0.7
"""A shape that fills this much of its convex hull and of its bounding rectangle is a rounded rectangle."""
_TOLERANCE_M = 0.3
_ARC_SEGMENTS = 4


def crossings(scores: Scores, streets: np.ndarray, cell_m: float) -> np.ndarray:
    """Polygons that lie within `streets`, from `overlay_scores`."""
    if not len(streets):
        return np.array([], object)
    planes = scores.framed().planes
    rings = trace_above(planes[YES], planes[NO], scores.origin).lines
    # Four crossings around a junction make a ring, whose middle stays open.
    traced = _polygons_of(shapely.build_area(shapely.GeometryCollection(list(rings))))
    shapes = _opened(_closed(traced, _WIDEST_GAP_M / cell_m), _NARROWEST_M / cell_m)
    # Rectangles may overlap where their crossings did not.
    shapes = _on_streets(_united(_tidied(shapes, _TOLERANCE_M / cell_m)), streets)
    return shapes[shapely.area(shapes) >= _SMALLEST_M2 / cell_m**2]


def _united(shapes: np.ndarray) -> np.ndarray:
    return _polygons_of(shapely.union_all(shapes))


def _polygons_of(shapes: np.ndarray | shapely.Geometry) -> np.ndarray:
    parts = shapely.get_parts(shapes)
    return parts[shapely.area(parts) > 0]


def _closed(shapes: np.ndarray, gap: float) -> np.ndarray:
    """Morphological closing: dilate, unite and erode, which bridges gaps up to this wide."""
    dilated = _united(shapely.buffer(shapes, gap / 2, quad_segs=_ARC_SEGMENTS))
    return _polygons_of(shapely.buffer(dilated, -gap / 2, quad_segs=_ARC_SEGMENTS))


def _opened(shapes: np.ndarray, width: float) -> np.ndarray:
    """Morphological opening: erode and dilate, which removes all that is narrower than this."""
    eroded = _polygons_of(shapely.buffer(shapes, -width / 2, quad_segs=_ARC_SEGMENTS))
    return shapely.buffer(eroded, width / 2, quad_segs=_ARC_SEGMENTS)


def _tidied(shapes: np.ndarray, tolerance: float) -> np.ndarray:
    """A rounded rectangle becomes a true one of the same area. Other shapes are simplified."""
    area, rectangles = shapely.area(shapes), shapely.oriented_envelope(shapes)
    is_convex = area >= _CONVEX * shapely.area(shapely.convex_hull(shapes))
    is_rectangular = is_convex & (area >= _RECTANGULAR * shapely.area(rectangles))
    # The inset that solves (length - 2 inset) (width - 2 inset) = area.
    length_and_width, surplus = shapely.length(rectangles) / 2, shapely.area(rectangles) - area
    inset = (length_and_width - np.sqrt(length_and_width**2 - 4 * surplus)) / 4
    rectangles = shapely.buffer(rectangles, -inset, join_style="mitre")
    return np.where(is_rectangular, rectangles, shapely.simplify(shapes, tolerance))


def _on_streets(shapes: np.ndarray, streets: np.ndarray) -> np.ndarray:
    shape, street = shapely.STRtree(streets).query(shapes, "intersects")
    return _polygons_of(shapely.intersection(shapes[shape], streets[street]))

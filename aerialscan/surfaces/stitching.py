"""Joining the pieces that seams cut, a row of sheets at a time. Coordinates count cells of the scores.

A city's streets are one polygon with a hole for every block. Holes are set aside as soon as they close, so
that only the outline of the rows so far goes through each union.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import shapely

from aerialscan.geo.grid import Box
from aerialscan.inference.aoi import only_polygons
from aerialscan.surfaces.polygons import Tally
from aerialscan.surfaces.sheets import Pieces, reaches_seams

_STRAIGHT_CELLS = 1e-5


@dataclass
class _Growing:
    """A polygon that may go on in the next row."""

    outline: shapely.Polygon
    value: int
    holes: list[shapely.LinearRing] = field(default_factory=list)
    total: float = 0
    cells: int = 0


def stitched(sheets: Iterable[tuple[Box, Pieces]]) -> Iterator[Pieces]:
    """Whole polygons in batches, from sheets that come row by row."""
    growing: list[_Growing] = []
    for bottom, row in groupby(sheets, lambda sheet: sheet[0].bottom):
        for box, pieces in row:
            is_cut = reaches_seams(pieces.shapes, box)
            yield pieces.where(~is_cut)
            cut = pieces.where(is_cut)
            for shape, value, total, cells in zip(cut.shapes, cut.values.tolist(), *cut.tally, strict=True):
                outline, holes = _outline_and_holes(shape)
                growing.append(_Growing(outline, value, holes, total, cells))
        growing = [
            polygon
            for value in sorted({part.value for part in growing})
            for polygon in _united([part for part in growing if part.value == value])
        ]
        yield _whole([polygon for polygon in growing if polygon.outline.bounds[3] < bottom + 0.5], box)
        growing = [polygon for polygon in growing if polygon.outline.bounds[3] >= bottom + 0.5]
    if growing:
        yield _whole(growing, box)


def _outline_and_holes(polygon: shapely.Polygon) -> tuple[shapely.Polygon, list[shapely.LinearRing]]:
    shell, *holes = shapely.get_rings(polygon)
    return shapely.Polygon(shell), holes


def _united(parts: list[_Growing]) -> list[_Growing]:
    """Of one class."""
    outlines = [part.outline for part in parts]
    unions = shapely.get_parts(shapely.union_all(outlines))
    united = [_Growing(outline, parts[0].value, holes) for outline, holes in map(_outline_and_holes, unions)]
    nearest = shapely.STRtree(unions).query_nearest(shapely.point_on_surface(outlines), all_matches=False)
    for part, host in nearest.T.tolist():
        united[host].holes += parts[part].holes
        united[host].total += parts[part].total
        united[host].cells += parts[part].cells
    return united


def _whole(polygons: list[_Growing], any_sheet: Box) -> Pieces:
    def shape_of(polygon: _Growing) -> shapely.Geometry:
        shell, *holes = (
            _straightened(ring, any_sheet) for ring in (polygon.outline.exterior, *polygon.holes)
        )
        polygon.holes.clear()
        return only_polygons(shapely.Polygon(shell, holes))

    shapes, owner = shapely.get_parts(np.array(list(map(shape_of, polygons)), object), return_index=True)
    tally = Tally(np.array([each.total for each in polygons]), np.array([each.cells for each in polygons]))
    values = np.array([each.value for each in polygons], int)
    return Pieces(shapes, values[owner], Tally(tally.total[owner], tally.cells[owner]))


def _straightened(ring: shapely.LinearRing, any_sheet: Box) -> shapely.LinearRing:
    """Without the points that seams have left in straight edges."""
    xy = shapely.get_coordinates(ring)[:-1]
    is_on_seam = ((xy - 0.5 - (any_sheet.left, any_sheet.top)) % any_sheet.width == 0).any(1)
    if not is_on_seam.any():
        return ring
    points = xy[:, 0] + 1j * xy[:, 1]
    before, chord = points - np.roll(points, 1), np.roll(points, -1) - np.roll(points, 1)
    is_straight = np.abs((before * chord.conj()).imag) <= _STRAIGHT_CELLS * np.abs(chord)
    kept = xy[~(is_on_seam & is_straight)]
    return shapely.LinearRing(kept) if len(kept) >= 3 else ring

"""From class scores to polygons. All coordinates here count cells of the scores.

Ground and roofs, which are the classes with the role SQUARED, are traced apart. Ground borders run on beneath
the roofs, so a wall can be moved to where it is straight, and its neighbours follow without a gap. A class
that lies on a roof, such as solar panels, is ground that shows through a hole in it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.geo.grid import Box
from aerialscan.results.classes import BACKGROUND, Classes, Role
from aerialscan.surfaces.buildings import squared
from aerialscan.surfaces.contours import Arcs, trace
from aerialscan.surfaces.faces import Coverage, overlay
from aerialscan.surfaces.lines import enclosed
from aerialscan.surfaces.lots import smallest_lot_m2, without_scraps
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.scores import PROBABILITY, Scores

BEYOND_EDGE_CELLS = 4
"""Shapes are traced this far past the edge and then cut, which ends them on it exactly."""
_TOLERANCE_M = 0.2


class Tally(NamedTuple):
    """For each polygon, the sum of its cells' probabilities and their number. Those of its parts add up."""

    total: np.ndarray
    cells: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.total / np.maximum(self.cells, 1)


def polygons(
    scores: Scores,
    classes: Classes,
    scanned: shapely.Geometry,
    cell_m: float,
    min_area_m2: float,
    seams: Box | None = None,
) -> Coverage:
    """The polygons within `scanned`. The scores reach beyond it, and roofs are squared as far as they do.

    A ground border keeps the points where it crosses the rows and columns of cells that `seams` names. So
    it is simplified on one side of them regardless of the other.
    """
    min_area = min_area_m2 / cell_m**2
    stacked = sorted(classes.outlined, key=lambda member: member.order)
    roof_values = [classes.value(member.name) for member in stacked if Role.SQUARED in member.roles]
    near = Box.around(scanned).grown(BEYOND_EDGE_CELLS) & scores.box

    blocks = _cut_at(seams or near, scores.within(near).framed())
    borders = _without_specks(
        Arcs.together([_ground_borders(part, roof_values) for part in blocks]), min_area
    )
    lines = shapely.simplify(borders.lines, _TOLERANCE_M / cell_m, preserve_topology=False)
    walls = {}
    for value, roofs in _roof_outlines(scores.framed(), roof_values):
        rings = _without_specks(roofs, min_area).lines
        walls[value] = squared(rings[shapely.intersects(shapely.envelope(rings), near.polygon)], cell_m)
    only_lots = partial(
        without_scraps, classes=classes, smallest_lot=smallest_lot_m2(min_area_m2) / cell_m**2
    )
    return overlay(Arcs(lines, borders.sides), walls, scanned, min_area, only_lots)


def trace_above(own: np.ndarray, rival: np.ndarray, origin: tuple[int, int]) -> Arcs:
    """The outlines of where one plane of scores is above another."""
    return trace(np.stack([rival, own]), (own > rival).view(np.uint8), origin)


def tally(scores: Scores, shapes: np.ndarray, planes: np.ndarray) -> Tally:
    """Each polygon in its own plane of the scores."""
    numbers = np.arange(1, len(shapes) + 1, dtype=np.int32)
    raster = rasterize(shapely.STRtree(shapes), numbers, scores.box)
    row, col = np.nonzero(raster)
    # A point within each polygon stands in for one that holds no cell's centre.
    x, y = (shapely.get_coordinates(shapely.point_on_surface(shapes)) - scores.origin).astype(int).T
    polygon = np.append(raster[row, col], numbers) - 1
    probability = PROBABILITY[scores.planes[planes[polygon], np.append(row, y), np.append(col, x)]]
    return Tally(np.bincount(polygon, probability, len(shapes)), np.bincount(polygon, minlength=len(shapes)))


def _cut_at(seams: Box, scores: Scores) -> Iterator[Scores]:
    """Blocks that share those rows and columns."""

    def spans(first: int, last: int, *cuts: int) -> list[tuple[int, int]]:
        return list(pairwise([first, *(cut for cut in cuts if first < cut < last), last]))

    box = scores.box
    for top, bottom in spans(box.top, box.bottom - 1, seams.top, seams.bottom):
        for left, right in spans(box.left, box.right - 1, seams.left, seams.right):
            yield scores.within(Box(left, top, right + 1, bottom + 1))


def _ground_borders(scores: Scores, roof_values: Sequence[int]) -> Arcs:
    """As if there were no roofs."""
    planes = scores.planes
    winners, best = np.full(planes.shape[1:], BACKGROUND, np.uint8), planes[BACKGROUND]
    for value in range(BACKGROUND + 1, len(planes)):  # several times faster than argmax
        if value not in roof_values:
            winners[planes[value] > best] = value
            best = np.maximum(best, planes[value])
    return trace(planes, winners, scores.origin)


def _roof_outlines(scores: Scores, roof_values: Sequence[int]) -> Iterator[tuple[int, Arcs]]:
    """Each ring is traced whole, so that it begins at its own topmost point, on which squaring depends."""
    planes = scores.planes
    best = np.delete(planes, roof_values, 0).max(0)
    for value in roof_values:
        yield value, trace_above(planes[value], best, scores.origin)
        # A class that lies lower runs on beneath this one, as the ground does.
        best = np.maximum(best, planes[value])


def _without_specks(arcs: Arcs, min_area: float) -> Arcs:
    """Rings this small would be absorbed anyway, at far greater cost."""
    speck = shapely.is_closed(arcs.lines)
    speck[speck] = shapely.area(enclosed(arcs.lines[speck])) < min_area / 2
    return arcs[~speck]

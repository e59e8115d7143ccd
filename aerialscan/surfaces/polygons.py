"""From a mosaic's class scores to its polygons. All coordinates here count cells of the scores.

Ground and roofs, which are the classes with the role SQUARED, are traced apart. Ground borders run on beneath
the roofs, so a wall can be moved to where it is straight, and its neighbours follow without a gap. A class
that lies on a roof, such as solar panels, is ground that shows through a hole in it.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import shapely

from aerialscan.geo.grid import Box
from aerialscan.results.classes import BACKGROUND, Classes, Role
from aerialscan.surfaces.buildings import squared
from aerialscan.surfaces.contours import Arcs, trace
from aerialscan.surfaces.faces import Coverage, overlay
from aerialscan.surfaces.lines import enclosed
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.scores import PROBABILITY, ScoreStore

_TOLERANCE_M = 0.2
_BLOCK_CELLS = 768
_BEYOND_EDGE_CELLS = 4
"""Shapes are traced this far past the edge and then cut, which ends them on it exactly."""

Tracer = Callable[[np.ndarray, tuple[int, int]], list[Arcs]]
"""From a block's scores and its origin to the arcs of each level that is traced apart."""


def polygons(
    store: ScoreStore, classes: Classes, scanned: shapely.Geometry, cell_m: float, min_area_m2: float
) -> Coverage:
    """The polygons within `scanned`."""
    if not store.written or scanned.is_empty:
        return Coverage(np.array([], object), np.array([], int))
    min_area = min_area_m2 / cell_m**2
    stacked = sorted(classes.outlined, key=lambda member: member.order)
    roof_values = [classes.value(member.name) for member in stacked if Role.SQUARED in member.roles]

    ground: list[Arcs] = []
    walls: dict[int, list[np.ndarray]] = {value: [] for value in roof_values}
    for levels in whole_arcs(store, lambda scores, origin: _trace_levels(scores, origin, roof_values)):
        # These specks would be absorbed anyway, at far greater cost.
        borders, *roofs = (arcs[~_is_speck(arcs.lines, min_area / 2)] for arcs in levels)
        lines = shapely.simplify(borders.lines, _TOLERANCE_M / cell_m, preserve_topology=False)
        ground.append(Arcs(lines, borders.sides))
        for value, roof in zip(roof_values, roofs, strict=True):
            walls[value].append(squared(roof.lines, cell_m))
    rings = {value: np.concatenate(parts) for value, parts in walls.items()}
    return overlay(Arcs.together(ground), rings, scanned, min_area)


def whole_arcs(store: ScoreStore, tracer: Tracer) -> Iterator[list[Arcs]]:
    """Each level's arcs that lie within a block, block by block, and last those that cross blocks."""
    cut_by_block: list[list[Arcs]] = []
    for block in store.blocks(_BLOCK_CELLS, _BEYOND_EDGE_CELLS):
        levels = tracer(_framed_scores(store, block), (block.left, block.top))
        inside = [_is_inside(arcs.lines, block) for arcs in levels]
        cut_by_block.append([arcs[~whole] for arcs, whole in zip(levels, inside, strict=True)])
        yield [arcs[whole] for arcs, whole in zip(levels, inside, strict=True)]
    yield [Arcs.together(list(pieces)).joined() for pieces in zip(*cut_by_block, strict=True)]


def trace_above(own: np.ndarray, rival: np.ndarray, origin: tuple[int, int]) -> Arcs:
    """The outlines of where one plane of scores is above another."""
    return trace(np.stack([rival, own]), (own > rival).view(np.uint8), origin)


def mean_probability(store: ScoreStore, shapes: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Over each polygon's cells, in its own plane of the scores."""
    total, count = np.zeros(len(shapes) + 1), np.zeros(len(shapes) + 1)
    tree = shapely.STRtree(shapes)
    x, y = shapely.get_coordinates(shapely.point_on_surface(shapes)).astype(int).T
    for block in store.blocks(_BLOCK_CELLS):
        scores = store.read(block)
        number = rasterize(tree, np.arange(1, len(shapes) + 1, dtype=np.int32), block)
        row, col = np.nonzero(number)
        # A point within each polygon stands in for one that holds no cell's centre.
        own = np.flatnonzero((x >= block.left) & (x < block.right) & (y >= block.top) & (y < block.bottom))
        number = np.append(number[row, col], own + 1)
        row, col = np.append(row, y[own] - block.top), np.append(col, x[own] - block.left)
        total += np.bincount(number, PROBABILITY[scores[planes[number - 1], row, col]], len(total))
        count += np.bincount(number, minlength=len(count))
    return total[1:] / np.maximum(count[1:], 1)


def _framed_scores(store: ScoreStore, block: Box) -> np.ndarray:
    """With the first row and column of the next blocks. A frame of background closes every shape."""
    box = Box(block.left, block.top, block.right + 1, block.bottom + 1)
    scores = store.read(box)
    framed = np.zeros_like(scores)
    inside = (box & store.box.grown(_BEYOND_EDGE_CELLS - 1)).within(box)
    framed[:, *inside] = scores[:, *inside]
    return framed


def _trace_levels(scores: np.ndarray, origin: tuple[int, int], roof_values: Sequence[int]) -> list[Arcs]:
    """The ground's borders as if there were no roofs, and then the outlines of each class of roof."""
    winners, best = np.full(scores.shape[1:], BACKGROUND, np.uint8), scores[BACKGROUND]
    for value in range(BACKGROUND + 1, len(scores)):  # several times faster than argmax
        if value not in roof_values:
            winners[scores[value] > best] = value
            best = np.maximum(best, scores[value])
    levels = [trace(scores, winners, origin)]
    for value in roof_values:
        levels.append(trace_above(scores[value], best, origin))
        # A class that lies lower runs on beneath this one, as the ground does.
        best = np.maximum(best, scores[value])
    return levels


def _is_inside(lines: np.ndarray, block: Box) -> np.ndarray:
    """Whether a line keeps clear of a block's outermost cells, which its neighbours share."""
    left, top, right, bottom = (shapely.bounds(lines) - 0.5).T
    return (left > block.left) & (top > block.top) & (right < block.right) & (bottom < block.bottom)


def _is_speck(lines: np.ndarray, area: float) -> np.ndarray:
    speck = shapely.is_closed(lines)
    speck[speck] = shapely.area(enclosed(lines[speck])) < area
    return speck

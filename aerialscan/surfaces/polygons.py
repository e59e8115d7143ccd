"""From a mosaic's class scores to its polygons. All coordinates here count cells of the scores.

Ground and roofs are traced apart. Ground borders run on beneath the roofs, so a wall can be moved
to where it is straight, and its neighbours follow without a gap.
"""

from collections.abc import Iterator

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from aerialscan.geo.grid import Box
from aerialscan.results.classes import BACKGROUND, BUILDING, NO_IMAGERY, PARKING, SIDEWALK, STREET
from aerialscan.surfaces.buildings import enclosed, squared
from aerialscan.surfaces.contours import Arcs, merged, trace
from aerialscan.surfaces.faces import coverage
from aerialscan.surfaces.scores import PROBABILITY, ScoreStore

_TOLERANCE_M = 0.2
_BLOCK_CELLS = 768
_BEYOND_EDGE_CELLS = 4
"""Shapes are traced this far past the edge and then cut, which ends them on it exactly."""


def polygons(
    store: ScoreStore, scanned: shapely.Geometry, cell_m: float, min_area_m2: float
) -> tuple[np.ndarray, np.ndarray]:
    """Polygons within `scanned`, and their classes."""
    if not store.written or scanned.is_empty:
        return np.array([], object), np.array([], int)
    min_area = min_area_m2 / cell_m**2

    def finished(ground: Arcs, roofs: Arcs) -> tuple[Arcs, np.ndarray]:
        # These specks would be absorbed anyway, at far greater cost.
        ground, roofs = (arcs[~_is_speck(arcs.lines, min_area / 2)] for arcs in (ground, roofs))
        lines = shapely.simplify(ground.lines, _TOLERANCE_M / cell_m, preserve_topology=False)
        return Arcs(lines, ground.sides), squared(roofs.lines, cell_m)

    grounds, roofs = zip(*(finished(*whole) for whole in _whole_arcs(store)), strict=True)
    ground = Arcs.together(list(grounds))
    rings = {
        value: merged(ground.lines[(ground.sides == value).any(1)]) for value in (STREET, SIDEWALK, PARKING)
    }
    rings[BUILDING] = np.concatenate(roofs)
    rings[NO_IMAGERY] = shapely.get_rings(shapely.get_parts(scanned))
    return coverage(ground.lines, rings, min_area)


def _whole_arcs(store: ScoreStore) -> Iterator[list[Arcs]]:
    """The ground's and the roofs' arcs of each block, and last those that cross from block to block."""
    cut: tuple[list[Arcs], list[Arcs]] = [], []
    for block in store.blocks(_BLOCK_CELLS, _BEYOND_EDGE_CELLS):
        low, high = np.array([(block.left, block.top), (block.right, block.bottom)]) + 0.5
        whole = []
        for arcs, waiting in zip(_trace_block(store, block), cut, strict=True):
            bounds = shapely.bounds(arcs.lines)
            inside = ((bounds[:, :2] > low) & (bounds[:, 2:] < high)).all(1)
            whole.append(arcs[inside])
            waiting.append(arcs[~inside])
        yield whole
    yield [Arcs.together(waiting).joined() for waiting in cut]


def _is_speck(lines: np.ndarray, area: float) -> np.ndarray:
    speck = shapely.is_closed(lines)
    speck[speck] = shapely.area(enclosed(lines[speck])) < area
    return speck


def _trace_block(store: ScoreStore, block: Box) -> tuple[Arcs, Arcs]:
    box = Box(block.left, block.top, block.right + 1, block.bottom + 1)
    scores = store.read(box)
    # A frame of background closes every shape.
    framed = np.zeros_like(scores)
    inside = (box & store.box.grown(_BEYOND_EDGE_CELLS - 1)).within(box)
    framed[:, *inside] = scores[:, *inside]
    ground, best = np.full(scores.shape[1:], BACKGROUND, np.uint8), framed[BACKGROUND]
    for value in (STREET, SIDEWALK, PARKING):
        ground[framed[value] > best] = value
        best = np.maximum(best, framed[value])
    roof = (framed[BUILDING] > best).view(np.uint8)
    origin = (box.left, box.top)
    return trace(framed, ground, origin), trace(np.stack([best, framed[BUILDING]]), roof, origin)


def mean_probability(store: ScoreStore, shapes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Of each polygon's own class, over its cells."""
    total, count = np.zeros(len(shapes) + 1), np.zeros(len(shapes) + 1)
    tree = shapely.STRtree(shapes)
    x, y = shapely.get_coordinates(shapely.point_on_surface(shapes)).astype(int).T
    for block in store.blocks(_BLOCK_CELLS):
        scores = store.read(block)
        number = burn(tree, np.arange(1, len(shapes) + 1, dtype=np.int32), block)
        row, col = np.nonzero(number)
        # A point within each polygon stands in for one that holds no cell's centre.
        own = np.flatnonzero((x >= block.left) & (x < block.right) & (y >= block.top) & (y < block.bottom))
        number = np.append(number[row, col], own + 1)
        row, col = np.append(row, y[own] - block.top), np.append(col, x[own] - block.left)
        total += np.bincount(number, PROBABILITY[scores[classes[number - 1], row, col]], len(total))
        count += np.bincount(number, minlength=len(count))
    return total[1:] / np.maximum(count[1:], 1)


def burn(tree: shapely.STRtree, values: np.ndarray, box: Box) -> np.ndarray:
    """A box of pixels with each polygon's value, and zero between them."""
    raster = np.zeros((box.height, box.width), values.dtype)
    near = tree.query(box.polygon)
    around = box.grown(1)
    clipped = shapely.clip_by_rect(
        tree.geometries[near], around.left, around.top, around.right, around.bottom
    )
    parts, owner = shapely.get_parts(clipped, return_index=True)
    if len(parts):
        # Lists of coordinates are made several times faster in bulk than by each polygon's own interface.
        rings, part = shapely.get_rings(parts, return_index=True)
        points = shapely.get_coordinates(rings).tolist()
        ends = np.cumsum(shapely.get_num_points(rings)).tolist()
        outlines: list[list] = [[] for _ in parts]
        for index, start, end in zip(part.tolist(), [0, *ends], ends, strict=False):
            outlines[index].append(points[start:end])
        shapes = [
            ({"type": "Polygon", "coordinates": o}, v)
            for o, v in zip(outlines, values[near][owner].tolist(), strict=True)
            if o
        ]
        if shapes:
            features.rasterize(shapes, out=raster, transform=Affine.translation(box.left, box.top))
    return raster

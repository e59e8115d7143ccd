"""A mosaic's scores are traced in sheets, so that memory stays flat and an update traces only what changed.

A sheet is traced with a margin, and then cut at its seams, which run through the centres of cells. Both sides
of a seam agree on where a border crosses it: the ground's borders keep their points on it, and a roof or
speck that it cuts is seen whole from both sides. `stitching` joins the pieces again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.grid import Box, transformed
from aerialscan.inference.aoi import only_polygons
from aerialscan.inference.cache import Arrays, digest_of, packed, unpacked
from aerialscan.results.classes import Classes, Role
from aerialscan.surfaces.crossings import YES, crossings
from aerialscan.surfaces.faces import Coverage
from aerialscan.surfaces.lots import smallest_lot_m2
from aerialscan.surfaces.polygons import BEYOND_EDGE_CELLS, Tally, polygons, tally
from aerialscan.surfaces.scores import Scores, ScoreStore

SHEET_CELLS = 768
CROSSING = -1
"""In place of a class."""
_ROOF_MARGIN_CELLS = 160
"""A roof that reaches further past a seam may get a small step in its wall there."""
_LEAST_MARGIN_CELLS = 32
_OFFSET_CELLS = 8
"""The first seams lie this far before a mosaic's corner, so that a small one has none."""
_BEYOND_SCANNED_CELLS = 16
_SEAM_STEP = 2.0**-20
"""Points on a seam are rounded to this, which both sides then agree on."""


class Tracing(NamedTuple):
    """What shapes the polygons, besides the scores."""

    classes: Classes
    cell_m: float
    min_area_m2: float
    threshold: float


class Pieces(NamedTuple):
    """Polygons of both layers, or the parts of them that lie on one sheet."""

    shapes: np.ndarray
    values: np.ndarray
    """Each one's class, or CROSSING."""
    tally: Tally

    def where(self, wanted: np.ndarray) -> "Pieces":
        return Pieces(self.shapes[wanted], self.values[wanted], Tally(*(part[wanted] for part in self.tally)))

    @staticmethod
    def of(arrays: Arrays, box: Box) -> "Pieces":
        """From what `trace_sheet` gave for the sheet of this box."""
        shapes = transformed(unpacked(arrays["shapes"]), Affine.translation(box.left, box.top))
        return Pieces(shapes, arrays["values"], Tally(arrays["total"], arrays["cells"]))


@dataclass(frozen=True)
class Sheet:
    """All that a worker needs. It counts cells from its own corner, wherever the mosaic begins."""

    scores: Scores
    """The classes, and then the two planes of crossings if the model has them."""
    scanned: shapely.Geometry
    side_cells: int
    tracing: Tracing

    def key(self) -> str:
        outline = shapely.get_coordinates(shapely.normalize(self.scanned)).round(4) + 0.0  # never -0.0
        about = repr((self.scores.box, self.side_cells, self.tracing)).encode()
        return digest_of(about, outline.tobytes(), self.scores.planes.tobytes())


def sheet_boxes(scanned: shapely.Geometry, origin_cells: tuple[int, int]) -> list[Box]:
    """Those with scanned ground, row by row. `origin_cells` is the mosaic's corner on their lattice."""
    around, side = Box.around(scanned), SHEET_CELLS

    def starts(first: int, end: int, origin: int) -> range:
        return range(first - 1 - (first - 1 + origin + _OFFSET_CELLS) % side, end, side)

    boxes = [
        Box(left, top, left + side, top + side)
        for top in starts(around.top, around.bottom, origin_cells[1])
        for left in starts(around.left, around.right, origin_cells[0])
    ]
    tree = shapely.STRtree([_between_seams(box) for box in boxes])
    return [boxes[index] for index in sorted(tree.query(scanned, "intersects").tolist())]


def sheets(
    store: ScoreStore, scanned: shapely.Geometry, boxes: list[Box], tracing: Tracing
) -> Iterator[Sheet]:
    # A speck is judged by its area, so it must be seen whole, however thin it is.
    speck_m2 = max(tracing.min_area_m2, smallest_lot_m2(tracing.min_area_m2))
    speck_cells = round(speck_m2 / tracing.cell_m**2 / 2)
    margin = min(max(_LEAST_MARGIN_CELLS, speck_cells), _ROOF_MARGIN_CELLS - BEYOND_EDGE_CELLS)
    for box in boxes:
        widest = box.grown(_ROOF_MARGIN_CELLS)
        in_sight = only_polygons(scanned & widest.polygon)
        scored = (
            Box.around(in_sight).grown(_BEYOND_SCANNED_CELLS) & widest & store.box.grown(BEYOND_EDGE_CELLS)
        )
        near = only_polygons(in_sight & box.grown(margin).polygon)
        yield Sheet(
            Scores(store.read(scored), scored.moved(-box.left, -box.top)),
            transformed(near, Affine.translation(-box.left, -box.top)),
            box.width,
            tracing,
        )


def trace_sheet(sheet: Sheet) -> Arrays:
    """Its pieces, which `Pieces.of` unpacks."""
    scores, (classes, cell_m, min_area_m2, threshold) = sheet.scores, sheet.tracing
    seams, count = Box(0, 0, sheet.side_cells, sheet.side_cells), len(classes)
    found = polygons(
        replace(scores, planes=scores.planes[:count]), classes, sheet.scanned, cell_m, min_area_m2, seams
    )
    layers = [_cut(found, seams)]
    if len(scores.planes) > count:
        streets = found.where(np.isin(found.classes, classes.values_with(Role.STREET)))
        if threshold:
            streets = streets.where(tally(scores, *streets).mean >= threshold)
        marks = crossings(replace(scores, planes=scores.planes[count:]), streets.shapes, cell_m)
        layers.append(_cut(Coverage(marks, np.full(len(marks), CROSSING)), seams))
    # Crossings lie on streets, so the layers cannot share a raster.
    tallies = [
        tally(scores, shapes, np.where(values == CROSSING, count + YES, values)) for shapes, values in layers
    ]
    return {
        "shapes": packed(np.concatenate([layer.shapes for layer in layers])),
        "values": np.concatenate([layer.classes for layer in layers]),
        "total": np.concatenate([each.total for each in tallies]),
        "cells": np.concatenate([each.cells for each in tallies]),
    }


def reaches_seams(shapes: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = (shapely.bounds(shapes) - 0.5).T
    return (left <= box.left) | (top <= box.top) | (right >= box.right) | (bottom >= box.bottom)


def _between_seams(box: Box) -> shapely.Polygon:
    return transformed(box.polygon, Affine.translation(0.5, 0.5))


def _cut(found: Coverage, seams: Box) -> Coverage:
    def rounded_on_seams(xy: np.ndarray) -> np.ndarray:
        distances = np.abs(xy[:, :, None] - 0.5 - [[seams.left, seams.right], [seams.top, seams.bottom]])
        is_on_seam = (distances < _SEAM_STEP / 2).any((1, 2))
        return np.where(is_on_seam[:, None], np.round(xy / _SEAM_STEP) * _SEAM_STEP, xy)

    shapes, is_cut = found.shapes.copy(), reaches_seams(found.shapes, seams)
    cut = shapely.transform(shapely.intersection(shapes[is_cut], _between_seams(seams)), rounded_on_seams)
    shapes[is_cut] = np.array([only_polygons(shape) for shape in cut], object)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    return Coverage(parts, found.classes[owner]).where(shapely.area(parts) > 0)

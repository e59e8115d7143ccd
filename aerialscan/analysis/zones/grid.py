"""Square cells over the scanned ground."""

import numpy as np
import shapely

from aerialscan.analysis.areas import Places, pieces
from aerialscan.analysis.inputs.results import Findings
from aerialscan.errors import UsageError
from aerialscan.geo.ground import parsed_crs

_MOST_CELLS = 2_000_000
_TRUE_TO_SCALE = 0.002
_SLIVER = 1e-4
_QUARTERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])


def grid_cells(findings: Findings, side_m: float) -> tuple[Places, np.ndarray]:
    """On the plane and on the map, in rows from the north-west.

    In a CRS that is true to scale they lie at multiples of their size, as official grids do.
    Elsewhere they start at the north-west corner of the scan.
    """
    plane, footprint = findings.plane, findings.footprint
    if not len(footprint):
        return footprint, footprint.shapes
    _refuse_too_many(shapely.area(footprint.shapes).sum() / side_m**2)
    if unit_m := _true_unit_m(findings):
        on_map = _cells_over(plane.to_map(footprint.shapes), side_m / unit_m, np.zeros(2))
        cells = plane.to_metres(on_map)
    else:
        left, _, _, top = findings.extent.bounds
        cells = _cells_over(footprint.shapes, side_m, np.array([left, top]))
        on_map = plane.to_map(cells)
    scanned = Places(cells).area_of(footprint) > _SLIVER * min(side_m, 10) ** 2
    return Places(cells[scanned]), on_map[scanned]


def _true_unit_m(findings: Findings) -> float | None:
    ground = findings.plane.ground
    if ground.flat_unit_m:
        return ground.flat_unit_m
    crs = parsed_crs(ground.crs)
    if crs is None or not crs.is_projected:
        return None
    unit_m = crs.axis_info[0].unit_conversion_factor
    x, y = shapely.get_coordinates(findings.plane.to_map(findings.extent.centroid))[0]
    scale = np.linalg.norm(ground.step_m(x, y, [1, 0], [0, 1]), axis=1) / unit_m
    return unit_m if np.abs(scale - 1).max() < _TRUE_TO_SCALE else None


def _cells_over(polygons: np.ndarray, side: float, origin: np.ndarray) -> np.ndarray:
    """The cells that meet the polygons, from a quadtree, so that the ground between them costs nothing."""
    tree = shapely.STRtree(pieces(polygons)[0])
    left, bottom, right, top = shapely.total_bounds(polygons)
    depth = int(np.ceil(np.log2(max(right - left, top - bottom, side) / side)))
    # Rows count southwards. Two by two of the largest squares cover all the polygons.
    first = np.floor(np.array([origin[1] - top, left - origin[0]]) / (side * 2**depth)).astype(int)
    row_column = first + _QUARTERS
    for level in range(depth, -1, -1):
        met = np.unique(tree.query(_squares(row_column, side * 2**level, origin), "intersects")[0])
        _refuse_too_many(len(met))
        row_column = row_column[met]
        if level:
            row_column = (2 * row_column[:, None] + _QUARTERS).reshape(-1, 2)
    return _squares(row_column[np.lexsort(row_column.T[::-1])], side, origin)


def _squares(row_column: np.ndarray, side: float, origin: np.ndarray) -> np.ndarray:
    (row, column), (x, y) = row_column.T, origin
    return shapely.box(x + column * side, y - (row + 1) * side, x + (column + 1) * side, y - row * side)


def _refuse_too_many(cells: float) -> None:
    if cells > _MOST_CELLS:
        raise UsageError(
            f"--grid would make {cells:,.0f} cells or more on the scanned ground, "
            f"and the limit is {_MOST_CELLS:,}: give a larger size, in metres"
        )

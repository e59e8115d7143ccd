"""Square cells over the scanned ground."""

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.results import Result
from aerialscan.errors import UsageError
from aerialscan.geo.ground import parsed_crs

_MOST_CELLS = 2_000_000
_TRUE_TO_SCALE = 0.002
_SLIVER = 1e-4


def grid_cells(result: Result, side_m: float) -> tuple[Places, np.ndarray]:
    """On the plane and on the map, in rows from the north-west.

    In a CRS that is true to scale they lie at multiples of their size, as official grids do.
    Elsewhere they start at the north-west corner of the scan.
    """
    plane = result.plane
    if not len(result.ground):
        return Places(result.ground), result.ground
    if unit_m := _true_unit_m(result):
        on_map = _cells(shapely.bounds(plane.to_map(result.ground)), side_m / unit_m, np.zeros(2))
        cells = plane.to_metres(on_map)
    else:
        left, _, _, top = result.extent.bounds
        cells = _cells(shapely.bounds(result.ground), side_m, np.array([left, top]))
        on_map = plane.to_map(cells)
    touched = Places(cells).area_of(Places(result.ground)) > _SLIVER * min(side_m, 10) ** 2
    return Places(cells[touched]), on_map[touched]


def _true_unit_m(result: Result) -> float | None:
    ground = result.plane.ground
    if ground.flat_unit_m:
        return ground.flat_unit_m
    crs = parsed_crs(ground.crs)
    if crs is None or not crs.is_projected:
        return None
    unit_m = crs.axis_info[0].unit_conversion_factor
    x, y = shapely.get_coordinates(result.plane.to_map(result.extent.centroid))[0]
    scale = np.linalg.norm(ground.step_m(x, y, [1, 0], [0, 1]), axis=1) / unit_m
    return unit_m if np.abs(scale - 1).max() < _TRUE_TO_SCALE else None


def _cells(bounds: np.ndarray, side: float, origin: np.ndarray) -> np.ndarray:
    """Those within any of the bounds, so that scenes far apart do not fill the land between them."""
    low, high = np.floor((bounds[:, :2] - origin) / side), np.ceil((bounds[:, 2:] - origin) / side)
    spans = np.unique(np.hstack([low, high]), axis=0)
    if (count := (spans[:, 2:] - spans[:, :2]).prod(1).sum()) > _MOST_CELLS:
        raise UsageError(f"--grid would make {count:,.0f} cells: give a larger size, in metres")
    blocks = [np.mgrid[-top:-bottom, left:right].reshape(2, -1).T for left, bottom, right, top in spans]
    row, column = np.unique(np.concatenate(blocks), axis=0).T
    x, y = origin
    return shapely.box(x + column * side, y - (row + 1) * side, x + (column + 1) * side, y - row * side)

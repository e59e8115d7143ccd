"""Where the scan ends. A polygon that stops there has not reached its kerb."""

import numpy as np
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import Places

_STEP_M = 0.5


class ScanEdge:
    def __init__(self, scanned: Places | None) -> None:
        rings = shapely.get_rings(scanned.shapes) if scanned else np.array([], object)
        self._tree = cKDTree(shapely.get_coordinates(shapely.segmentize(rings, _STEP_M)))

    def is_near(self, xy: np.ndarray, distance_m: np.ndarray | float = _STEP_M) -> np.ndarray:
        return self._tree.query(xy, distance_upper_bound=np.max(distance_m, initial=0) + 1)[0] <= distance_m

"""Stretches of street, with their widths and the cars along them."""

import numpy as np
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import WHOLLY, Places
from aerialscan.analysis.inputs.results import Result
from aerialscan.analysis.layers import layer, whole
from aerialscan.analysis.parking.capacity import kerb_capacity
from aerialscan.analysis.streets.centrelines import centrelines
from aerialscan.analysis.streets.outlines import Stations
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.analysis.streets.widths import widths
from aerialscan.results.layer import Layer

_OVER_KERB_M = 1.0
"""A car with two wheels on the sidewalk has its centre up to this far from the street."""
_STEP_M = 2.0


class Streets:
    def __init__(self, surface: Places, sidewalks: np.ndarray, scanned: Places | None) -> None:
        scan_edge = ScanEdge(scanned)
        self._surface, self._network = surface, centrelines(surface.shapes, scan_edge)
        self.lines = self._network.lines
        self.widths = widths(self._network, sidewalks, scan_edge).round(2)
        self._stations = Stations.along(self.lines, _STEP_M)
        self._tree = cKDTree(self._stations.xy, balanced_tree=False)

    def cars(self, result: Result, lots: Places) -> np.ndarray:
        """Each car on the street counts for the nearest stretch, unless it is in a lot. NaN if unscanned."""
        if result.cars is None or not len(self.lines):
            return np.full(len(self.lines), np.nan)
        xy = result.car_xy[~lots.holds(result.car_xy)]
        distance_m, station = self._tree.query(xy[self._surface.is_near(xy, _OVER_KERB_M)])
        line = self._stations.line[station]
        # A speck of street that has no line of its own does not lend its cars to a distant one.
        line = line[distance_m < self._network.widest_m[line] + _STEP_M]
        return np.where(self._is_in(result.scanned.get("cars")), self._per_line(line), np.nan)

    def capacity(self) -> np.ndarray:
        kerb_m = (shapely.length(self.lines) - self._network.junction_m.sum(1)).clip(0)
        return kerb_capacity(kerb_m, self.widths["width_m"].to_numpy())

    def ribbons(self) -> np.ndarray:
        """Each stretch as a polygon of its width."""
        width_m = self.widths["width_m"].to_numpy()
        width_m = np.where(np.isnan(width_m), self._network.widest_m, width_m)
        return shapely.buffer(self.lines, width_m / 2, quad_segs=2, cap_style="flat")

    def _per_line(self, line: np.ndarray) -> np.ndarray:
        return np.bincount(line, minlength=len(self.lines))

    def _is_in(self, scanned: Places | None) -> np.ndarray:
        line = self._stations.line
        seen = line if scanned is None else line[scanned.holds(self._stations.xy)]
        return self._per_line(seen) >= np.floor(WHOLLY * self._per_line(line))


def streets_layer(streets: Streets, lots: Places, result: Result) -> Layer:
    fields = {
        "length_m": shapely.length(streets.lines).round(1),
        **streets.widths,
        "cars": whole(streets.cars(result, lots)),
    }
    return layer("streets", "LineString", fields, result.plane.to_map(streets.lines), result.plane)

"""Stretches of street, with their widths and the cars along them."""

import numpy as np
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import WHOLLY_SCANNED, Places
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import Measured, integers, to_layer, total
from aerialscan.analysis.parking.capacity import kerb_capacity
from aerialscan.analysis.streets.centrelines import centrelines
from aerialscan.analysis.streets.outlines import Stations
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.analysis.streets.widths import widths
from aerialscan.results.contract import CARS, STREETS

_OVER_KERB_M = 1.0
"""A car with two wheels on the sidewalk has its centre up to this far from the street."""
_STEP_M = 2.0


class Streets:
    """`sidewalks` and `scanned` are None where they are unknown."""

    def __init__(self, surface: Places, sidewalks: Places | None, scanned: Places | None) -> None:
        scan_edge = ScanEdge(scanned)
        self._surface, self._network = surface, centrelines(surface.shapes, scan_edge)
        self.lines = self._network.lines
        self.widths = widths(self._network, sidewalks, scan_edge).round(2)
        self._stations = Stations.along(self.lines, _STEP_M)
        self._tree = cKDTree(self._stations.xy, balanced_tree=False)

    def cars(self, findings: Findings, lots: Places) -> np.ndarray:
        """Each car on the street counts for the nearest stretch, unless it is in a lot. NaN if unscanned."""
        if findings.cars is None or not len(self.lines):
            return np.full(len(self.lines), np.nan)
        xy = findings.car_xy[~lots.holds(findings.car_xy)]
        distance_m, station = self._tree.query(xy[self._surface.is_near(xy, _OVER_KERB_M)])
        line = self._stations.line[station]
        # A speck of street that has no line of its own does not lend its cars to a distant one.
        line = line[distance_m < self._network.widest_m[line] + _STEP_M]
        return np.where(self._was_scanned_for_cars(findings), self._per_line(line), np.nan)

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

    def _was_scanned_for_cars(self, findings: Findings) -> np.ndarray:
        line = self._stations.line
        seen = line[findings.scanned_for(CARS).holds(self._stations.xy)]
        if CARS not in findings.scanned:  # the scan reached beyond its outermost features
            return self._per_line(seen) > 0
        return self._per_line(seen) >= np.floor(WHOLLY_SCANNED * self._per_line(line))


def streets_layer(streets: Streets, lots: Places, findings: Findings) -> Measured:
    length_m, cars = shapely.length(streets.lines).round(1), streets.cars(findings, lots)
    fields = {"length_m": length_m, **streets.widths, "cars": integers(cars)}
    layer = to_layer(STREETS, fields, findings.plane.to_map(streets.lines), findings.plane)
    width_m = streets.widths["width_m"].to_numpy()
    known = ~np.isnan(width_m)
    totals = {
        "stretches": len(length_m),
        "length_m": total(length_m),
        "mean_width_m": round(float(np.average(width_m[known], weights=length_m[known])), 1)
        if known.any()
        else None,
        "cars": None if findings.cars is None else total(cars),
    }
    uncounted = 0 if findings.cars is None else int(np.isnan(cars).sum())
    return Measured(layer, totals, {"stretches_without_car_count": uncounted})

"""Stretches of street, ours or the user's, with their widths and the cars along them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import WHOLLY_SCANNED, Places
from aerialscan.analysis.inputs.fields import beside
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import Measured, integers, to_layer, total
from aerialscan.analysis.parking.capacity import kerb_capacity
from aerialscan.analysis.streets.centrelines import centrelines
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.analysis.streets.sections import BAY_DEPTH_M, SIDES, STEP_M, Course, Roadway, Sections
from aerialscan.results.contract import CARS, STREETS

OWN_PREFIX = "street_"
"""For the user's fields whose names are ours too."""
_OVER_KERB_M = 1.0
"""A car with two wheels on the sidewalk has its centre up to this far from the street."""
_BEYOND_KERB_M = 8.0
"""A speck of street that has no line of its own does not lend its cars to one that is farther off."""
_USUAL_HALF_WIDTH_M = 4.0
_MOSTLY = 0.5


@dataclass(frozen=True)
class Stretches:
    """The rows of `streets`."""

    lines: np.ndarray
    sections: Sections
    own_fields: pandas.DataFrame = field(default_factory=pandas.DataFrame)
    on_map: np.ndarray | None = None
    """The user's own lines, in the result's CRS. None for ours."""
    not_scanned: int = 0
    """How many more lines the user's files have."""

    def __len__(self) -> int:
        return len(self.lines)

    def sum_m(self, counts: np.ndarray | bool = True) -> np.ndarray:
        """For each row, the length of those of its stations that count."""
        course = self.sections.course
        return np.bincount(course.row, course.step_m * counts, len(self))

    @cached_property
    def is_found(self) -> np.ndarray:
        """Whether a street was found along most of the scanned part of each line."""
        on_street = (~np.isnan(self.sections.kerb_m) | self.sections.in_mouth).any(1)
        return (self.on_map is None) | (
            (self.sum_m(on_street) >= _MOSTLY * self.sum_m()) & (self.sum_m() > 0)
        )

    @cached_property
    def width_m(self) -> np.ndarray:
        return np.where(self.is_found, self.sections.median_width_m(len(self)), np.nan).round(2)

    def count(self, car_xy: np.ndarray, findings: Findings) -> np.ndarray:
        """Each of these cars counts for the nearest stretch. NaN for one that was not scanned for them."""
        course = self.sections.course
        if findings.cars is None or not len(course):
            return np.full(len(self), np.nan)
        stations = np.flatnonzero(self.is_found[course.row])
        distance_m, nearest = cKDTree(self.sections.middle[stations], balanced_tree=False).query(car_xy)
        distance_m, nearest = distance_m[np.isfinite(distance_m)], stations[nearest[np.isfinite(distance_m)]]
        half_width_m = np.nan_to_num(self.sections.kerb_m[nearest].mean(1), nan=_USUAL_HALF_WIDTH_M)
        cars = np.bincount(course.row[nearest[distance_m < half_width_m + _BEYOND_KERB_M]], None, len(self))
        is_known = self.is_found & self.was_scanned_for_cars(findings, shapely.length(self.lines))
        return np.where(is_known, cars, np.nan)

    def was_scanned_for_cars(self, findings: Findings, length_m: np.ndarray) -> np.ndarray:
        """Whether all but a little of this length of each line was."""
        seen_m = self.sum_m(findings.scanned_for(CARS).holds(self.sections.course.xy))
        if CARS not in findings.scanned:  # the scan reached beyond its outermost features
            return (seen_m > 0) & (findings.cars is not None)
        return (seen_m > 0) & (seen_m >= np.minimum(WHOLLY_SCANNED * length_m, length_m - STEP_M))


class Streets:
    """The network that the street polygons make. `scanned` is None where it is unknown."""

    def __init__(self, surface: Places, scanned: Places | None, bays: Places | None = None) -> None:
        scan_edge = ScanEdge(scanned)
        self._network = network = centrelines(surface.shapes, scan_edge)
        self.lines = network.lines
        self.roadway = Roadway(surface, network.kerbs, bays or Places(np.array([], object)), scan_edge)
        course = Course.along(self.lines, np.arange(len(self.lines)))
        reach_m = 0.75 * network.widest_m[course.row] + BAY_DEPTH_M / 2
        self.stretches = Stretches(self.lines, self.roadway.sections(course, reach_m))

    def cars(self, findings: Findings, lots: Places) -> np.ndarray:
        """Those on each stretch that are not in a lot. NaN if it was not scanned for them."""
        xy = findings.car_xy[~lots.holds(findings.car_xy)]
        return self.stretches.count(xy[self.roadway.surface.is_near(xy, _OVER_KERB_M)], findings)

    def capacity(self) -> np.ndarray:
        kerb_m = (shapely.length(self.lines) - self._network.junction_m.sum(1)).clip(0)
        return kerb_capacity(kerb_m, self.stretches.width_m)

    def ribbons(self) -> np.ndarray:
        """Each stretch as a polygon of its width."""
        width_m = np.where(np.isnan(self.stretches.width_m), self._network.widest_m, self.stretches.width_m)
        return shapely.buffer(self.lines, width_m / 2, quad_segs=2, cap_style="flat")


def streets_layer(
    stretches: Stretches, car_xy: np.ndarray, sidewalks: pandas.DataFrame, findings: Findings
) -> Measured:
    """`car_xy` has the cars at kerbs and in lanes, and `sidewalks` a row for each stretch and side."""
    length_m, width_m = shapely.length(stretches.lines), stretches.width_m
    scanned_m, cars = stretches.sum_m(), stretches.count(car_xy, findings)
    sidewalk_m = (
        sidewalks["sidewalk_m"].mask(sidewalks["sidewalk_share"] < _MOSTLY, 0).to_numpy().reshape(-1, 2)
    )
    ours = {
        "length_m": length_m.round(1),
        "width_m": width_m,
        **{f"sidewalk_{side}_m": sidewalk_m[:, column] for column, side in enumerate(SIDES)},
        "cars": integers(cars),
    }
    left_out = {"stretches_without_car_count": 0 if findings.cars is None else int(np.isnan(cars).sum())}
    on_map = stretches.on_map
    if on_map is None:
        on_map = findings.plane.to_map(stretches.lines)
    else:
        ours["scanned"] = (scanned_m / length_m).round(2)
        left_out["streets_not_found"] = int((~stretches.is_found).sum())
        left_out["streets_not_scanned"] = stretches.not_scanned
    layer = to_layer(
        STREETS, {**beside(stretches.own_fields, ours, OWN_PREFIX), **ours}, on_map, findings.plane
    )
    known = ~np.isnan(width_m)
    totals = {
        "stretches": len(stretches),
        "length_m": total(scanned_m),
        "mean_width_m": round(float(np.average(width_m[known], weights=scanned_m[known])), 1)
        if known.any()
        else None,
        "cars": None if findings.cars is None else total(cars),
    }
    return Measured(layer, totals, left_out)

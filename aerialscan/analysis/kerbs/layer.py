"""The layer `kerbs`: a row for each street and side."""

from functools import cached_property

import numpy as np
import pandas
import shapely

from aerialscan.analysis.batches import batches
from aerialscan.analysis.inputs.fields import beside
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.kerbs.points import KerbPoints
from aerialscan.analysis.kerbs.spaces import KerbCars, spaces
from aerialscan.analysis.layers import Measured, integers, ratio, to_layer, total
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.analysis.sidewalks.beside_kerbs import sidewalks_beside
from aerialscan.analysis.streets.sections import SIDES
from aerialscan.analysis.streets.stretches import OWN_PREFIX, Stretches
from aerialscan.results.contract import KERBS

_REACH_M = 7.0
"""From a car to the kerb that it counts for: a row of bays, or the corner of a junction."""
_SMOOTH_M = 0.4
_GUESSED_M = 3.0
"""A kerb that was not found is drawn this far from its street's line."""


class Kerbs:
    def __init__(self, stretches: Stretches, findings: Findings) -> None:
        self.stretches, self._findings = stretches, findings
        self.points = points = KerbPoints.of(stretches.sections)
        self._is_kerb = points.is_kerb & stretches.is_found[points.kerb // 2]
        has_kerb = np.bincount(points.kerb, self._is_kerb, len(self)) > 0
        in_mouth_m = np.bincount(points.kerb, points.step_m * points.in_mouth, len(self))
        is_all_junction = in_mouth_m > stretches.sum_m().repeat(2) / 2
        self.is_known = stretches.is_found.repeat(2) & (has_kerb | is_all_junction)
        self._has_kerb = has_kerb

    def __len__(self) -> int:
        return 2 * len(self.stretches)

    @cached_property
    def lines(self) -> np.ndarray:
        """Each runs as its street does, from its first kerb to its last, and straight on past any gaps."""
        points = self.points
        drawn = np.flatnonzero(self._is_kerb | ~self._has_kerb[points.kerb])
        lines = np.full(len(self), shapely.LineString(), object)
        if not len(drawn):
            return lines
        first = np.flatnonzero(np.diff(points.run[drawn], prepend=-1))
        cuts = np.unique(first[np.searchsorted(first, [some.start for some in batches(first[-1] + 1)])])
        parts = np.concatenate([self._unbroken_lines(some) for some in np.split(drawn, cuts[1:])])
        kerb = points.kerb[drawn[first]]
        order = np.argsort(kerb, kind="stable")
        return shapely.multilinestrings(parts[order], indices=kerb[order], out=lines)

    def _unbroken_lines(self, drawn: np.ndarray) -> np.ndarray:
        """One for each run of these kerb points."""
        points, course = self.points, self.stretches.sections.course
        station, run = drawn % len(course), points.run[drawn]
        guessed = course.xy[station] + points.outward[drawn] * _GUESSED_M
        xy = np.where(self._has_kerb[points.kerb[drawn], None], points.xy[drawn], guessed)
        # A point stands for a step of kerb, so each line goes on by half a step at both ends.
        first, last = np.flatnonzero(np.diff(run, prepend=-1)), np.flatnonzero(np.diff(run, append=-1))
        half_step = course.ahead[station] * course.step_m[station, None] / 2
        xy = np.concatenate([(xy - half_step)[first], xy, (xy + half_step)[last]])
        part = np.unique(np.concatenate([run[first], run, run[last]]), return_inverse=True)[1]
        order = np.argsort(part, kind="stable")
        return shapely.simplify(shapely.linestrings(xy[order], indices=part[order]), _SMOOTH_M)

    @cached_property
    def sidewalks(self) -> pandas.DataFrame:
        is_left = np.arange(len(self)) % 2 == 0
        return sidewalks_beside(np.where(self._has_kerb, self.lines, np.array(None)), is_left, self._findings)

    def cars_at(self, is_parked_at_kerb: np.ndarray) -> KerbCars:
        """Those of these cars that a kerb is near enough to."""
        nearest = self.points.nearest(self._findings.car_xy[is_parked_at_kerb], self._is_kerb)
        is_near = np.hypot(nearest.inside_m, nearest.along_m) <= _REACH_M
        point, heading = nearest.point[is_near], self._findings.car_heading[is_parked_at_kerb][is_near]
        return KerbCars(point, np.abs((heading * self.points.outward[point]).sum(1)))


def kerbs_layer(
    kerbs: Kerbs, is_parked_at_kerb: np.ndarray, no_parking: np.ndarray, lots: np.ndarray, findings: Findings
) -> Measured:
    """The figures are of the part of each street that was scanned, which is the part that is drawn."""
    stretches, cars = kerbs.stretches, kerbs.cars_at(is_parked_at_kerb)
    room = np.where(
        kerbs.is_known, spaces(kerbs.points, len(kerbs), cars, no_parking, lots, findings), np.nan
    )
    is_counted = kerbs.is_known & stretches.was_scanned_for_cars(findings, stretches.sum_m()).repeat(2)
    parked = np.where(is_counted, np.bincount(kerbs.points.kerb[cars.point], minlength=len(kerbs)), np.nan)
    length_m = np.where(kerbs.is_known, shapely.length(kerbs.lines), np.nan)
    street = np.arange(len(kerbs)) // 2
    ours = {
        "street_fid": street + 1,
        "side": np.array(SIDES * len(stretches), object),
        "length_m": length_m.round(1),
        "spaces": integers(room),
        "parked": integers(parked),
        "occupancy": ratio(parked, room),
        **kerbs.sidewalks,
    }
    own = beside(stretches.own_fields, ours, OWN_PREFIX)
    own = own.iloc[street].reset_index(drop=True) if len(own.columns) else own
    layer = to_layer(KERBS, {**own, **ours}, findings.plane.to_map(kerbs.lines), findings.plane)

    counted = kerbs.is_known if findings.cars is None else is_counted
    totals = {
        "sides": int(counted.sum()),
        "length_m": total(np.where(counted, length_m, np.nan)),
        "spaces": total(np.where(counted, room, np.nan)),
        "parked": None if findings.cars is None else total(parked),
        "occupancy": occupancy(parked, room),
    }
    left_out = {
        "kerbs_unknown": int((~counted).sum()),
        "kerb_cars_without_row": int(is_parked_at_kerb.sum() - np.nansum(parked)),
    }
    return Measured(layer, totals, left_out)

"""How many cars each kerb has room for."""

from typing import NamedTuple

import numpy as np
import pandas
import shapely

from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.kerbs.points import CAR_DEPTH_M, KerbPoints
from aerialscan.analysis.parking.capacity import (
    BAY_WIDTH_M,
    PARALLEL_BAY_M,
    ROW_DEPTH_M,
    WIDTH_FOR_KERBS_M,
    depth_m,
)

_CLEARANCE_M = 5.0
"""Kept free beside a junction, a crossing or a point such as a hydrant, as most traffic codes ask."""
_ASTRAY_M = 1.5
"""A city's drawing may lie this far off the imagery."""
_ON_SIDEWALK_M = 4.0
_SIGN_REACH_M = 8.0
_PAST_MIDDLE = 0.7
"""A line that is within this share of the street's width from both kerbs is meant for both."""
_ANGLED = 0.6
"""The sine of the angle to the kerb from which cars stand side by side."""
_SAME_LAYOUT_M = 4.0


class KerbCars(NamedTuple):
    point: np.ndarray
    """The kerb point at which each is parked."""
    slant: np.ndarray
    """The sine of its angle to the kerb."""


def forbidden(points: KerbPoints, no_parking: np.ndarray) -> np.ndarray:
    """Whether the user's polygons, lines or points rule out parking at each kerb point."""
    shapes = shapely.get_parts(shapely.get_parts(no_parking))
    signs, lines, zones = (shapes[shapely.get_dimensions(shapes) == dimension] for dimension in range(3))
    nearest = points.nearest(shapely.get_coordinates(signs))
    has_sign = np.zeros(len(points), bool)
    has_sign[nearest.point[np.hypot(nearest.inside_m, nearest.along_m) <= _SIGN_REACH_M]] = True
    past_middle_m = _PAST_MIDDLE * np.nan_to_num(points.across_m, nan=2 * CAR_DEPTH_M)
    return (
        (points.distance_m(has_sign) + points.step_m / 2 < _CLEARANCE_M)
        | points.meets(lines, past_middle_m, _ON_SIDEWALK_M)
        | points.meets(zones, CAR_DEPTH_M - _ASTRAY_M / 2, _ASTRAY_M)
    )


def spaces(
    points: KerbPoints,
    kerbs: int,
    cars: KerbCars,
    no_parking: np.ndarray,
    lots: np.ndarray,
    findings: Findings,
) -> np.ndarray:
    """Whole cars in each unbroken piece of free kerb, and at least those seen where parking is allowed.

    Kerb that the user's `lots` cover has its spaces there, and none here.
    """
    kept_clear = points.at_junction(findings.crossings)
    is_forbidden = forbidden(points, no_parking)
    is_free = points.is_kerb & ~is_forbidden & ~_is_in_lot(points, lots)
    clear_m = (points.distance_m(kept_clear) + points.step_m / 2 - _CLEARANCE_M).clip(0, points.step_m)
    is_free &= clear_m > 0

    starts = is_free & (np.diff(is_free, prepend=False) | (np.diff(points.run, prepend=-1) != 0))
    piece = np.cumsum(starts)[is_free] - 1
    # Half a step is added, since the ends of a piece are known no better.
    room = np.bincount(piece, (clear_m / _pitch_m(points, cars))[is_free]) + 0.5 / PARALLEL_BAY_M
    estimate = np.bincount(points.kerb[starts], np.floor(room), kerbs)
    seen = np.bincount(points.kerb[cars.point[~is_forbidden[cars.point]]], minlength=kerbs)
    return np.where(_has_room(points, seen, estimate), np.maximum(estimate, seen), 0)


def _is_in_lot(points: KerbPoints, lots: np.ndarray) -> np.ndarray:
    """A lot beside the street may overlap it by a little, and a row of bays may miss it by as much."""
    is_row = depth_m(lots) <= ROW_DEPTH_M[1]
    in_row = points.meets(lots[is_row], CAR_DEPTH_M, _ASTRAY_M / 2)
    return in_row | points.meets(lots[~is_row], CAR_DEPTH_M, -_ASTRAY_M)


def _pitch_m(points: KerbPoints, cars: KerbCars) -> np.ndarray:
    """The length of kerb that one car takes, which deep bays or angled cars show to be less."""
    is_angled = np.zeros(len(points), bool)
    is_angled[cars.point[cars.slant > _ANGLED]] = True
    side_by_side = (points.bay_m >= ROW_DEPTH_M[1]) | (points.distance_m(is_angled) < _SAME_LAYOUT_M)
    return np.where(side_by_side, BAY_WIDTH_M, PARALLEL_BAY_M)


def _has_room(points: KerbPoints, seen: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """A street with room for one row has it on the side with more cars, or else with more spaces.

    Two cars show that there is room whatever the width, but one may be a delivery.
    """
    street = points.kerb // 2
    across_m = pandas.Series(points.across_m).groupby(street).median().reindex(range(len(seen) // 2))
    rows = np.searchsorted(WIDTH_FOR_KERBS_M, across_m.fillna(np.inf), side="right").repeat(2)
    (left_seen, right_seen), (left, right) = seen.reshape(-1, 2).T, estimate.reshape(-1, 2).T
    left_is_first = np.where(left_seen == right_seen, left > right, left_seen > right_seen)
    is_first = np.column_stack([left_is_first, ~left_is_first]).ravel()
    return (rows + is_first >= 2) | (seen >= 2)

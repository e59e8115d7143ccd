"""Bays: the rows of them that a model calls parking, and the single ones that a city has surveyed."""

from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.parking.capacity import ROW_DEPTH_M, depth_m
from aerialscan.analysis.streets.outlines import Stations, left_of
from aerialscan.geo.matching import greedy_pairs

_SMALLEST_LOT_M2 = 45.0
"""A model's outline around one or two cars in a driveway stays under this."""
_CAR_WIDTH_M = 1.5
_ROW_AND_AISLE_M = 10.5
"""Anything shallower has no aisle of its own."""
_ALONGSIDE = 0.25
"""The share of its outline that a row of bays has in common with the street."""
_GAP_M = 0.7
_SINGLE_BAY_M2 = 22.0
_ASTRAY_M = 1.5
"""A survey may lie this far off the imagery."""
_OVER_LINE_M = 0.6
_BAYS_FOR_SHIFT = 8


class Parking(NamedTuple):
    lots: Places
    bays: Places
    """Rows along a street, which are part of its kerb."""


def told_apart(parking: Places | None, streets: Places | None) -> Parking:
    """A polygon that is one row deep and lies along a street is bays. A sliver elsewhere is nothing."""
    shapes = np.array([], object) if parking is None else parking.shapes
    deep_m = depth_m(shapes)
    is_bays = np.zeros(len(shapes), bool)
    if streets is not None:
        rows = np.flatnonzero(deep_m <= _ROW_AND_AISLE_M)
        outline = Stations.along(shapely.get_exterior_ring(shapely.orient_polygons(shapes[rows])), 1.5)
        on_street = streets.holds(outline.xy - left_of(outline.ahead) * _GAP_M)
        is_bays[rows] = np.bincount(outline.line, on_street) >= _ALONGSIDE * np.bincount(outline.line)
    is_large = shapely.area(shapes) >= _SMALLEST_LOT_M2
    is_bays &= is_large | (deep_m <= ROW_DEPTH_M[1])  # or it is the end of a driveway
    is_lot = ~is_bays & is_large & (deep_m >= _CAR_WIDTH_M)
    return Parking(Places(shapes[is_lot]), Places(shapes[is_bays]))


def surveyed_lot_of(car_xy: np.ndarray, lots: Places) -> np.ndarray:
    """For each car, its lot or -1, where a bay is narrower than the survey is off the imagery.

    Single bays are paired with cars one to one, nearest first. The median step from a bay to its car is
    the survey's shift, and they are paired again without it, so that an empty bay takes no passing car.
    """
    shapes = lots.shapes
    single = np.flatnonzero(shapely.area(shapes) <= _SINGLE_BAY_M2)
    narrow = np.flatnonzero(depth_m(shapes) <= ROW_DEPTH_M[1])
    car, bay = _paired(car_xy, shapes[single], _ASTRAY_M)
    shifted_xy, slack_m = car_xy, _ASTRAY_M / 1.5
    if len(car) >= _BAYS_FOR_SHIFT:
        steps = car_xy[car] - shapely.get_coordinates(shapely.centroid(shapes[single[bay]]))
        shifted_xy, slack_m = car_xy - np.median(steps, axis=0), _OVER_LINE_M

    lot = lots.smallest_holding(car_xy)
    outside = np.flatnonzero(lot < 0)
    rows = np.setdiff1d(narrow, single)
    near, row = shapely.STRtree(shapes[rows]).query_nearest(shapely.points(shifted_xy[outside]), slack_m)
    lot[outside[near]] = rows[row]
    car, bay = _paired(shifted_xy, shapes[single], slack_m)
    lot[np.isin(lot, single[bay])] = -1
    lot[car] = single[bay]
    return lot


def _paired(car_xy: np.ndarray, bays: np.ndarray, slack_m: float) -> tuple[np.ndarray, np.ndarray]:
    points = shapely.points(car_xy)
    car, bay = shapely.STRtree(bays).query(points, "dwithin", slack_m)
    kept = greedy_pairs(car, bay, shapely.distance(points[car], shapely.centroid(bays)[bay]))
    return car[kept], bay[kept]

"""Telling the cars that are parked at a kerb from those in a lane.

One picture shows no motion. But a parked car stands about a metre from the kerb where a driver keeps two,
and cars stand nose to tail only when they are parked or queue at a junction. A model's street edge is
often half a metre out, so a car in a row is judged with its row. Nothing depends on the driving side.
"""

from typing import NamedTuple

import numpy as np

from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.kerbs.neighbours import in_line, parallel_pairs, side_by_side
from aerialscan.analysis.kerbs.points import KerbPoints
from aerialscan.analysis.streets.outlines import left_of
from aerialscan.analysis.streets.sections import Roadway
from aerialscan.geo.components import connected_components

_BESIDE_KERB_M = 2.5
"""A car that is farther past the end of a kerb is in a junction, or on a street without a centreline."""
_ALONE_SHARE, _ALONE_M = 0.21, (1.6, 1.8)
"""The widest gap of a lone parked car: this share of the street's width, within these limits."""
_AT_JUNCTION_M = 1.2
_FOLLOWING_M, _IN_LOOSE_ROW_M = 13.0, 2.2
"""Drivers keep more than the first distance, so cars within it may have the second as their gap."""
_IN_ROW_M = 2.7
_OVER_KERB_M = 2.0
_BEYOND_CYCLE_LANE_M = 8.0
_TIGHT_CARS, _TIGHT_M = 4, 6.6
"""So many cars, so close from centre to centre, are parked even away from the kerb. Queues are looser."""
_TIGHTEST_QUEUE_M = 5.6
_STOP_LINE_M = 4.5
"""The point this far ahead of a queue's first car is at the junction or crossing."""
_SAME_LINE_M, _SAME_LINE_REACH_M = 1.0, 30.0
_ANGLED = 0.6
"""The sine of the angle to the kerb from which a car cannot be driving along it."""
_NOSE_IN_M = 3.5
_BAYS_IN_ROW = 3
_DRIVEWAY_M = 4.0
"""Nobody could pass a car that is parked in a narrower street, so it stands in a driveway."""
_NEXT_LANE_M = (1.7, 4.2)
_ALONGSIDE_M = 5.0


class Standing(NamedTuple):
    at_kerb: np.ndarray
    in_lane: np.ndarray
    in_bays: np.ndarray
    """Side by side on ground that the model took for street, away from any kerb."""


class _Evidence(NamedTuple):
    on_street: np.ndarray
    in_bay: np.ndarray
    gap_m: np.ndarray
    """From the car's centre to the kerb. Negative behind it, and infinite if none is beside the car."""
    across_m: np.ndarray
    to_kerb: np.ndarray
    """A unit vector, or zero."""
    faces_junction: np.ndarray


def standing(findings: Findings, roadway: Roadway | None, kerbs: KerbPoints, in_lot: np.ndarray) -> Standing:
    xy, heading = findings.car_xy, findings.car_heading
    seen = _evidence(findings, roadway, kerbs)
    is_angled = np.abs((heading * seen.to_kerb).sum(1)) > _ANGLED
    is_outside = _is_outside_another(xy, heading, seen)
    is_along = ~is_angled & (seen.gap_m > -_OVER_KERB_M) & ~is_outside
    along_kerb = is_along & _is_near_enough(xy, heading, seen, is_outside)
    along_kerb |= is_along & _is_in_line_with(along_kerb, xy, heading) & (seen.gap_m < _IN_ROW_M)

    group = connected_components(len(xy), *side_by_side(xy, heading))
    in_group = np.bincount(group)[group] >= _BAYS_IN_ROW
    nose_in = is_angled & (np.abs(seen.gap_m) < _NOSE_IN_M) & (seen.on_street | in_group)
    # A row along the street is at its kerb even where the model joined it to a lot.
    one, other = in_line(xy, heading)
    in_row = np.isin(np.arange(len(xy)), one[along_kerb[other]]) & (np.bincount(group)[group] == 1)
    at_kerb = seen.in_bay | (along_kerb & in_row) | ((along_kerb | nose_in) & ~in_lot)
    in_bays = seen.on_street & ~at_kerb & in_group & (is_angled | ~seen.to_kerb.any(1))
    in_lane = seen.on_street & ~at_kerb & ~in_bays
    blocks_way = seen.on_street & (seen.across_m > 0) & (seen.across_m < _DRIVEWAY_M)
    return Standing(at_kerb & ~blocks_way, in_lane, in_bays)


def _evidence(findings: Findings, roadway: Roadway | None, kerbs: KerbPoints) -> _Evidence:
    xy, heading = findings.car_xy, findings.car_heading
    nearest = kerbs.nearest(xy)
    is_beside = nearest.along_m < _BESIDE_KERB_M
    gap_m, to_kerb, across_m = (
        np.where(is_beside, nearest.inside_m, np.inf),
        np.zeros(xy.shape),
        np.zeros(len(xy)),
    )
    to_kerb[is_beside] = kerbs.outward[nearest.point[is_beside]]
    across_m[is_beside] = np.nan_to_num(kerbs.across_m[nearest.point[is_beside]])

    ahead = kerbs.nearest(xy + np.nan_to_num(heading) * _STOP_LINE_M)
    faces_junction = np.isfinite(ahead.along_m)
    to_junction_m = kerbs.distance_m(kerbs.at_junction(findings.crossings))
    faces_junction[faces_junction] = to_junction_m[ahead.point[faces_junction]] < _BESIDE_KERB_M

    if roadway is None:
        on_street, in_bay = is_beside & (gap_m > 0), np.zeros(len(xy), bool)
    else:
        on_street, in_bay = roadway.surface.holds(xy), roadway.bays.holds(xy)
        # Without a kerb, the street's own edge beside the car must do.
        cars = np.flatnonzero(on_street & ~is_beside & ~np.isnan(heading[:, 0]))
        for way in (1, -1):
            hits = roadway.edges.cast(xy[cars], way * left_of(heading[cars]), _IN_ROW_M)
            gap_m[cars] = np.minimum(gap_m[cars], hits.first(entering=False))
    return _Evidence(on_street, in_bay, gap_m, across_m, to_kerb, faces_junction)


def _is_near_enough(
    xy: np.ndarray, heading: np.ndarray, seen: _Evidence, is_outside: np.ndarray
) -> np.ndarray:
    """To the kerb, for a parked car. A row may stand farther out than a lone car, unless it is a queue."""
    one, other = in_line(xy, heading)
    row = connected_components(len(xy), one, other)

    def row_sum(values: np.ndarray) -> np.ndarray:
        return np.bincount(row, values)[row]

    step = xy[other] - xy[one]
    is_first = ~np.isin(np.arange(len(xy)), one[(step * heading[one]).sum(1) > 0])
    cars = row_sum(np.ones(len(xy)))
    neighbours, apart_m = (np.bincount(one, each, len(xy)) for each in (None, np.linalg.norm(step, axis=1)))
    spacing_m = row_sum(apart_m) / np.maximum(row_sum(neighbours), 1)
    is_queue = (row_sum(is_first & seen.faces_junction) > 0) & (spacing_m > _TIGHTEST_QUEUE_M)
    is_tight = (cars >= _TIGHT_CARS) & (spacing_m <= _TIGHT_M) & (row_sum(is_outside) < cars / _TIGHT_CARS)

    has_gap = np.isfinite(seen.gap_m)
    row_gap_m = row_sum(np.where(has_gap, seen.gap_m, 0)) / np.maximum(row_sum(has_gap), 1)
    row_gap_m[row_sum(has_gap) < cars / 2] = np.inf
    alone_m = (_ALONE_SHARE * seen.across_m).clip(*_ALONE_M)
    alone_m[np.isin(np.arange(len(xy)), in_line(xy, heading, _FOLLOWING_M)[0]) & (cars == 1)] = (
        _IN_LOOSE_ROW_M
    )
    alone_m[seen.faces_junction & (cars == 1)] = _AT_JUNCTION_M
    limit_m = np.select([is_queue, is_tight, cars > 1], [alone_m, _BEYOND_CYCLE_LANE_M, _IN_ROW_M], alone_m)
    return (row_gap_m < limit_m) | (seen.gap_m < _AT_JUNCTION_M)


def _is_in_line_with(is_parked: np.ndarray, xy: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Nobody drives along a line in which cars are parked."""
    one, other, _, left_m = parallel_pairs(xy, heading, _SAME_LINE_REACH_M)
    return np.isin(np.arange(len(xy)), other[is_parked[one] & (np.abs(left_m) < _SAME_LINE_M)])


def _is_outside_another(xy: np.ndarray, heading: np.ndarray, seen: _Evidence) -> np.ndarray:
    """Whether a car of the street stands between this one and the kerb."""
    one, other, ahead_m, _ = parallel_pairs(xy, heading, np.hypot(_NEXT_LANE_M[1], _ALONGSIDE_M))
    kerbwards_m = ((xy[other] - xy[one]) * seen.to_kerb[one]).sum(1)
    is_between = (kerbwards_m > _NEXT_LANE_M[0]) & (kerbwards_m < _NEXT_LANE_M[1])
    is_of_street = seen.on_street | seen.in_bay | (np.abs(seen.gap_m) < _OVER_KERB_M)
    is_between &= (np.abs(ahead_m) < _ALONGSIDE_M) & is_of_street[other]
    return np.isin(np.arange(len(xy)), one[is_between])

"""Cross-sections of streets, every two metres along lines that need not lie in their middle.

Arrays with two columns hold the left and the right side. Each distance is measured outwards from the
line, so it is negative where the line runs beyond that side of the street.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import Places
from aerialscan.analysis.batches import batches
from aerialscan.analysis.streets.outlines import Outlines, Stations, cross, left_of
from aerialscan.analysis.streets.scan_edge import ScanEdge

STEP_M = 2.0
SIDES = ("left", "right")
BAY_DEPTH_M = 8.5
"""The farthest that a kerb is put behind the street for a row of bays."""
_MOUTH_M = 6.5
"""Where a street widens by more on one side, another street joins it."""
_ASTRAY_M = 6.0
"""A line may run this far outside its street."""
_BAY_GAP_M = 0.7
_SMOOTH_STEPS = 5
_ACROSS = 0.5
"""The sine of the angle from which another line crosses this one, rather than runs beside it."""


@dataclass(frozen=True)
class Course:
    """Stations on the scanned parts of lines."""

    xy: np.ndarray
    ahead: np.ndarray
    step_m: np.ndarray
    row: np.ndarray
    """The street that each belongs to."""
    run: np.ndarray
    """Numbers each unbroken series of stations."""

    @staticmethod
    def along(lines: np.ndarray, row: np.ndarray, scanned: Places | None = None) -> "Course":
        stations = Stations.along(lines, STEP_M)
        step_m = 2 * stations.along_m[np.searchsorted(stations.line, stations.line)]
        kept = np.arange(len(step_m)) if scanned is None else np.flatnonzero(scanned.holds(stations.xy))
        line = stations.line[kept]
        starts = (np.diff(line, prepend=-1) != 0) | (np.diff(kept, prepend=-2) != 1)
        row, run = row[line].astype(np.int32), np.cumsum(starts, dtype=np.int32) - 1
        return Course(stations.xy[kept], stations.ahead[kept], step_m[kept], row, run)

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def outward(self) -> np.ndarray:
        """As (station, side, xy)."""
        return left_of(self.ahead)[:, None] * np.array([[1], [-1]])

    def at(self, outward_m: np.ndarray) -> np.ndarray:
        """A point on each side, as (station, side, xy)."""
        return self.xy[:, None] + self.outward * outward_m[:, :, None]


@dataclass(frozen=True)
class Sections:
    course: Course
    width_m: np.ndarray
    """Of the carriageway, without bays beside it. NaN unless both its edges were seen."""
    kerb_m: np.ndarray
    """Smoothed, and behind any bays. NaN where the side has no kerb that is known."""
    bay_m: np.ndarray
    in_mouth: np.ndarray
    """Where another street joins. `kerb_m` runs straight on past it."""

    @property
    def middle(self) -> np.ndarray:
        offset_m = np.nan_to_num((self.kerb_m[:, 0] - self.kerb_m[:, 1]) / 2)
        return self.course.xy + self.course.outward[:, 0] * offset_m[:, None]

    def median_width_m(self, rows: int) -> np.ndarray:
        clear = ~self.in_mouth.any(1)
        medians = pandas.Series(self.width_m[clear]).groupby(self.course.row[clear]).median()
        return medians.reindex(range(rows)).to_numpy(float)


@dataclass(frozen=True)
class Roadway:
    """The street polygons, and the rows of marked bays beside them."""

    surface: Places
    edges: Outlines
    bays: Places
    scan_edge: ScanEdge

    def sections(self, course: Course, reach_m: np.ndarray | float) -> Sections:
        """`reach_m` is the farthest that an edge may be from its line."""
        edge_m, median_m, is_astray = self._edges_m(course, np.broadcast_to(reach_m, len(course)))
        is_finite = np.isfinite(edge_m)
        edge = course.at(np.where(is_finite, edge_m, 0))
        edge_m[is_finite & self.scan_edge.is_near(edge)] = np.nan

        usual_m = (
            pandas.DataFrame(np.where(np.isinf(edge_m), np.nan, edge_m)).groupby(course.run).quantile(0.35)
        )
        in_mouth = np.isinf(edge_m) | (edge_m > usual_m.to_numpy().reshape(-1, 2)[course.run] + _MOUTH_M)
        edge_m[in_mouth] = np.nan
        bay_m = np.where(np.isnan(edge_m), np.nan, self._bays_m(edge, course.outward))
        kerb_m = running_median(edge_m + bay_m, course.run)
        sections = Sections(course, edge_m.sum(1) - median_m, kerb_m, np.nan_to_num(bay_m), in_mouth)
        return shared_out(sections, is_astray)

    def _edges_m(self, course: Course, reach_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The street's edges, the width of any median that the line runs in, and if it runs off the street.

        An edge is infinite where it is out of reach, and NaN where there is no street.
        """
        hits = self.edges.cast(course.xy.repeat(2, 0), course.outward.reshape(-1, 2), reach_m.repeat(2))
        enter_m, leave_m = (hits.first(entering=way).reshape(-1, 2) for way in (True, False))
        is_inside = np.asarray((leave_m < enter_m).any(1))
        met_nothing = np.isinf(np.minimum(enter_m, leave_m)).all(1)
        is_inside[met_nothing] = self.surface.holds(course.xy[met_nothing])

        is_beside = ~is_inside[:, None] & (enter_m <= _ASTRAY_M)
        opposite_m = np.where(is_beside, -enter_m, np.nan)[:, ::-1]
        edge_m = np.where(is_inside[:, None] | is_beside, leave_m, opposite_m)
        return edge_m, np.where(is_beside.all(1), enter_m.sum(1), 0), ~is_inside

    def _bays_m(self, edge: np.ndarray, outward: np.ndarray) -> np.ndarray:
        if not len(self.bays):
            return np.zeros(edge.shape[:2])
        origin = (edge - outward * _BAY_GAP_M).reshape(-1, 2)
        hits = Outlines(self.bays.shapes).cast(origin, outward.reshape(-1, 2), BAY_DEPTH_M + 3 * _BAY_GAP_M)
        depth_m = (hits.first(entering=False) - _BAY_GAP_M).clip(0, BAY_DEPTH_M)
        depth_m[hits.first(entering=True) > 2 * _BAY_GAP_M] = 0
        # Two carriageways share the bays between them.
        rays = np.flatnonzero(depth_m)
        beyond = origin[rays] + outward.reshape(-1, 2)[rays] * (depth_m[rays, None] + 2 * _BAY_GAP_M)
        depth_m[rays[self.surface.holds(beyond)]] /= 2
        return depth_m.reshape(-1, 2)


def running_median(values: np.ndarray, run: np.ndarray) -> np.ndarray:
    """Of the known values nearby in the same run, so it also fills short gaps. As (station, side)."""
    medians = np.empty(values.shape)
    for some in batches(len(run)):
        window = np.arange(some.start, some.stop)[:, None] + np.arange(-_SMOOTH_STEPS, _SMOOTH_STEPS + 1)
        in_run = (window >= 0) & (window < len(run)) & (run.take(window, mode="clip") == run[some, None])
        ordered = np.sort(np.where(in_run[..., None], values.take(window, 0, mode="clip"), np.nan), axis=1)
        known = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
        medians[some] = np.take_along_axis(ordered, known // 2, 1)[:, 0]
    return medians


def shared_out(sections: Sections, is_astray: np.ndarray) -> Sections:
    """Give each piece of kerb to the nearest line alone, and open a mouth where a line crosses a kerb.

    Cities draw two lines on one wide street, and paths beside it. A line that runs off the street
    (`is_astray`) claims it only if no other line is nearer to its middle.
    """
    course, kerb_m = sections.course, sections.kerb_m.copy()
    if not len(course):
        return sections
    _, nearest = _Claimants(course, np.ones(len(course), bool)).nearest(sections.middle[is_astray])
    kerb_m[np.flatnonzero(is_astray)[_runs_beside(course, np.flatnonzero(is_astray), nearest)]] = np.nan

    may_claim = ~is_astray | ~np.isnan(kerb_m).all(1)
    claimants, kerb_xy, in_mouth = _Claimants(course, may_claim), course.at(kerb_m), sections.in_mouth.copy()
    for some in batches(len(course)):
        station, side = np.nonzero(~np.isnan(kerb_m[some]))
        station += some.start
        distance_m, nearest = claimants.nearest(kerb_xy[station, side])
        beside = _runs_beside(course, station, nearest)
        half_width_m = np.nan_to_num(sections.kerb_m[nearest].mean(1), nan=STEP_M)
        crosses = (course.run[nearest] != course.run[station]) & ~beside & (distance_m < half_width_m)
        in_mouth[station[crosses], side[crosses]] = True
        # The next piece of the same street is nearer only by a hair, on the inside of a bend.
        sideways_m = np.abs(cross(course.ahead[station], course.xy[nearest] - course.xy[station]))
        along_m = np.abs(((course.xy[nearest] - course.xy[station]) * course.ahead[station]).sum(1))
        taken = beside & ((sideways_m > STEP_M / 2) | (along_m < course.step_m[station] * 0.6))
        kerb_m[station[taken], side[taken]] = np.nan
    width_m = np.where(np.isnan(kerb_m).all(1), np.nan, sections.width_m)
    return replace(sections, width_m=width_m, kerb_m=kerb_m, in_mouth=in_mouth)


class _Claimants:
    """Stations. A few centimetres of height let the first of two lines win, where one was drawn twice."""

    def __init__(self, course: Course, among: np.ndarray) -> None:
        height_m = 0.05 * np.sqrt(course.run / (course.run[-1] + 1))
        self._tree = cKDTree(np.column_stack([course.xy, height_m])[among], balanced_tree=False)
        self._stations = np.flatnonzero(among)

    def nearest(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to a station, and which it is."""
        distance_m, nearest = self._tree.query(np.column_stack([xy, np.zeros(len(xy))]))
        return distance_m, self._stations[nearest]


def _runs_beside(course: Course, station: np.ndarray, other: np.ndarray) -> np.ndarray:
    is_parallel = np.abs(cross(course.ahead[station], course.ahead[other])) < _ACROSS
    return is_parallel & (course.run[station] != course.run[other])

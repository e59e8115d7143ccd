"""The kerbs as points, each with the way out of the street."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import Places
from aerialscan.analysis.batches import batches
from aerialscan.analysis.streets.outlines import cross
from aerialscan.analysis.streets.sections import Sections

CAR_DEPTH_M = 2.5
"""How far into the street a parked car reaches."""


class Nearest(NamedTuple):
    """A kerb point for each car. Distances are infinite if there is none."""

    point: np.ndarray
    inside_m: np.ndarray
    """From the kerb into the street. Negative behind the kerb."""
    along_m: np.ndarray
    """More than half a step only past the end of a kerb."""


@dataclass(frozen=True)
class KerbPoints:
    """All left sides, and then all right sides, station by station."""

    xy: np.ndarray
    """NaN where no kerb is known."""
    outward: np.ndarray
    step_m: np.ndarray
    kerb: np.ndarray
    """The row of `kerbs`: twice the street's, and one more on the right."""
    run: np.ndarray
    in_mouth: np.ndarray
    bay_m: np.ndarray
    across_m: np.ndarray
    """To the opposite kerb."""

    @staticmethod
    def of(sections: Sections) -> "KerbPoints":
        course = sections.course
        return KerbPoints(
            course.at(sections.kerb_m).swapaxes(0, 1).reshape(-1, 2),
            course.outward.swapaxes(0, 1).reshape(-1, 2),
            np.tile(course.step_m, 2),
            np.append(2 * course.row, 2 * course.row + 1),
            np.append(course.run, course.run + len(course)),
            sections.in_mouth.T.ravel(),
            sections.bay_m.T.ravel(),
            np.tile(sections.kerb_m.sum(1), 2),
        )

    def __len__(self) -> int:
        return len(self.xy)

    @property
    def is_kerb(self) -> np.ndarray:
        return ~np.isnan(self.xy[:, 0]) & ~self.in_mouth

    def nearest(self, xy: np.ndarray, among: np.ndarray | bool = True) -> Nearest:
        points = np.flatnonzero(self.is_kerb & among)
        if not len(points):
            return Nearest(np.zeros(len(xy), int), *np.full((2, len(xy)), np.inf))
        point = points[cKDTree(self.xy[points], balanced_tree=False).query(xy)[1]]
        step, outward = self.xy[point] - xy, self.outward[point]
        return Nearest(point, (step * outward).sum(1), np.abs(cross(step, outward)))

    def at_junction(self, crossings: Places | None) -> np.ndarray:
        """Whether each point is in the mouth of a street, or at the end of a crossing."""
        return (
            self.in_mouth
            if crossings is None
            else self.in_mouth | self.meets(crossings.shapes, CAR_DEPTH_M, 0)
        )

    def distance_m(self, marked: np.ndarray) -> np.ndarray:
        """From each point along its kerb to the edge of the nearest marked one. Infinite if there is none."""
        along_m, here = np.cumsum(self.step_m), np.arange(len(self), dtype=np.int32)
        before = np.maximum.accumulate(np.where(marked, here, 0))
        after = np.minimum.accumulate(np.where(marked, here, len(self) - 1)[::-1])[::-1]
        distances_m = [
            np.where(marked[other] & (self.run[other] == self.run), np.abs(along_m[other] - along_m), np.inf)
            for other in (before, after)
        ]
        return (np.minimum(*distances_m) - self.step_m / 2).clip(0)

    def meets(self, shapes: np.ndarray, inside_m: np.ndarray | float, behind_m: float) -> np.ndarray:
        """Whether a shape touches each point's cross-section, from within the street to behind the kerb."""
        met = np.zeros(len(self), bool)
        tree, inside_m = shapely.STRtree(shapes), np.broadcast_to(inside_m, len(self))
        shapely.prepare(shapes)  # one zone can have as many corners as a district
        all_points = np.flatnonzero(self.is_kerb & (len(shapes) > 0))
        for some in batches(len(all_points)):
            points = all_points[some]
            xy, outward = self.xy[points], self.outward[points]
            ends = np.stack([xy - outward * inside_m[points, None], xy + outward * behind_m], 1)
            sections = shapely.linestrings(ends)
            section, shape = tree.query(sections)
            met[points[section[shapely.intersects(shapes[shape], sections[section])]]] = True
        shapely.destroy_prepared(shapes)
        return met

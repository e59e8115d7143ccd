"""What the ground between and beside sidewalks is."""

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.results import Findings
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES

_GRAZE_M = 0.3


class Surroundings:
    """Answers for points, and for straight ways from `start` to `end`."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.streets, self._buildings = self._places(Role.STREET), self._places(Role.BUILDING)
        self._paved = [self._places(Role.PAVING), self._places(Role.PARKING)]

    def was_scanned(self, xy: np.ndarray) -> np.ndarray:
        """Without coverage, a scan is taken to reach beyond its outermost features."""
        scanned = self._findings.scanned.get(SURFACES)
        return np.ones(len(xy), bool) if scanned is None else scanned.holds(xy)

    def is_paved(self, xy: np.ndarray) -> np.ndarray:
        """Whether each point lies on a driveway, yard or lot."""
        return np.any([places.holds(xy) for places in self._paved], axis=0)

    def is_clear(self, start: np.ndarray, end: np.ndarray, on_street_m: float = 1.0) -> np.ndarray:
        """Whether each way passes through no building, and has no more than this length on a street."""
        ways = Places(shapely.linestrings(np.stack([start, end], 1)))
        return (_length_in(ways, self.streets) <= on_street_m) & (
            _length_in(ways, self._buildings) <= _GRAZE_M
        )

    def _places(self, role: Role) -> Places:
        return self._findings.surfaces_with(role) or Places(np.array([], object))


def _length_in(ways: Places, places: Places) -> np.ndarray:
    way, _, shared = ways.overlaps(places)
    return np.bincount(way, shapely.length(shared), len(ways))

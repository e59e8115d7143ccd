"""Widths from cross-sections, taken every few metres along the centrelines."""

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.streets.centrelines import Centrelines
from aerialscan.analysis.streets.outlines import Outlines, Stations, left_of
from aerialscan.analysis.streets.scan_edge import ScanEdge

_STEP_M = 3.0
_VERGE_M = 6.0
"""A sidewalk may lie this far from the kerb, behind a verge or a row of bays."""
_WIDEST_SIDEWALK_M = 15.0
_OVERLAP_M = 1.5
"""A sidewalk that was drawn by hand may start this far within the street."""


def widths(network: Centrelines, sidewalks: Places | None, scan_edge: ScanEdge) -> pandas.DataFrame:
    """A row for each line: medians over its cross-sections, NaN where none could be measured."""
    stations = Stations.along(network.lines, _STEP_M)
    walks = None if sidewalks is None else Outlines(sidewalks.shapes)
    sections = {"width_m": np.zeros(len(stations.xy))}
    for side, sign in (("left", 1), ("right", -1)):
        across = sign * left_of(stations.ahead)
        reach_m = network.widest_m[stations.line] * 0.75
        hits = network.kerbs.cast(stations.xy, across, reach_m + _VERGE_M)
        kerb_m = hits.first(entering=False)
        kerb = stations.xy + across * np.minimum(kerb_m, reach_m)[:, None]
        kerb_m = np.where((kerb_m <= reach_m) & ~scan_edge.is_near(kerb), kerb_m, np.nan)
        verge_m = np.minimum(hits.first(entering=True) - kerb_m, _VERGE_M)
        sidewalk_m = np.nan if walks is None else _sidewalk_m(walks, kerb, across, verge_m, scan_edge)
        sections["width_m"] += kerb_m
        sections[f"sidewalk_{side}_m"] = np.where(np.isnan(kerb_m), np.nan, sidewalk_m)
    frame = pandas.DataFrame(sections)[_outside_junctions(network, stations)]
    line = stations.line[frame.index]
    medians = frame.groupby(line).median()
    # Where a sidewalk is there for most of the way, its gaps at driveways do not narrow it.
    present = frame.where(frame > 0).groupby(line).median()
    return present.where(medians > 0, medians).reindex(range(len(network.lines)))


def _sidewalk_m(
    walks: Outlines, kerb: np.ndarray, across: np.ndarray, verge_m: np.ndarray, scan_edge: ScanEdge
) -> np.ndarray:
    """Zero without a sidewalk, and NaN where the scan ends before that is known."""
    origin = kerb - across * _OVERLAP_M
    hits = walks.cast(origin, across, _OVERLAP_M + _VERGE_M + _WIDEST_SIDEWALK_M)
    start_m = np.maximum(hits.first(entering=True), _OVERLAP_M)
    end_m = hits.first(entering=False, beyond_m=start_m)
    found = start_m <= _OVERLAP_M + verge_m
    width_m = np.zeros(len(kerb))
    width_m[found] = np.minimum(end_m[found] - start_m[found], _WIDEST_SIDEWALK_M)
    far_side = origin + across * np.where(found, start_m + width_m, _OVERLAP_M)[:, None]
    return np.where(scan_edge.is_near(far_side), np.nan, width_m)


def _outside_junctions(network: Centrelines, stations: Stations) -> np.ndarray:
    """The middle of a line always counts, so that a short one has a width too."""
    length_m = shapely.length(network.lines)[stations.line]
    start_m, end_m = network.junction_m[stations.line].T
    middle_m = (start_m + length_m - end_m) / 2
    clear = (stations.along_m >= start_m) & (stations.along_m <= length_m - end_m)
    return clear | (np.abs(stations.along_m - middle_m) <= _STEP_M / 2)

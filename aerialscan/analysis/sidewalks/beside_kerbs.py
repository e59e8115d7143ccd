"""The sidewalk beside each kerb, from cross-sections that look away from the street."""

from typing import NamedTuple

import numpy as np
import pandas
import shapely

from aerialscan.analysis.batches import shape_batches
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.sidewalks.surroundings import Surroundings
from aerialscan.analysis.sidewalks.widths import is_modelled, line_widths
from aerialscan.analysis.streets.outlines import Outlines, Stations, left_of
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES

_STEP_M = 2.0
_ASTRAY_M = 2.5
"""A kerb's line is smoothed, and may lie this far from the edge of the street."""
_VERGE_M = 6.0
"""A sidewalk may lie this far from the kerb, behind a verge or a row of bays."""
_WIDEST_M = 15.0
"""A wider place is a square, or a path seen along its length, and gives no width."""
_SHORTEST_M = 5.0
"""Anything shorter is the end of a path that leads away from the street."""
_BREAK_M, _DRIVEWAY_M = 4.5, 15.0
"""A sidewalk runs on through any break up to the first length, and through a paved one up to the second."""
_KNOWN_SHARE = 0.5
"""With less of a kerb in view, nothing is said of it."""


class _Sections(NamedTuple):
    has_sidewalk: np.ndarray
    is_known: np.ndarray
    is_kerb: np.ndarray
    """False at the mouth of a side street."""
    middle_m: np.ndarray
    """From the kerb to the middle of the sidewalk."""
    width_m: np.ndarray


def sidewalks_beside(kerbs: np.ndarray, away_is_left: np.ndarray, findings: Findings) -> pandas.DataFrame:
    """`sidewalk_m` and `sidewalk_share`, with a row for each line on the plane. NaN means unknown.

    The share is of the kerb's length, less the mouths of side streets. The width is that of the
    parts with a sidewalk, and zero if there are none.
    """
    audit = pandas.DataFrame(np.nan, range(len(kerbs)), ["sidewalk_m", "sidewalk_share"])
    sidewalks = findings.surfaces_with(Role.SIDEWALK)
    drawn = np.flatnonzero(shapely.length(kerbs) > 0)
    if sidewalks is None or not len(drawn):
        return audit
    edges, scan_edge = Outlines(sidewalks.shapes), ScanEdge(findings.scanned.get(SURFACES))
    around, away_is_left = Surroundings(findings), np.asarray(away_is_left)
    for some in shape_batches(kerbs[drawn], shapely.length(kerbs[drawn]) / _STEP_M):
        rows = drawn[some]
        audit.iloc[rows] = _audit(kerbs[rows], away_is_left[rows], edges, around, scan_edge, findings)
    return audit


def _audit(
    kerbs: np.ndarray,
    away_is_left: np.ndarray,
    edges: Outlines,
    around: Surroundings,
    scan_edge: ScanEdge,
    findings: Findings,
) -> np.ndarray:
    """The width and the share for each of a batch of kerbs, from the `edges` of the sidewalks."""
    parts, row = shapely.get_parts(kerbs, return_index=True)
    parts, row = parts[shapely.length(parts) > 0], row[shapely.length(parts) > 0]
    stations = Stations.along(parts, _STEP_M)
    row = row[stations.line]
    away = left_of(stations.ahead) * np.where(away_is_left[row], 1, -1)[:, None]
    sections = _sections(stations.xy, away, edges, around, scan_edge)
    step_m = (shapely.length(parts) / np.bincount(stations.line))[stations.line]
    has_sidewalk = _continuous(sections, stations, step_m, away, around)

    kerb_m, known_m, sidewalk_length_m = (
        np.bincount(row, step_m * counts)
        for counts in (sections.is_kerb, sections.is_known | has_sidewalk, has_sidewalk)
    )
    in_view = (known_m > 0) & (known_m >= _KNOWN_SHARE * kerb_m)
    share = sidewalk_length_m / np.where(in_view, known_m, np.nan)
    modelled = is_modelled(stations.xy + away * np.nan_to_num(sections.middle_m)[:, None], findings)
    width_m = line_widths(np.where(has_sidewalk, sections.width_m, np.nan), row, modelled)["width_m"]
    return np.column_stack([np.where(share == 0, 0, width_m.where(in_view)), share.round(2)])


def _sections(
    kerb: np.ndarray, away: np.ndarray, edges: Outlines, around: Surroundings, scan_edge: ScanEdge
) -> _Sections:
    def at(distance_m: np.ndarray | float, which: np.ndarray) -> np.ndarray:
        return kerb[which] + away[which] * np.broadcast_to(distance_m, len(kerb))[which, None]

    hits = edges.cast(kerb - away * _ASTRAY_M, away, _ASTRAY_M + _VERGE_M + _WIDEST_M)
    near_m = hits.first(entering=True)
    far_m = hits.first(entering=False, beyond_m=near_m)
    is_too_wide = far_m > near_m + _WIDEST_M
    far_m = np.minimum(far_m, near_m + _WIDEST_M) - _ASTRAY_M
    near_m -= _ASTRAY_M

    found = near_m <= _VERGE_M
    # One that lies behind a building or another carriageway is not this kerb's.
    set_back = found & (near_m > _ASTRAY_M)
    found[set_back] = around.is_clear(at(_ASTRAY_M / 2, set_back), at(near_m, set_back), _ASTRAY_M / 2)

    is_kerb, is_known = found.copy(), found.copy()
    is_kerb[~found] = ~(around.streets.holds(at(_ASTRAY_M, ~found)) & around.streets.holds(at(1.0, ~found)))
    bare = is_kerb & ~found
    is_known[bare] = around.was_scanned(at(_VERGE_M, bare)) & around.was_scanned(at(0.0, bare))

    middle_m, width_m = np.full((2, len(kerb)), np.nan)
    middle_m[found] = (near_m[found] + far_m[found]) / 2
    has_no_edge = is_too_wide[found] | scan_edge.is_near(at(far_m, found))
    width_m[found] = np.where(has_no_edge, np.nan, far_m[found] - near_m[found])
    return _Sections(found, is_known, is_kerb, middle_m, width_m)


def _continuous(
    sections: _Sections, stations: Stations, step_m: np.ndarray, away: np.ndarray, around: Surroundings
) -> np.ndarray:
    """Whether each section has a sidewalk, once breaks are closed and scraps are dropped."""
    found, line = sections.has_sidewalk, stations.line
    run = _runs(found, line)
    run_m = np.bincount(run, step_m)[run]
    first_run = run[np.searchsorted(line, line)]
    last_run = run[np.searchsorted(line, line, "right") - 1]
    is_break = ~found & (run > first_run) & (run < last_run) & (run_m <= _DRIVEWAY_M)

    middle_m = pandas.Series(sections.middle_m).ffill().to_numpy()
    is_paved = np.zeros(len(found))
    is_paved[is_break] = around.is_paved(stations.xy[is_break] + away[is_break] * middle_m[is_break, None])
    is_driveway = (np.bincount(run, is_paved) / np.bincount(run) >= 0.5)[run]
    closed = found | (is_break & sections.is_known & (is_driveway | (run_m <= _BREAK_M)))

    run = _runs(closed, line)
    half_kerb_m = np.bincount(line, step_m)[line] / 2
    return closed & (np.bincount(run, step_m)[run] >= np.minimum(_SHORTEST_M, half_kerb_m))


def _runs(values: np.ndarray, line: np.ndarray) -> np.ndarray:
    """A number for each run of equal values along one line."""
    return np.cumsum(np.append(False, (values[1:] != values[:-1]) | (line[1:] != line[:-1])))

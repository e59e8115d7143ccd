"""The layer `footways`: the network with its widths."""

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.batches import shape_batches
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import Measured, to_layer, total
from aerialscan.analysis.sidewalks.network import network
from aerialscan.analysis.sidewalks.surroundings import Surroundings
from aerialscan.analysis.sidewalks.widths import is_modelled, line_widths
from aerialscan.analysis.streets.outlines import Outlines, Stations, left_of
from aerialscan.analysis.streets.scan_edge import ScanEdge
from aerialscan.geo.components import connected_components
from aerialscan.results.classes import Role
from aerialscan.results.contract import FOOTWAYS, SURFACES
from aerialscan.results.styles.footways import CROSSING_KIND, SIDEWALK_KIND

_STEP_M = 1.5
_REACH_M = 7.5
"""To either side. A wider place is a square, or the mouth of another path."""


def footways_layer(findings: Findings) -> Measured:
    nothing = Places(np.array([], object))
    sidewalks = findings.surfaces_with(Role.SIDEWALK) or nothing
    marked = findings.crossings
    paint = Places(dissolved(marked.shapes)) if marked else nothing
    lines, nodes, is_crossing = network(sidewalks.shapes, paint.shapes, Surroundings(findings))

    widths = _widths(lines, is_crossing, sidewalks, paint, findings)
    length_m = shapely.length(lines).round(1)
    fields = {
        "kind": np.where(is_crossing, CROSSING_KIND, SIDEWALK_KIND).astype(object),
        "from_node": nodes[:, 0] + 1,
        "to_node": nodes[:, 1] + 1,
        "length_m": length_m,
        **widths,
    }
    totals = {
        "sidewalk_length_m": total(length_m[~is_crossing]),
        "crossings": None if marked is None else int(is_crossing.sum()),
        "networks": len(np.unique(connected_components(nodes.max(initial=-1) + 1, *nodes.T))),
    }
    return Measured(to_layer(FOOTWAYS, fields, findings.plane.to_map(lines), findings.plane), totals)


def _widths(
    lines: np.ndarray, is_crossing: np.ndarray, sidewalks: Places, paint: Places, findings: Findings
) -> pandas.DataFrame:
    scan_edge = ScanEdge(findings.scanned.get(SURFACES))
    sidewalk_edges, paint_edges = Outlines(sidewalks.shapes), Outlines(paint.shapes)

    def of_batch(some: np.ndarray) -> pandas.DataFrame:
        stations = Stations.along(lines[some], _STEP_M)
        line, width_m = some[stations.line], np.empty(len(stations.xy))
        on_crossing = is_crossing[line]
        for which, edges in ((~on_crossing, sidewalk_edges), (on_crossing, paint_edges)):
            width_m[which] = _sections_m(stations.xy[which], left_of(stations.ahead[which]), edges, scan_edge)
        return line_widths(width_m, line, ~on_crossing & is_modelled(stations.xy, findings))

    return pandas.concat(map(of_batch, shape_batches(lines, shapely.length(lines) / _STEP_M))).sort_index()


def _sections_m(xy: np.ndarray, across: np.ndarray, edges: Outlines, scan_edge: ScanEdge) -> np.ndarray:
    """The surface's width through each point. NaN off the surface, and where an edge is not in view."""
    origin = xy - across * _REACH_M
    hits = edges.cast(origin, across, 2 * _REACH_M)
    # The last edge before the line must lead into the surface, and the first one after it out.
    before = hits.distance_m < _REACH_M
    entered_m, left_m = np.full((2, len(origin)), -np.inf)
    np.maximum.at(entered_m, hits.ray[before & hits.enters], hits.distance_m[before & hits.enters])
    np.maximum.at(left_m, hits.ray[before & ~hits.enters], hits.distance_m[before & ~hits.enters])
    leaves_m = hits.first(entering=False, beyond_m=_REACH_M)
    is_whole = (entered_m > left_m) & np.isfinite(leaves_m)
    for edge_m in (entered_m, leaves_m):
        is_whole[is_whole] = ~scan_edge.is_near(origin[is_whole] + across[is_whole] * edge_m[is_whole, None])
    return np.where(is_whole, leaves_m - entered_m, np.nan)

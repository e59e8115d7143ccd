"""The user's own street lines, laid over the streets that were found or, without those, over the cars."""

import numpy as np
import pandas
import shapely
from scipy.spatial import cKDTree

from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.inputs.supplied import Supplied
from aerialscan.analysis.kerbs.neighbours import HALF_CAR_WIDTH_M, in_line
from aerialscan.analysis.streets.outlines import cross
from aerialscan.analysis.streets.sections import Course, Roadway, Sections, shared_out
from aerialscan.analysis.streets.stretches import Stretches
from aerialscan.results.contract import CARS, SURFACES

_REACH_M = 25.0
_ROW_REACH_M = 10.0
"""Without surfaces, a row of cars farther from the line than this is taken to be off the street."""
_USUAL_KERB_M = 4.0
_NARROWEST_M = 6.0
_PARALLEL = 0.35
"""The sine of the largest angle between a street and a car that stands along it."""


def surveyed_stretches(supplied: Supplied, roadway: Roadway | None, findings: Findings) -> Stretches:
    """A row for each of the user's features."""
    lines, on_map = supplied.places.shapes, supplied.on_map
    parts, row = _parts_one_way(lines)
    course = Course.along(parts, row, findings.scanned_for(CARS if roadway is None else SURFACES))
    sections = (
        _sections_from_cars(course, findings) if roadway is None else roadway.sections(course, _REACH_M)
    )
    return Stretches(lines, sections, supplied.fields, on_map, supplied.not_scanned)


def _parts_one_way(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Single lines and the row of each. A feature's parts run as its first does, so that left stays left."""
    lines = lines.copy()
    for row in np.flatnonzero(shapely.get_num_geometries(lines) > 1):
        first = shapely.get_geometry(lines[row], 0)
        parts = shapely.get_parts(shapely.line_merge(lines[row]))
        lines[row] = shapely.multilinestrings([_running_as(part, first) for part in parts])
    parts, row = shapely.get_parts(lines, return_index=True)
    has_length = shapely.length(parts) > 0
    return parts[has_length], row[has_length]


def _running_as(part: shapely.LineString, first: shapely.LineString) -> shapely.LineString:
    """Judged where the two lie nearest to each other."""
    nearest = shapely.points(
        shapely.get_coordinates(shapely.shortest_line(part, first.interpolate(0.5, normalized=True)))
    )
    steps = []
    for line, point in zip((part, first), nearest, strict=True):
        along_m = np.clip(line.project(point) + np.array([-1, 1]), 0, None)
        steps.append(
            np.diff(shapely.get_coordinates(shapely.line_interpolate_point(line, along_m)), axis=0)[0]
        )
    return part.reverse() if steps[0] @ steps[1] < 0 else part


def _sections_from_cars(course: Course, findings: Findings) -> Sections:
    """A kerb lies just beyond the outermost row of cars that stand nose to tail, or else where most do."""
    kerb_m = np.full((len(course), 2), np.nan)
    if len(course):
        xy, heading = findings.car_xy, findings.car_heading
        distance_m, station = cKDTree(course.xy).query(xy)
        left_m = cross(course.ahead[station], xy - course.xy[station])
        is_along = np.abs(cross(course.ahead[station], heading)) < _PARALLEL
        in_row = is_along & (distance_m < _ROW_REACH_M) & np.isin(np.arange(len(xy)), in_line(xy, heading)[0])
        for side, outward_m in enumerate((left_m, -left_m)):
            chosen = in_row & (outward_m > 0)
            row_m = pandas.Series(outward_m[chosen]).groupby(course.run[station[chosen]]).quantile(0.7)
            kerb_m[:, side] = row_m.reindex(course.run).to_numpy(float) + HALF_CAR_WIDTH_M
    # A row close to the line shows that the line is off centre, and the other kerb then lies farther out.
    kerb_m = np.where(np.isnan(kerb_m), np.fmax(_USUAL_KERB_M, _NARROWEST_M - kerb_m[:, ::-1]), kerb_m)
    nowhere = np.zeros(kerb_m.shape, bool)
    sections = Sections(course, np.full(len(course), np.nan), kerb_m, np.zeros(kerb_m.shape), nowhere)
    return shared_out(sections, nowhere[:, 0])

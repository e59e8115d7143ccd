"""Buildings that were built or demolished between two dates, told from the model's doubt.

A roof that only one date has is a candidate. The model's doubt makes candidates too, but of kinds that can
be told by their place: yards and low roofs that lie between buildings, in shadow on one date, terraces along
a wall, and lone patches of which the model is unsure.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places, dissolved, polygons_only
from aerialscan.analysis.dates.outline_shift import NO_SHIFT, ShiftField
from aerialscan.analysis.dates.roofs import only_in, opened, translated
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import to_layer
from aerialscan.geo.ground import Ground
from aerialscan.results.classes import Role
from aerialscan.results.contract import CHANGES, SURFACES
from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile

BUILT, DEMOLISHED = "built", "demolished"
_SMALLEST_M2 = 35.0
_SURE_SCORE = 0.7
_ADJOINS_M = 1.0
_SMALLEST_ATTACHED_M2, _NARROWEST_ATTACHED_M = 48.0, 4.8
"""An extension of 5 by 10 m just passes."""
_MOST_ENCLOSED = 0.72
"""The share of its outline that may adjoin standing roofs. A house of 7 by 10 m amid a terrace passes."""
_FEWEST_TO_ALIGN = 5


class Roofs(NamedTuple):
    """The buildings of one date."""

    shapes: np.ndarray
    scanned: Places
    scored: Places
    """The polygons as the scan wrote them, each with its `score`."""
    score: np.ndarray
    threshold: float
    min_area_m2: float


def read_roofs(file: ResultFile, findings: Findings) -> Roofs | None:
    """None if the file has no surfaces, or its model knew no buildings."""
    buildings = findings.surfaces_with(Role.BUILDING)
    if buildings is None:
        return None
    frame, crs, rows = file.read(SURFACES), file.crs(SURFACES), file.coverage(SURFACES)
    frame = frame[frame["class"].isin(file.classes.names_with(Role.BUILDING))]
    pixel_m = max((row.pixel_m or 0 for row in rows), default=0)
    ground = Ground.of(crs) if crs else Ground(None, pixel_m or findings.plane.ground.flat_unit_m)
    return Roofs(
        buildings.shapes,
        findings.scanned_for(SURFACES),
        Places(findings.plane.to_metres(polygons_only(frame.geometry.to_numpy()), ground)),
        frame["score"].fillna(1).to_numpy(float).clip(0, 1),  # without one, an analyst drew it
        max((row.provenance.threshold or 0 for row in rows), default=0),
        max((row.provenance.min_area_m2 or 0 for row in rows), default=0),
    )


def shares_ground(before: Roofs, after: Roofs) -> bool:
    return before.scanned.area_of(after.scanned).sum() >= _SMALLEST_M2


def needs_alignment(before: Roofs, after: Roofs) -> bool:
    """Whether both dates have so many buildings on common ground that some should have told the shift."""
    counts = (
        other.scanned.holds(_middles(one.shapes)).sum() for one, other in ((before, after), (after, before))
    )
    return min(counts) >= _FEWEST_TO_ALIGN


def changes_between(before: Roofs, after: Roofs, shift: ShiftField | None) -> pandas.DataFrame:
    """Columns `change`, `shape` and `score`. Each shape lies where the date that has the roof shows it."""
    shift = shift or NO_SHIFT
    back = shift._replace(block_shift_m=-shift.block_shift_m)
    built, demolished = _new_roofs(after, before, shift), _new_roofs(before, after, back)
    return pandas.concat(
        [built.assign(change=BUILT), demolished.assign(change=DEMOLISHED)], ignore_index=True
    )


def _new_roofs(date: Roofs, other: Roofs, onto_date: ShiftField) -> pandas.DataFrame:
    standing = translated(other.shapes, onto_date.at(_middles(other.shapes)))
    seen = Places(shapely.transform(other.scanned.shapes, lambda xy: xy + onto_date.typical_m))
    shapes = only_in(dissolved(Places(date.shapes).overlaps(seen)[2]), standing)

    area_m2, roof_score = shapely.area(shapes), _mean_score(shapes, date)
    adjoining = _outline_share(shapes, Places(standing), _ADJOINS_M)
    surroundings = Places(shapely.buffer(shapes, _ADJOINS_M))
    at_edge = np.minimum(surroundings.share_in(seen), surroundings.share_in(date.scanned)) < 0.999
    is_wide = shapely.area(opened(shapes, _NARROWEST_ATTACHED_M)) >= _SMALLEST_ATTACHED_M2
    # At the edge of a scan, nothing shows whether the far side is open ground or more of the block.
    is_wing = is_wide & (adjoining <= _MOST_ENCLOSED) & ~at_edge
    is_sure = roof_score >= _SURE_SCORE + (1 - _SURE_SCORE) * other.threshold
    kept = is_sure & (area_m2 >= max(_SMALLEST_M2, other.min_area_m2)) & ((adjoining == 0) | is_wing)
    return pandas.DataFrame({"shape": shapes, "score": roof_score * (1 - adjoining)})[kept]


def _middles(shapes: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.centroid(shapes))


def _mean_score(shapes: np.ndarray, date: Roofs) -> np.ndarray:
    shape, roof, shared = Places(shapes).overlaps(date.scored)
    area_m2 = shapely.area(shared)
    weighted, total_m2 = (np.bincount(shape, w, len(shapes)) for w in (area_m2 * date.score[roof], area_m2))
    return weighted / np.maximum(total_m2, 1e-9)


def _outline_share(shapes: np.ndarray, places: Places, within_m: float) -> np.ndarray:
    """For each shape, the share of its outer outline that is this near the places."""
    along = np.arange(100) / 100
    points = shapely.line_interpolate_point(
        shapely.get_exterior_ring(shapes)[:, None], along, normalized=True
    )
    return places.is_near(shapely.get_coordinates(points), within_m).reshape(points.shape).mean(1)


def changes_layer(by_later_date: Mapping[str, pandas.DataFrame], plane: Plane) -> Layer:
    rows = [(date, row) for date, changes in by_later_date.items() for row in changes.to_dict("records")]
    shapes = np.array([row["shape"] for _, row in rows], object)
    fields = {
        "change": np.array([row["change"] for _, row in rows], object),
        "date": np.array([date for date, _ in rows], object),
        "area_m2": shapely.area(shapes).round(),
        "score": np.round([row["score"] for _, row in rows], 2),
    }
    return to_layer(CHANGES, fields, plane.to_map(shapes), plane)

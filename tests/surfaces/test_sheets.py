"""Tracing in sheets gives what tracing all at once does."""

from contextlib import closing

import numpy as np
import pytest
import shapely
from shapely import affinity

from aerialscan.surfaces import sheets
from aerialscan.surfaces.scores import ScoreStore, Spool, class_scores
from aerialscan.surfaces.stitching import stitched
from tests.surfaces.test_polygons import BUILDING, OWN, STREET, WHOLE, corner_angles, noise, soft


@pytest.fixture
def traced(monkeypatch):
    def trace(logits, side_cells, scanned=WHOLE.polygon):
        monkeypatch.setattr(sheets, "SHEET_CELLS", side_cells)
        with closing(Spool()) as spool:
            store = ScoreStore(WHOLE, len(OWN), spool)
            store.write(WHOLE, class_scores(logits))
            boxes = sheets.sheet_boxes(scanned, (0, 0))
            each = map(
                sheets.trace_sheet, sheets.sheets(store, scanned, boxes, sheets.Tracing(OWN, 1, 10, 0))
            )
            batches = list(
                stitched((box, sheets.Pieces.of(one, box)) for box, one in zip(boxes, each, strict=True))
            )
        parts = ((batch.shapes, batch.values, batch.tally.mean) for batch in batches)
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    return trace


@pytest.mark.parametrize("seed", range(3))
def test_any_scores_give_the_same_clean_coverage(traced, seed):
    logits = noise(seed, len(OWN))
    (whole, whole_values, _), (shapes, values, _) = traced(logits, 1024), traced(logits, 40)
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.area(shapes).min() >= 10
    assert abs(len(shapes) - len(whole)) <= 2  # a polygon of just the smallest area may fall on either side
    for value in set(values):
        own = shapely.union_all(shapes[values == value])
        assert len(shapely.get_parts(own)) == np.sum(values == value)
        assert (own ^ shapely.union_all(whole[whole_values == value])).area < 0.03 * own.area


def test_a_street_grid_is_one_polygon_with_its_holes_and_score(traced):
    blocks = [shapely.box(x, y, x + 14, y + 14) for x in range(5, 90, 19) for y in range(5, 90, 19)]
    island = shapely.box(28, 28, 35, 35)  # within a block, and on a seam
    logits = soft((WHOLE.polygon - shapely.union_all(blocks), STREET), (island, STREET))
    (whole, _, whole_scores), (shapes, _, scores) = traced(logits, 1024), traced(logits, 40)
    assert sorted(shapely.get_num_interior_rings(shapes)) == [0, 25]
    assert sorted(shapely.area(shapes)) == pytest.approx(sorted(shapely.area(whole)), rel=0.02)
    assert sorted(scores) == pytest.approx(sorted(whole_scores), abs=0.02)


@pytest.mark.parametrize("turn_deg", [0, 31])
def test_a_roof_on_seams_is_squared_as_a_whole(traced, turn_deg):
    roof = affinity.rotate(shapely.box(20, 20, 80, 45) | shapely.box(20, 20, 44, 78), turn_deg)
    (whole,), (cut,) = (traced(soft((roof, BUILDING)), side)[0] for side in (1024, 24))
    assert corner_angles(cut) == pytest.approx([90] * 6, abs=0.01)
    assert shapely.hausdorff_distance(cut, whole) < 1e-4

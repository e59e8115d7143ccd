"""The sidewalk beside a kerb, and the network of footways, on drawn ground of known size."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from shapely import LineString, box
from shapely.affinity import rotate

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings, open_result, read_findings
from aerialscan.analysis.sidewalks.beside_kerbs import sidewalks_beside
from aerialscan.analysis.sidewalks.footways import footways_layer
from aerialscan.geo.ground import Ground
from aerialscan.results.classes import STANDARD
from aerialscan.results.contract import SURFACES
from tests.analysis.drawn import frame, save

STREET = box(0, -8, 100, 0)
KERB = LineString([(0, 0), (100, 0)])
GROUND = box(-50, -50, 150, 50)


def findings(ground=GROUND, crossings=None, turn=0, modelled=False, **drawn):
    def places(shapes):
        return Places(dissolved(np.array([rotate(shape, turn, (0, 0)) for shape in shapes], object)))

    drawn = {"street": [STREET], **drawn}
    surfaces = {one.name: places(drawn.get(one.name, [])) for one in STANDARD.outlined}
    marked = None if crossings is None else places(crossings)
    by_hand = None if modelled else surfaces["sidewalk"]
    plane = Plane(Ground(None, 1.0))
    return Findings(
        Path("drawn.gpkg"), plane, None, surfaces, {SURFACES: places([ground])}, STANDARD, marked, by_hand
    )


def beside(kerb=KERB, **drawn):
    return tuple(sidewalks_beside(np.array([kerb]), np.array([True]), findings(**drawn)).iloc[0])


def footways(**drawn):
    return footways_layer(findings(**drawn)).layer.frame


def networks(**drawn):
    return footways_layer(findings(**drawn)).totals["networks"]


def broken(start, end, low=0, high=2):
    return [box(0, low, start, high), box(end, low, 100, high)]


@pytest.mark.parametrize("verge_m", [0, 1.5, 5])
@pytest.mark.parametrize("width_m", [0.9, 1.3, 4])
def test_a_sidewalk_has_its_width_behind_any_verge(verge_m, width_m):
    assert beside(sidewalk=[box(0, verge_m, 100, verge_m + width_m)]) == (width_m, 1)


@pytest.mark.parametrize("astray_m", [-1.5, 1.5])
def test_a_kerb_line_may_lie_off_the_kerb(astray_m):
    assert beside(LineString([(0, astray_m), (100, astray_m)]), sidewalk=[box(0, 0, 100, 2)]) == (2, 1)


def test_each_side_has_its_own_sidewalk_and_a_missing_line_has_none():
    south = LineString([(0, -8), (100, -8)])
    kerbs = np.array([KERB, south, None, south.reverse()])
    audit = sidewalks_beside(
        kerbs, np.array([True, False, True, True]), findings(sidewalk=[box(0, -11, 60, -8)])
    )
    np.testing.assert_array_equal(audit, [(0, 0), (3, 0.6), (np.nan, np.nan), (3, 0.6)])


@pytest.mark.parametrize(
    "drawn",
    [
        {"sidewalk": [box(0, 9, 100, 11)]},
        {"sidewalk": [box(0, 5, 100, 7)], "building": [box(0, 1, 100, 5)]},
        {"sidewalk": [box(0, 5.8, 100, 8)], "street": [STREET, box(0, 2.7, 100, 5.8)]},
        {"sidewalk": [box(50, 0, 52, 40)]},
    ],
    ids=["far off", "behind a building", "behind another street", "a garden path"],
)
def test_other_paths_are_not_the_kerbs_sidewalk(drawn):
    assert beside(**drawn) == (0, 0)


def test_a_driveway_or_a_tree_is_no_gap_but_a_lawn_is():
    assert beside(sidewalk=broken(40, 50), paving=[box(40, 0, 50, 20)]) == (2, 1)
    assert beside(sidewalk=broken(40, 44)) == (2, 1)
    assert beside(sidewalk=broken(40, 50)) == (2, 0.9)
    assert beside(sidewalk=broken(40, 70), paving=[box(40, 0, 70, 20)]) == (2, 0.7)


def test_the_mouth_of_a_side_street_needs_no_sidewalk():
    assert beside(sidewalk=broken(40, 50), street=[STREET, box(40, 0, 50, 40)]) == (2, 1)


def test_a_square_is_a_sidewalk_without_a_width():
    np.testing.assert_array_equal(beside(sidewalk=[box(0, 0, 100, 30)]), (np.nan, 1))


def test_unscanned_ground_is_unknown():
    np.testing.assert_array_equal(beside(ground=box(0, -20, 100, 2)), (np.nan, np.nan))
    cut_off = beside(ground=box(0, -20, 100, 1), sidewalk=[box(0, 0, 100, 1)])
    np.testing.assert_array_equal(cut_off, (np.nan, 1))
    assert beside(ground=box(0, -20, 70, 20), sidewalk=[box(0, 0, 70, 2)]) == (2, 1)


@pytest.mark.parametrize("turn", [0, 31])
@pytest.mark.parametrize("width_m", [1.0, 1.3, 2, 5])
def test_a_straight_sidewalk_is_one_straight_line(width_m, turn):
    (row,) = footways(sidewalk=[box(0, 0, 100, width_m)], turn=turn).itertuples()
    assert (row.kind, row.width_m, row.narrowest_m) == ("sidewalk", width_m, width_m)
    assert row.length_m == pytest.approx(100 - width_m, abs=3)
    middle = rotate(LineString([(0, width_m / 2), (100, width_m / 2)]), turn, (0, 0))
    assert middle.buffer(0.35).contains(row.geometry)
    assert len(row.geometry.coords) <= 4


def test_a_pinch_is_the_narrowest_place_and_a_doorstep_no_branch():
    sidewalk = (box(0, 0, 100, 2.5) - box(40, 1.1, 44, 3)) | box(70, 2, 72, 5)
    (row,) = footways(sidewalk=[sidewalk]).itertuples()
    assert (row.width_m, row.narrowest_m) == (2.5, 1.1)


def test_a_sidewalk_round_a_block_is_a_ring():
    (row,) = footways(sidewalk=[box(0, 0, 60, 40) - box(2, 2, 58, 38)]).itertuples()
    assert row.from_node == row.to_node
    assert row.length_m == pytest.approx(192, abs=4)


@pytest.mark.parametrize(
    ("gap_m", "between", "expected"),
    [
        (8, {}, 1),
        (17, {}, 2),
        (17, {"paving": [box(40, 0, 57, 20)]}, 1),
        (30, {"paving": [box(40, 0, 70, 20)]}, 2),
        (4, {"street": [STREET, box(40, 0, 44, 40)]}, 2),
        (4, {"building": [box(41, 0, 43, 10)]}, 2),
        (8, {"ground": GROUND - box(40, -50, 48, 50)}, 2),
    ],
)
def test_only_safe_breaks_are_bridged(gap_m, between, expected):
    assert networks(sidewalk=broken(40, 40 + gap_m), **between) == expected


def test_sidewalks_meet_round_a_paved_corner_but_not_over_a_lawn():
    sidewalks = [box(0, 0, 50, 2), box(58, 10, 60, 45)]
    assert networks(sidewalk=sidewalks, paving=[box(48, 0, 60, 12) - shapely.union_all(sidewalks)]) == 1
    assert networks(sidewalk=sidewalks) == 2


def test_a_path_that_stops_short_of_a_sidewalk_joins_it():
    assert networks(sidewalk=[box(0, 0, 100, 2), box(50, 4, 52, 40)]) == 1
    assert networks(sidewalk=[box(0, 0, 100, 2), box(50, 12, 52, 40)]) == 2


@pytest.mark.parametrize("ground", [GROUND, shapely.Polygon()])
def test_no_sidewalks_give_an_empty_layer(ground):
    assert footways(ground=ground).empty
    assert footways(ground=ground, sidewalk=[box(0, 0, 2, 2)]).empty


BOTH_SIDES = [box(0, 0, 100, 2), box(0, -10, 100, -8)]


def assert_nodes_are_shared_exactly(rows):
    places = {
        (node, row.geometry.coords[end])
        for row in rows.itertuples()
        for node, end in ((row.from_node, 0), (row.to_node, -1))
    }
    assert len(places) == len({node for node, _ in places}) == len({xy for _, xy in places})


@pytest.mark.parametrize("turn", [0, 31])
@pytest.mark.parametrize(
    "paint", [box(48, -8, 51, 0), box(48, -8, 51, -3), box(48, -6, 51, -2)], ids=["whole", "half", "worn"]
)
def test_a_crossing_joins_both_sidewalks(paint, turn):
    measured = footways_layer(findings(sidewalk=BOTH_SIDES, crossings=[paint], turn=turn))
    rows = measured.layer.frame
    (crossing,) = rows[rows["kind"] == "crossing"].itertuples()
    assert (len(rows), crossing.width_m, measured.totals["networks"]) == (5, 3, 1)
    assert crossing.length_m == pytest.approx(10, abs=0.5)
    assert_nodes_are_shared_exactly(rows)


def test_a_crossing_that_is_wider_than_long_still_leads_across():
    drawn = {"street": [box(0, -4, 100, 0)], "sidewalk": [box(0, 0, 100, 2), box(0, -6, 100, -4)]}
    assert networks(crossings=[box(47, -4, 53, 0)], **drawn) == 1


def test_a_crossing_counts_once_if_it_was_drawn_twice_or_has_no_sidewalks():
    paint = Places(np.array([box(48, -8, 51, 0), box(48, -8, 51, -1), shapely.Polygon()]))
    for sidewalks in (BOTH_SIDES, []):
        totals = footways_layer(replace(findings(sidewalk=sidewalks), crossings=paint)).totals
        assert (totals["crossings"], totals["networks"]) == (1, 1)


def test_no_crossing_is_invented():
    assert footways_layer(findings(sidewalk=BOTH_SIDES)).totals["crossings"] is None
    assert networks(sidewalk=BOTH_SIDES) == networks(sidewalk=BOTH_SIDES, crossings=[]) == 2


def test_a_crossing_leads_through_no_building():
    sidewalks, building = [box(0, 4, 100, 6), BOTH_SIDES[1]], box(30, 0.5, 70, 4)
    assert networks(sidewalk=sidewalks, crossings=[box(48, -8, 51, 0)]) == 1
    assert networks(sidewalk=sidewalks, crossings=[box(48, -8, 51, 0)], building=[building]) == 2


def test_two_crossings_meet_on_their_island():
    streets = [STREET, box(0, 3, 100, 11)]
    paint = [box(48, -8, 51, 0), box(50, 3, 53, 11)]
    assert networks(street=streets, sidewalk=[BOTH_SIDES[1], box(0, 11, 100, 13)], crossings=paint) == 1


@pytest.mark.parametrize("open_side", [shapely.Polygon(), box(45, 4.5, 55, 9)], ids=["ring", "U"])
def test_crossings_that_touch_round_a_junction_join_its_corners(open_side):
    streets = box(0, -5, 100, 5) | box(45, -50, 55, 50)
    sidewalks = (streets.buffer(2) & box(0, -50, 100, 50)) - streets
    paint = (box(42.5, -7.5, 57.5, 7.5) - box(45.5, -4.5, 54.5, 4.5) - open_side) & streets
    rows = footways(street=[streets], sidewalk=sidewalks.geoms, crossings=[paint])
    assert networks(street=[streets], sidewalk=sidewalks.geoms, crossings=[paint]) == 1
    assert not rows.intersects(box(47, -3, 53, 3)).any()
    assert_nodes_are_shared_exactly(rows)


def test_a_models_spills_do_not_widen_a_sidewalk():
    sidewalk = box(0, 0, 100, 3) | box(20, 0, 80, 6)
    assert beside(sidewalk=[sidewalk], modelled=True) == (2.8, 1)
    assert beside(sidewalk=[sidewalk]) == (6, 1)


@pytest.mark.parametrize("crs", ["EPSG:32619", "EPSG:3857", "EPSG:4326"])
def test_only_sidewalks_that_are_as_the_model_left_them_are_corrected(tmp_path, crs):
    """As scanned, newly drawn, drawn and given its area, and reshaped from a wider one."""
    shapes = [box(0, north, 100, north + 1.6) for north in (0, 30, 60, 90)]
    fields = {"class": "sidewalk", "score": [0.8, None, None, 0.8], "area_m2": [160, None, 160, 230]}
    path = save(tmp_path / "edited.gpkg", "surfaces", frame(shapes, crs, **fields))
    rows = footways_layer(read_findings(open_result(path))).layer.frame
    assert rows["width_m"].iloc[np.argsort(rows.bounds["miny"])].tolist() == [1.4, 1.6, 1.6, 1.6]


def test_an_earlier_releases_sidewalks_count_as_the_models():
    stored = read_findings(open_result(Path(__file__).parents[1] / "stored" / "result-0.2.0.gpkg"))
    assert len(stored.surfaces["sidewalk"]) > 0
    assert len(stored.drawn_sidewalks) == 0

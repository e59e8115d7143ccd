from collections import Counter

import numpy as np
import pytest
import shapely
from shapely import LineString, Point, affinity, box

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.streets import medial
from aerialscan.analysis.streets.stretches import Streets


def street(width_m, *points):
    return LineString(points).buffer(width_m / 2, cap_style="flat")


def streets_of(*shapes, scanned=None):
    return Streets(Places(dissolved(np.array(shapes, object))), scanned and Places(np.array([scanned])))


def arms(streets):
    """How many lines meet at each end, in rising order."""
    return sorted(Counter(line.coords[end] for line in streets.lines for end in (0, -1)).values())


def widths(streets):
    return sorted(streets.stretches.width_m)


@pytest.mark.parametrize("width_m", [2.5, 6, 12, 30])
@pytest.mark.parametrize("angle_deg", [0, 37])
def test_straight_street_is_one_line_from_end_to_end(width_m, angle_deg):
    streets = streets_of(affinity.rotate(street(width_m, (0, 0), (150, 0)), angle_deg))
    assert widths(streets) == pytest.approx([width_m], abs=0.05)
    assert streets.lines[0].length == pytest.approx(150, abs=0.5)


@pytest.mark.parametrize("join", ["round", "mitre"])
def test_bends_do_not_split_a_street(join):
    line = LineString([(0, 0), (40, 0), (40, 40), (80, 60)])
    streets = streets_of(line.buffer(3.5, cap_style="flat", join_style=join))
    assert widths(streets) == pytest.approx([7], abs=0.1)
    assert streets.lines[0].hausdorff_distance(line) < 1.5


@pytest.mark.parametrize("angle_deg", [90, 60, 45])
def test_crossroads_is_one_junction_of_four_arms(angle_deg):
    streets = streets_of(
        street(10, (-60, 0), (60, 0)), affinity.rotate(street(6, (-60, 0), (60, 0)), angle_deg)
    )
    assert arms(streets) == [1, 1, 1, 1, 4]
    assert widths(streets) == pytest.approx([6, 6, 10, 10], abs=0.1)
    assert shapely.distance(streets.lines, Point(0, 0)).max() < 0.3


def test_through_street_stays_straight_past_a_side_street():
    streets = streets_of(street(8, (-60, 0), (60, 0)), street(8, (0, 0), (0, 25)))
    assert arms(streets) == [1, 1, 1, 3]
    assert sorted(shapely.length(streets.lines)) == pytest.approx([25, 60, 60], abs=0.3)


def test_short_stretch_between_junctions_has_its_own_width():
    streets = streets_of(
        street(12, (0, -50), (0, 50)), street(12, (24, -50), (24, 50)), street(5, (0, 0), (24, 0))
    )
    assert widths(streets) == pytest.approx([5, 12, 12, 12, 12], abs=0.1)


def test_ring_road_is_one_closed_line():
    streets = streets_of(Point(0, 0).buffer(34) - Point(0, 0).buffer(26))
    assert widths(streets) == pytest.approx([8], abs=0.1)
    assert streets.lines[0].is_closed


def test_roundabout_joins_its_arms():
    roads = street(7, (-80, 0), (80, 0)) | street(7, (0, -80), (0, 80)) | Point(0, 0).buffer(20)
    streets = streets_of(roads - Point(0, 0).buffer(13))
    assert arms(streets) == [1, 1, 1, 1, 3, 3, 3, 3]
    assert widths(streets) == pytest.approx([7] * 8, abs=0.3)


def test_ragged_kerbs_driveways_slivers_and_refuges_leave_no_spurs():
    rng = np.random.default_rng(0)
    outline = shapely.segmentize(street(8, (0, 0), (200, 0)), 1.5)
    ragged = shapely.Polygon(
        shapely.get_coordinates(outline)[:-1] + rng.normal(0, 0.15, (len(outline.exterior.coords) - 1, 2))
    )
    streets = streets_of(
        ragged - box(100, -1, 105, 1), box(30, 0, 33, 10), box(150, -9, 156, 0), box(70, 0, 71, 40)
    )
    assert widths(streets) == pytest.approx([8], abs=0.2)


def test_street_that_leaves_the_scan_at_a_slant_runs_straight_to_the_edge():
    scanned, line = box(0, 0, 200, 60), LineString([(0, -30), (200, 90)])
    streets = streets_of(line.buffer(5) & scanned, scanned=scanned)
    assert widths(streets) == pytest.approx([10], abs=0.05)
    assert streets.lines[0].hausdorff_distance(line & scanned) < 0.5


def test_street_along_the_edge_of_the_scan_has_no_width():
    streets = streets_of(box(0, 0, 100, 4), scanned=box(0, 0, 100, 100))
    assert np.isnan(streets.stretches.width_m).tolist() == [True]


@pytest.mark.parametrize("angle_deg", [0, 37])
def test_rows_of_parked_cars_do_not_bend_a_straight_street(angle_deg):
    notched = street(10, (0, 0), (200, 0)) - box(30, 3, 55, 6) - box(80, -6, 100, -3) - box(140, 3, 152, 6)
    (line,) = streets_of(affinity.rotate(notched, angle_deg, (0, 0))).lines
    assert np.ptp(shapely.get_coordinates(affinity.rotate(line, -angle_deg, (0, 0)))[:, 1]) < 0.4
    assert len(line.coords) <= 3


@pytest.mark.parametrize("radius_m", [15, 60, 250])
def test_curves_stay_curved(radius_m):
    angle = np.linspace(0, min(3, 150 / radius_m), 80)
    arc = LineString(radius_m * np.column_stack([np.cos(angle), np.sin(angle)]))
    (line,) = streets_of(arc.buffer(3.5, cap_style="flat")).lines
    assert shapely.distance(line, shapely.points(arc.coords[20:60])).max() < 0.5


def test_tiles_leave_no_seams(monkeypatch):
    blocks = [box(x + 4, y + 4, x + 66, y + 66) for x in range(0, 280, 70) for y in range(0, 280, 70)]
    network = box(-4, -4, 284, 284) - shapely.union_all(blocks)
    in_one = streets_of(network)
    monkeypatch.setattr(medial, "_TILE_M", 105.0)
    in_tiles = streets_of(network)
    assert arms(in_tiles) == arms(in_one) == [3] * 12 + [4] * 9
    assert shapely.length(in_tiles.lines).sum() == pytest.approx(shapely.length(in_one.lines).sum())


@pytest.mark.parametrize("shapes", [[], [box(0, 0, 3, 4)], [box(0, 0, 0.01, 0.01)]])
def test_specks_are_no_streets(shapes):
    assert not len(streets_of(*shapes).lines)

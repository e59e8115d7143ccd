"""From a painted overlay to the layer `crossings`."""

import pytest
import shapely
from shapely import box
from shapely.affinity import rotate

from aerialscan.results.classes import FORMAT_1
from tests.support import layer, layers, run
from tests.surfaces.painted import painted, placed, use_painter

STREET = box(-50, 30, 130, 42)


def scan(tmp_path, *shapes):
    run("segment", painted(*shapes).save(tmp_path / "a.tif"))
    return layer(tmp_path / "a.gpkg", "crossings"), layer(tmp_path / "a.gpkg", "surfaces")


@pytest.fixture(autouse=True)
def painter(monkeypatch):
    use_painter(monkeypatch)


@pytest.mark.parametrize("turn_deg", [0, 25])
def test_stripes_become_one_rectangle_that_stays_street(tmp_path, turn_deg):
    def turned(shape):
        return rotate(shape, turn_deg, (40, 36))

    stripes = [(turned(box(38, y, 42, y + 1)), "crossing") for y in (31, 32.75, 34.5, 36.25, 38, 39.75)]
    crossings, surfaces = scan(tmp_path, (turned(STREET), "street"), *stripes)
    (found,), (street,) = crossings.geometry, surfaces.geometry
    assert list(crossings.columns) == ["area_m2", "score", "scene", "geometry"]
    assert shapely.get_num_coordinates(found) == 5
    assert shapely.hausdorff_distance(found, placed(turned(box(38, 31, 42, 40.75)))) < 0.5
    assert street.contains(found)
    assert crossings["area_m2"][0] == pytest.approx(found.area, rel=0.01)
    assert 0.5 < crossings["score"][0] < 0.9


def test_a_crossing_ends_at_the_kerb_and_an_island_parts_it(tmp_path):
    island = (box(20, 35, 60, 37), "sidewalk")
    crossings, _ = scan(tmp_path, (STREET, "street"), island, (box(38, 25, 42, 47), "crossing"))
    assert crossings.area.tolist() == pytest.approx([20, 20], rel=0.05)


def test_specks_lines_and_marks_off_the_street_are_none(tmp_path):
    marks = [box(10, 34, 11.2, 35.2), box(20, 36, 70, 36.5), box(10, 60, 14, 70)]
    crossings, _ = scan(tmp_path, (STREET, "street"), *((mark, "crossing") for mark in marks))
    assert crossings.empty


@pytest.mark.parametrize(
    "joined",
    [box(20, 20, 29, 24) | box(20, 20, 24, 29), box(20, 20, 35, 35) - box(24, 24, 31, 31)],
    ids=["two", "four"],
)
def test_crossings_that_meet_at_corners_do_not_fill_the_junction(tmp_path, joined):
    crossings, _ = scan(tmp_path, (box(0, 0, 80, 80), "street"), (joined, "crossing"))
    assert (crossings.union_all() ^ placed(joined)).area < 0.1 * joined.area


def test_a_rounded_crossing_gets_corners_and_keeps_its_area(tmp_path):
    rounded = shapely.LineString([(40, 33), (40, 39)]).buffer(2)  # its sides lie on the edges of pixels
    crossings, _ = scan(tmp_path, (STREET, "street"), (rounded, "crossing"))
    assert shapely.get_num_coordinates(crossings.geometry[0]) == 5
    assert crossings.area[0] == pytest.approx(rounded.area, rel=0.04)


def test_a_model_without_the_overlay_writes_no_such_layer(tmp_path, monkeypatch):
    use_painter(monkeypatch, FORMAT_1, ())
    run("segment", painted((STREET, "street")).save(tmp_path / "a.tif"))
    assert layers(tmp_path / "a.gpkg") == {"surfaces", "coverage"}

import sqlite3
from contextlib import closing

import pytest
import shapely
from shapely import box

from tests.analysis import drawn
from tests.analysis.drawn import frame, read, save

FEET, MERCATOR, DEGREES = "EPSG:2249", "EPSG:3857", "EPSG:4326"


def assert_is_town(path):
    lots, streets = read(path, "parking"), read(path, "streets").sort_values("width_m")
    assert lots[["cars", "capacity", "occupancy"]].to_numpy().tolist() == [[30, 40, 0.75]]
    assert lots["area_m2"][0] == pytest.approx(1080, abs=0.5)
    assert streets["width_m"].tolist() == pytest.approx([6, 6, 8, 8], abs=0.05)
    assert streets["length_m"].tolist() == pytest.approx([80, 80, 100, 100], abs=0.3)
    assert (streets["sidewalk_left_m"] + streets["sidewalk_right_m"]).tolist() == pytest.approx(
        [0, 0, 5, 5], abs=0.05
    )
    assert sorted(streets["cars"]) == [0, 0, 1, 3]


@pytest.mark.parametrize("crs", [drawn.UTM, FEET, MERCATOR, DEGREES, None])
def test_true_metres_in_any_crs(tmp_path, run, crs):
    path = drawn.result(tmp_path / "town.gpkg", drawn.town(), drawn.town_cars(), crs)
    run("measure", path, "--grid", 50)
    assert_is_town(path)
    zones = read(path, "zones")
    assert zones.crs == read(path, "streets").crs == read(path, "cars").crs
    assert zones["cars"].sum() == 35
    assert zones["building_m2"].sum() == pytest.approx(800, abs=0.5)
    assert zones["scanned"].sum() * 50**2 == pytest.approx(drawn.GROUND.area, rel=0.005)


def test_layers_edited_in_qgis_give_the_same_answers(tmp_path, run):
    surfaces = [(name.upper() + " ", shape) for name, shape in drawn.town()[1:]] + [
        ("Street", shapely.MultiPolygon([box(0, 76, 50, 84), box(103, 76, 200, 84)])),
        ("street", box(50, 76, 110, 84)),
        ("street", shapely.GeometryCollection([box(97, 0, 103, 160), shapely.Point(5, 5)])),
        ("parking", box(130, 100, 150, 110)),
        ("building", shapely.Polygon([(10, 120), (30, 140), (30, 120), (10, 140)])),
        ("parking", None),
        (None, box(50, 100, 60, 110)),
        ("pond", box(60, 100, 70, 110)),
    ]
    path = tmp_path / "edited.gpkg"
    shapes, classes = [shape for _, shape in surfaces], [name for name, _ in surfaces]
    save(path, "Surfaces", frame(shapes, Class=classes, note="checked"))
    points = [shapely.Point(car["x"], car["y"]) for car in drawn.town_cars()]
    save(path, "cars", frame([shapely.MultiPoint(points[:2]), *points[2:], None], MERCATOR))
    assert "pond" in run("measure", path).stderr
    assert_is_town(path)


def test_without_crs_or_coverage_areas_give_the_pixel_size(tmp_path, totals, run):
    path = save(tmp_path / "pixels.gpkg", "surfaces", frame([drawn.LOT], None, **{"class": ["parking"]}))
    assert "--gsd" in run("measure", path, status=1).stderr
    save(path, "surfaces", read(path, "surfaces").assign(area_m2=1080.0))
    assert totals("measure", path)["parking"] == {"lots": 1, "cars": None, "capacity": 40, "occupancy": None}


def test_ground_not_scanned_for_cars_is_null(tmp_path, run):
    ground = {"surfaces": drawn.GROUND, "cars": box(0, 0, 140, 160)}
    path = drawn.result(tmp_path / "town.gpkg", drawn.town(), [drawn.car(20, 78)], ground=ground)
    run("measure", path)
    assert read(path, "parking")[["cars", "occupancy"]].isna().all(axis=None)
    assert sorted(read(path, "streets")["cars"].fillna(-1)) == [-1, 0, 0, 1]


def test_estimate_is_never_below_the_cars_seen(tmp_path, totals):
    cars = [drawn.car(11 + 2 * bay, 12) for bay in range(10)]
    path = drawn.result(tmp_path / "tight.gpkg", [("parking", box(10, 10, 30, 15))], cars)
    assert totals("measure", path)["parking"] == {"lots": 1, "cars": 10, "capacity": 10, "occupancy": 1}


def test_surveyed_lots_replace_ours(town, tmp_path, run):
    shapes = [box(120, 100, 170, 108), box(120, 108, 170, 113.9), box(10, 76, 70, 79)]
    lots = frame(
        shapes, DEGREES, name=["a'b", "007", "kerb"], Capacity=["1.6E+01", "n/a", "0"], CARS=["x", "y", "z"]
    )
    run("measure", town, "--lots", save(tmp_path / "lots.geojson", "lots", lots))
    found = read(town, "parking")
    assert found["name"].tolist() == ["a'b", "007", "kerb"]
    assert found["lot_CARS"].tolist() == ["x", "y", "z"]
    assert found["cars"].tolist() == [20, 10, 2]
    assert found["capacity"].tolist() == [16, 20, 0]
    assert found["occupancy"].fillna(-1).tolist() == [1.25, 0.5, -1]
    assert read(town, "streets")["cars"].sum() == 2


@pytest.mark.parametrize("capacity", ["1,200", "1.200", "about 40", "-1"])
def test_doubtful_capacity_is_refused(town, tmp_path, run, capacity):
    lots = save(tmp_path / "lots.gpkg", "lots", frame([drawn.LOT], capacity=[capacity]))
    assert (
        f"lots.gpkg: capacity is '{capacity}' in feature 1"
        in run("measure", town, "--lots", lots, status=1).stderr
    )


def test_layers_are_replaced_only_on_request_and_others_are_kept(town, run):
    save(town, "parking", frame([drawn.LOT], mine=[1]))
    save(town, "notes", frame([drawn.LOT], mine=[2]))
    assert "--overwrite" in run("measure", town, status=1).stderr
    assert read(town, "parking")["mine"][0] == 1
    run("measure", town, "--overwrite")
    assert_is_town(town)
    assert read(town, "notes")["mine"][0] == 2
    with closing(sqlite3.connect(town)) as db:
        assert {name for (name,) in db.execute("SELECT f_table_name FROM layer_styles")} >= {
            "parking",
            "streets",
        }


def test_table_shows_the_totals(town, run):
    rows = [line.split() for line in run("measure", town).stdout.splitlines()]
    assert ["occupancy", "75%"] in rows
    assert ["streets", "stretches", "4"] in rows


def test_cars_alone_give_zones_and_nothing_else(tmp_path, totals, run):
    path = drawn.result(tmp_path / "cars.gpkg", cars=drawn.town_cars())
    assert totals("measure", path)["layers"] == []
    assert "segment" in run("measure", path, "--grid", 100, "--population", 5, status=1).stderr
    assert totals("measure", path, "--grid", 100)["zones"]["cars"] == 35
    assert read(path, "zones")["building_m2"].isna().all()


@pytest.mark.parametrize("ground", [drawn.GROUND, None])
def test_empty_scan_gives_empty_layers(tmp_path, totals, ground):
    summary = totals("measure", drawn.result(tmp_path / "field.gpkg", [], [], ground=ground), "--grid", 100)
    assert summary["layers"] == ["parking", "streets", "kerbs", "footways", "zones"]
    assert summary["parking"]["lots"] == summary["streets"]["stretches"] == summary["zones"]["cars"] == 0


@pytest.mark.parametrize(
    "options",
    [
        "--grid 0",
        "--grid nan",
        "--population 100",
        "--grid 50 --population people",
        "--grid 50 --population 12,500",
        "--grid 50 --population -1",
        "--grid 50 --population 9 --people-per-m2 0.02",
        "--grid 50 --zones zones.gpkg",
    ],
)
def test_wrong_calls(options, run):
    assert "--" in run("measure", "town.gpkg", *options.split(), status=2).stderr


def test_files_that_are_no_result(tmp_path, run):
    assert "does not exist" in run("measure", tmp_path / "none.gpkg", status=1).stderr
    assert not (tmp_path / "none.gpkg").exists()
    assert ".gpkg" in run("measure", "scene.tif", status=2).stderr
    other = save(tmp_path / "other.gpkg", "parcels", frame([drawn.LOT]))
    assert "no layer cars or surfaces" in run("measure", other, status=1).stderr

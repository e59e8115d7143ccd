"""Several inputs, inputs far larger than the scan, and scans in awkward places."""

import numpy as np
import pytest
import shapely
from shapely import box

from aerialscan import AerialscanError
from aerialscan.analysis.zones import grid
from aerialscan.api.compare import compare
from aerialscan.api.measure import measure
from aerialscan.results.classes import STANDARD, Classes, Role, SurfaceClass
from tests.analysis import drawn
from tests.analysis.drawn import frame, read, save

SOUTH_ROW, NORTH_ROW = box(120, 100, 170, 108), box(120, 108, 170, 121.6)
WEST, EAST = box(0, 0, 100, 160), box(100, 0, 200, 160)


def test_lots_of_several_files_all_count(town, tmp_path, totals):
    one = save(tmp_path / "a.gpkg", "a", frame([SOUTH_ROW], capacity=[20], id=[7], ward=[3]))
    other = save(
        tmp_path / "b.geojson", "b", frame([NORTH_ROW], "EPSG:4326", CAPACITY=["25"], ID=["n"], fee=[1.5])
    )
    summary = totals("measure", town, "--lots", one, "--lots", other, "--lots", one)
    assert summary["parking"] == {"lots": 2, "cars": 30, "capacity": 45, "occupancy": 0.667}
    lots = read(town, "parking")
    assert lots[["id", "ward", "fee", "cars"]].fillna(-1).to_numpy().tolist() == [
        ["7", 3, -1, 20],
        ["n", -1, 1.5, 10],
    ]


def test_bad_capacity_is_named_with_its_own_file_and_feature(town, tmp_path):
    lots = frame([box(900, 0, 950, 50), NORTH_ROW], capacity=["off the scan", "some"])
    with pytest.raises(AerialscanError, match=r"b\.gpkg: capacity is 'some' in feature 2"):
        measure(town, lots=[frame([SOUTH_ROW], capacity=[20]), save(tmp_path / "b.gpkg", "b", lots)])


def test_lot_that_two_inputs_have_is_one_lot(town):
    lots = [frame([drawn.LOT], name=["Market"]), frame([drawn.LOT.buffer(0.1)], "EPSG:2249", capacity=[60])]
    assert measure(town, lots=lots)["parking"] == {"lots": 1, "cars": 30, "capacity": 60, "occupancy": 0.5}
    assert read(town, "parking")["name"].tolist() == ["Market"]


def test_car_in_overlapping_lots_counts_in_the_smallest(town):
    assert measure(town, lots=[frame([drawn.LOT]), frame([SOUTH_ROW])])["parking"]["cars"] == 30
    assert read(town, "parking")["cars"].tolist() == [10, 20]


def test_zones_of_several_files_all_count_and_their_totals_once(town, tmp_path, totals):
    halves = save(tmp_path / "halves.shp", "halves", frame([WEST, EAST], "EPSG:2249", half=["w", "e"]))
    whole = save(tmp_path / "whole.gpkg", "whole", frame([drawn.GROUND], town=["all"]))
    summary = totals("measure", town, "--zones", halves, "--zones", whole, "--population", 100)
    assert summary["zones"] == {"zones": 3, "cars": 35, "parked": 34, "kerb_cars": 3, "population": 100}
    assert read(town, "zones")["cars"].tolist() == [4, 31, 35]


def test_nested_census_zones_never_count_people_twice(town):
    census = [frame([WEST, EAST], people=[75, 25]), frame([drawn.GROUND], People=["100"])]
    with pytest.raises(AerialscanError, match="count twice"):
        measure(town, zones=census, population="people", grid_m=50)
    assert measure(town, zones=census, population="people")["zones"]["population"] is None
    assert read(town, "zones")["population"].tolist() == [75, 25, 100]


def test_totals_of_a_whole_citys_lots_are_those_of_the_scanned_ones(town):
    city = [box(x, 400, x + 50, 450) for x in range(-500, 500, 100)]
    on_the_edge, bordering = box(190, 0, 230, 20), box(200, 50, 240, 70)
    lots = frame([*city, drawn.LOT, on_the_edge, bordering], capacity=[500] * 10 + [40, 30, 30])
    summary = measure(town, lots=lots, zones=lots)
    assert summary["parking"] == {"lots": 1, "cars": 30, "capacity": 40, "occupancy": 0.75}
    left_out = {"lots_partly_scanned": 1, "lots_not_scanned": 11, "zones_not_scanned": 11}
    assert summary["left_out"].items() >= left_out.items()
    assert read(town, "parking")["cars"].fillna(-1).tolist() == [30, -1]
    assert read(town, "zones")["scanned"].tolist() == [1, 0.25]


def test_scan_between_the_citys_lots_has_none(town):
    lots = frame([box(-90, -90, -50, -50), box(300, 300, 340, 340)], name=["a", "b"])
    summary = measure(town, lots=lots, zones=lots)
    assert summary["parking"] == {"lots": 0, "cars": 0, "capacity": 0, "occupancy": None}
    assert summary["zones"]["zones"] == 0


def test_hole_in_the_scan_is_not_empty_ground(tmp_path):
    hole = box(40, 20, 80, 60)
    ground = {"cars": drawn.GROUND - hole, "surfaces": drawn.GROUND}
    path = drawn.result(tmp_path / "a.gpkg", drawn.town(), [], ground=ground)
    summary = measure(path, lots=frame([hole]), zones=frame([hole, EAST]))
    assert summary["parking"] == {"lots": 0, "cars": None, "capacity": None, "occupancy": None}
    assert read(path, "zones")["cars"].fillna(-1).tolist() == [-1, 0]


def test_without_coverage_ground_beyond_the_features_is_not_scanned(tmp_path):
    path = drawn.result(tmp_path / "a.gpkg", cars=drawn.town_cars(), ground=None)
    places = frame([drawn.LOT, box(900, 0, 950, 50)], capacity=[40, 500])
    assert measure(path, lots=places, zones=places)["parking"]["capacity"] == 40
    assert read(path, "zones")["scanned"].isna().tolist() == [True]


def test_scan_of_no_ground_has_no_counts(tmp_path):
    summary = measure(drawn.result(tmp_path / "a.gpkg", [], [], ground=shapely.Polygon()))
    assert summary["cars"] is summary["surfaces"] is None


@pytest.mark.parametrize("crs", [drawn.UTM, "EPSG:3857"])
def test_only_scanned_cells_count_against_the_limit(tmp_path, monkeypatch, crs):
    monkeypatch.setattr(grid, "_MOST_CELLS", 5000)
    corridor = shapely.LineString([(0, 0), (2000, 2000)]).buffer(5, cap_style="flat")
    path = drawn.result(tmp_path / "a.gpkg", cars=[drawn.car(700, 700)], crs=crs, ground=corridor)
    assert measure(path, grid_m=5)["zones"]["cars"] == 1
    assert read(path, "zones")["scanned"].sum() * 25 == pytest.approx(corridor.area, rel=0.005)
    with pytest.raises(AerialscanError, match="larger size"):
        measure(path, grid_m=2, overwrite=True)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32760"])
def test_result_across_the_antimeridian(tmp_path, crs):
    fiji = "+proj=stere +lat_0=-16.8 +lon_0=180 +x_0=140 +datum=WGS84"
    path = drawn.result(tmp_path / "a.gpkg", drawn.town(), drawn.town_cars(), "EPSG:32760", drawn_in=fiji)
    width = {"EPSG:4326": 360, "EPSG:3857": 2 * np.pi * 6378137}.get(crs, 0)
    for layer in ("cars", "surfaces", "coverage"):  # x runs on beyond the antimeridian, as a raster's does
        features = read(path, layer).to_crs(crs)
        features.geometry = features.transform(lambda xy: xy + (width, 0) * (xy[:, :1] < 0))
        save(path, layer, features)
    zones = frame([WEST, EAST], "EPSG:4326", fiji)
    summary = measure(path, zones=zones, lots=frame([drawn.LOT], "EPSG:32701", fiji))
    assert summary["parking"]["cars"] == 30
    assert read(path, "zones")[["cars", "scanned"]].to_numpy().tolist() == [[4, 1], [31, 1]]
    compare([path, path], tmp_path / "out.gpkg")
    outputs = [read(path, "zones"), read(path, "parking"), read(tmp_path / "out.gpkg", "usage")]
    assert measure(path, grid_m=50, overwrite=True)["zones"]["cars"] == 35
    scan = read(path, "coverage").geometry[0]
    for output in (*outputs, read(path, "zones"), read(path, "streets"), read(path, "parking")):
        assert output.within(scan.buffer(scan.length / 8)).all()


def test_classes_come_from_the_result_and_act_by_their_roles(tmp_path):
    pool, lane = (
        SurfaceClass("pool", "#00ffff"),
        SurfaceClass("lane", "#101010", 1, (Role.STREET, Role.SEALED)),
    )
    more = [("paving", box(50, 10, 70, 20)), ("pool", box(50, 30, 55, 40)), ("lane", box(110, 40, 190, 44))]
    classes = STANDARD.plus([pool, lane]).to_json()
    path = drawn.result(tmp_path / "a.gpkg", drawn.town() + more, classes=classes)
    summary = measure(path, zones=frame([box(-100, 0, 100, 160), EAST]))
    assert summary["surfaces"].items() >= {"paving_m2": 200, "pool_m2": 50, "lane_m2": 320}.items()
    assert summary["streets"]["stretches"] == 5
    zones = read(path, "zones")
    assert zones[["pool_m2", "paving_m2"]].to_numpy().tolist() == [[50, 200], [0, 0]]
    sealed_m2 = np.array([1256 + 485 + 600 + 200, 1256 + 485 + 1080 + 200 + 320])
    assert zones["sealed_share"].tolist() == pytest.approx(sealed_m2 / 16000, abs=0.001)


def test_what_a_model_did_not_know_is_unknown(tmp_path):
    classes = Classes(STANDARD.members[:2]).to_json()
    path = drawn.result(tmp_path / "a.gpkg", drawn.town()[:1], classes=classes)
    assert measure(path, grid_m=100)["layers"] == ["streets", "kerbs", "zones"]
    assert read(path, "streets")["sidewalk_left_m"].isna().all()
    assert read(path, "zones")[["building_m2", "sealed_share"]].isna().all(axis=None)
    with pytest.raises(AerialscanError, match="no buildings"):
        measure(path, grid_m=100, population=5, overwrite=True)


def test_geometries_are_taken_in_the_crs_that_puts_them_on_the_scan(town):
    lot, halves = frame([drawn.LOT]).geometry[0], list(frame([WEST, EAST], "EPSG:4326").geometry)
    summary = measure(town, lots=lot, zones=halves)
    assert (summary["parking"]["cars"], summary["zones"]["zones"], summary["zones"]["cars"]) == (30, 2, 35)


@pytest.mark.parametrize(
    "wrong", [{"result": None}, {"grid_m": "50"}, {"grid_m": 50, "population": [1]}, {"people_per_m2": "1"}]
)
def test_wrong_types_raise_our_error(town, wrong):
    with pytest.raises(AerialscanError):
        measure(**{"result": town} | wrong)

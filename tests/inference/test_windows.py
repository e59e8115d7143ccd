"""Results depend neither on the window size nor on the thread count, so there are no seams."""

import numpy as np
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from aerialscan import ScanOptions, find_cars
from aerialscan.batch.scanner import Scanner
from aerialscan.cars.task import CarScan
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from aerialscan.surfaces import sheets
from aerialscan.surfaces.task import SurfaceScan
from tests.support import DATA, TOWN, assert_same_cars, picture


def scan(task, path=TOWN, threads=2):
    with Scanner(task, ScanOptions(threads=threads)) as scanner:
        return scanner.scan([scanner.open(Source(str(path)))]).frame()


@pytest.mark.parametrize("window_px", [112, 250])
def test_cars_do_not_depend_on_the_windows(window_px, cars_of_town):
    assert_same_cars(scan(CarScan(Model.load("default", "cars"), window_px=window_px)), cars_of_town)


@pytest.mark.parametrize("pixel_m", [0.066, 0.23])
def test_nor_do_resampled_ones(tmp_path, pixel_m):
    path = picture().crop(400, 300, 960, 720).warped("EPSG:32632", pixel_m).save(tmp_path / "a.tif")
    assert_same_cars(scan(CarScan(Model.load("default", "cars"), window_px=160), path), find_cars(path))


@pytest.mark.real
def test_nor_do_real_ones():
    path = DATA / "cars" / "brasilia" / "val" / "brasilia.tif"
    assert_same_cars(scan(CarScan(Model.load("default", "cars"), window_px=400), path), find_cars(path))


def test_the_paper_model_scans_alike_in_any_window():
    model = Model.load("alien-paper", "cars")
    assert_same_cars(scan(CarScan(model, window_px=192)), scan(CarScan(model)))


@pytest.mark.parametrize(("kind", "verb"), [(CarScan, "cars"), (SurfaceScan, "segment")])
def test_threads_change_nothing(kind, verb):
    task = kind(Model.load("default", verb), window_px=256)
    assert_geodataframe_equal(scan(task, threads=1), scan(task, threads=5))


def differences_m2(surfaces, reference):
    """By class. Also checks that the main street is one polygon."""
    middle = shapely.LineString([(500_002, 5_399_951), (500_142, 5_399_951)])
    assert surfaces[surfaces["class"] == "street"].contains(middle).sum() == 1
    assert surfaces.is_valid.all()
    ours, theirs = (frame.dissolve("class").geometry for frame in (surfaces, reference))
    return ours.symmetric_difference(theirs, align=True).area.dropna(), theirs.area


def test_a_street_across_many_windows_is_one_polygon(surfaces_of_town):
    small = scan(SurfaceScan(Model.load("default", "segment"), window_px=64))
    apart, area = differences_m2(small, surfaces_of_town)
    assert (apart < 0.03 * area + 10).all()


def test_sheets_move_no_wall(surfaces_of_town, monkeypatch):
    monkeypatch.setattr(sheets, "SHEET_CELLS", 40)
    pieced = scan(SurfaceScan(Model.load("default", "segment")))
    apart, area = differences_m2(pieced, surfaces_of_town)
    assert apart["building"] < 1e-3
    assert (apart < 0.03 * area + 10).all()
    assert len(pieced) == len(surfaces_of_town)
    assert shapely.coverage_is_valid(pieced.geometry.to_numpy())


@pytest.mark.parametrize("side", range(4))
def test_a_car_at_the_edge_is_found_once(tmp_path, side, cars_of_town):
    """The scene ends 2.4 m past the middle of a row of cars."""
    box = [0, 0, 960, 720]
    box[side] = (513, 424, 875, 643)[side]
    scene = picture().crop(*box)
    cars = find_cars(scene.save(tmp_path / "a.tif"))
    inside = cars_of_town[cars_of_town.within(scene.outline.buffer(-2))]
    assert inside.distance(scene.outline.exterior).min() < 3
    assert all(np.sum(cars.distance(car) < 1.2) == 1 for car in inside.geometry)
    assert cars.within(scene.outline).all()

import geopandas
import numpy as np
import pytest
import shapely

from aerialscan import find_cars
from aerialscan.imagery.mosaic import Mosaic
from tests.support import assert_same_cars, layer, picture, run

AREA = shapely.Polygon([(500_050, 5_399_900), (500_130, 5_399_900), (500_090, 5_399_970)])


def aoi(path, shape=AREA, crs="EPSG:4326"):
    geopandas.GeoSeries([shape], crs="EPSG:32632").to_crs(crs).to_file(path)
    return path


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.shp", 31467), ("a.gpkg", 3857), ("a.kml", 4326)]
)
def test_any_format_and_crs(town, name, crs, cars_of_town):
    cars = find_cars(town, aoi=aoi(town.with_name(name), crs=crs))
    assert_same_cars(cars, cars_of_town[cars_of_town.within(AREA)])


def test_polygons_and_coverage_end_at_its_border(town):
    run("segment", town, "--aoi", aoi(town.with_name("a.geojson")))
    surfaces, coverage = (layer(town.with_suffix(".gpkg"), name) for name in ("surfaces", "coverage"))
    assert surfaces.area.sum() > 1000
    assert surfaces.within(AREA.buffer(0.01)).all()
    assert (coverage.union_all() ^ AREA).area < 0.1


def test_only_the_windows_that_it_touches_are_read(tmp_path, monkeypatch):
    path = picture().holding(np.tile(picture().pixels, 9)).save(tmp_path / "a.tif", tiled=True)
    boxes, read = [], Mosaic.read
    monkeypatch.setattr(Mosaic, "read", lambda self, box: boxes.append(box) or read(self, box))
    assert len(find_cars(path, aoi=aoi(tmp_path / "a.geojson")))
    assert len(boxes) == 1


def test_an_area_as_large_as_a_continent(town, cars_of_town):
    geopandas.GeoSeries([shapely.box(-170, -80, 170, 80)], crs=4326).to_file(town.with_name("a.geojson"))
    assert len(find_cars(town, aoi=town.with_name("a.geojson"))) == len(cars_of_town)


def test_an_area_that_misses_the_scene_is_pointed_out(town):
    result = run("cars", town, "--aoi", aoi(town.with_name("a.geojson"), shapely.box(4e5, 5e6, 4.1e5, 5.1e6)))
    assert "outside" in result.stderr
    assert len(layer(town.with_suffix(".gpkg"), "cars")) == 0


def test_what_is_no_area_is_refused(town):
    line = aoi(town.with_name("line.geojson"), AREA.exterior)
    unplaced = aoi(town.with_name("a.shp"), crs=3857)
    unplaced.with_suffix(".prj").unlink()
    for path, words in (
        (line, "no polygons"),
        (unplaced, "no CRS"),
        (town, "vector file"),
        ("x.gpkg", "not exist"),
    ):
        assert words in run("cars", town, "--aoi", path, status=1).stderr


def test_a_scene_outside_the_area_has_unknown_cars_rather_than_none(town):
    far = town.with_name("far.gpkg")
    geopandas.GeoSeries([shapely.box(505_000, 5_400_000, 505_100, 5_400_100)], crs=picture().crs).to_file(far)
    run("segment", town)
    run("cars", town, "--aoi", far)
    run("measure", town.with_suffix(".gpkg"))
    lots = layer(town.with_suffix(".gpkg"), "parking")
    assert len(lots)
    assert lots[["cars", "occupancy"]].isna().all(axis=None)

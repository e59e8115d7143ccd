from pathlib import Path

import geopandas
import numpy as np
import pyproj
import pytest
import shapely

from aerialscan import AerialscanError, find_cars, find_surfaces
from aerialscan.imagery.mosaic import Mosaic
from tests.batch.spots import CARS, CRS, NORTH, WEST, strip, tile
from tests.support import assert_same_cars, layer, run
from tests.surfaces.painted import painted, placed

AREA = shapely.Polygon([(WEST + 3, NORTH - 46), (WEST + 47, NORTH - 44), (WEST + 21, NORTH - 4)])


def aoi(name, *shapes, crs="EPSG:4326", **options):
    geopandas.GeoSeries(shapes, crs=CRS).to_crs(crs).to_file(name, **options)
    return name


def assert_cars_inside(area, scene, given):
    cars = find_cars(scene)
    inside = cars[cars.within(area)]
    assert 0 < len(inside) < len(cars)
    assert set(find_cars(scene, aoi=given).geometry) == set(inside.geometry)


def test_the_real_model_finds_the_same_cars_inside(town, cars_of_town):
    area = shapely.Polygon([(500_050, 5_399_900), (500_130, 5_399_900), (500_090, 5_399_970)])
    assert_same_cars(find_cars(town, aoi=area), cars_of_town[cars_of_town.within(area)])


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.shp", 31467), ("a.gpkg", 3857), ("a.kml", 4326)]
)
def test_any_format_and_crs(tiles, name, crs):
    assert_cars_inside(AREA, tiles[0], aoi(name, AREA, crs=crs))


def test_a_layer_of_a_file(tiles):
    aoi("a.gpkg", tile().outline, layer="all")
    assert_cars_inside(AREA, tiles[0], aoi("a.gpkg", AREA, layer="part") + ":part")


def test_frames_and_geometries(tiles):
    series = geopandas.GeoSeries([AREA], crs=CRS).to_crs(4326)
    for given in (series, series.to_frame("outline"), AREA, [AREA]):
        assert_cars_inside(AREA, tiles[0], given)


def test_a_box_in_the_scenes_crs(tiles):
    for given in (AREA.bounds, np.array(AREA.bounds), ", ".join(map(str, AREA.bounds))):
        assert_cars_inside(AREA.envelope, tiles[0], given)


def test_a_box_may_be_negative_and_in_a_local_crs(no_network, reported):
    scene = tile(west=-50, north=0, crs='LOCAL_CS["site",UNIT["metre",1]]').save(Path("a.tif"))
    assert reported("cars", scene, "--aoi", "-50,-50,-25,0") == [("done", CARS / 2)]


@pytest.mark.parametrize("box", ["1,2,3", "3,2,1,4", "1,2,1,4", "1,2,nan,4", "1,2,inf,4", ""])
def test_what_is_no_box_is_a_wrong_call(tiles, box):
    assert "--aoi" in run("cars", tiles[0], "--aoi", box, status=2).stderr


def test_what_is_no_area_is_refused(tiles):
    Path(aoi("a.shp", AREA, crs=3857)).with_suffix(".prj").unlink()
    for path, words in (
        (aoi("line.geojson", AREA.exterior), "no polygons"),
        ("a.shp", "no CRS"),
        (tiles[0], "vector file"),
        ("x.gpkg", "not exist"),
    ):
        assert words in run("cars", tiles[0], "--aoi", path, status=1).stderr


def test_polygons_and_coverage_end_at_its_border(no_network):
    area = placed(shapely.Polygon([(5, 5), (75, 10), (30, 70)]))
    scene = painted((shapely.box(0, 30, 80, 40), "street")).save(Path("a.tif"))
    run("segment", scene, "--aoi", aoi("area.geojson", area))
    assert (layer("a.gpkg", "surfaces").union_all() ^ (area & placed(shapely.box(0, 30, 80, 40)))).area < 5
    assert (layer("a.gpkg", "coverage").union_all() ^ area).area < 0.1


def test_only_ground_near_it_is_read(no_network, monkeypatch):
    path = tile().holding(np.tile(tile().pixels, 9)).save(Path("a.tif"))
    boxes, read = [], Mosaic.read
    monkeypatch.setattr(Mosaic, "read", lambda self, box: boxes.append(box) or read(self, box))
    assert len(find_cars(path, aoi=strip(0, 10))) == CARS / 5
    assert max(box.right for box in boxes) < 130


def test_an_area_as_large_as_the_world(tiles):
    assert (
        len(find_cars(tiles[0], aoi=geopandas.GeoSeries([shapely.box(-180, -90, 180, 90)], crs=4326))) == CARS
    )


HALVES = [shapely.box(179.99, -16.81, 180, -16.79), shapely.box(-180, -16.81, -179.99, -16.79)]
ACROSS_180 = {
    "halves": geopandas.GeoSeries(HALVES, crs=4326),
    "halves in Web Mercator": geopandas.GeoSeries(HALVES, crs=4326).to_crs(3857),
    "past 180": geopandas.GeoSeries([shapely.box(179.99, -16.81, 180.01, -16.79)], crs=4326),
    "before -180": geopandas.GeoSeries([shapely.box(-180.01, -16.81, -179.99, -16.79)], crs=4326),
    "the world": geopandas.GeoSeries([shapely.box(-180, -90, 180, 90)], crs=4326),
}


@pytest.mark.parametrize("area", ACROSS_180)
@pytest.mark.parametrize(("crs", "unit_m"), [("EPSG:32760", 1), ("EPSG:3857", 1), ("EPSG:4326", 109_000)])
def test_an_area_across_the_antimeridian(no_network, area, crs, unit_m):
    west, north = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(179.9998, -16.8)
    street = painted((shapely.box(0, 30, 80, 40), "street")).pixels
    scene = tile(west=west, north=north, crs=crs, unit_m=unit_m).holding(street).save(Path("a.tif"))
    (inside,), (whole,) = (find_surfaces(scene, aoi=given)["area_m2"] for given in (ACROSS_180[area], None))
    assert inside == pytest.approx(whole, rel=1e-3)


def test_an_area_around_the_pole(no_network):
    scene = tile(west=-25, north=25, crs="EPSG:3031", unit_m=1.028).save(Path("a.tif"))
    assert (
        len(find_cars(scene, aoi=geopandas.GeoSeries([shapely.box(-180, -90, 180, -89)], crs=4326))) == CARS
    )


def test_a_jagged_area_is_never_buffered(tiles):
    """That took gigabytes."""
    turn = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    radius = 20 + np.random.default_rng(0).uniform(-0.5, 0.5, len(turn))
    area = shapely.Polygon(np.c_[WEST + 50 + radius * np.cos(turn), NORTH - 25 + radius * np.sin(turn)])
    assert_cars_inside(area, tiles, area)


@pytest.mark.parametrize("output", ["out/", "out/b.gpkg"])
def test_a_scene_outside_has_unknown_cars_rather_than_none(tiles, reported, output):
    """The area ends on the very border between the tiles."""
    area = aoi("a.geojson", tile().outline)
    lines = reported("cars", *tiles, "--aoi", area, "-o", output, fields=("status", "count", "note"))
    assert lines == [("done", CARS, None), ("done", None, "lies outside --aoi")]
    assert layer("out/b.gpkg", "coverage").set_index("scene").geometry["b.tif"] is None


def test_an_area_that_misses_every_scene_fails(tiles):
    assert "a.tif lies outside --aoi" in run("cars", *tiles, "--aoi", "9,48,10,49", status=1).stderr
    assert not list(Path().rglob("*.gpkg"))
    with pytest.raises(AerialscanError, match="outside"):
        find_cars(tiles, aoi=(9, 48, 10, 49))

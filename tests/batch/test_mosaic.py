"""With -o FILE.gpkg, scenes are one mosaic."""

from dataclasses import replace

import pytest
import shapely
from rasterio import Affine

from aerialscan import find_cars, find_surfaces
from tests.support import agreement, assert_same_cars, class_areas, layer, picture, run

RGBA = {"photometric": "rgb", "alpha": "yes"}
MAIN_STREET = shapely.LineString([(500_002, 5_399_951), (500_142, 5_399_951)])


def cut(folder, overlap_px):
    """The borders run through a row of cars."""
    spans = [((0, at + overlap_px), (at, end)) for at, end in ((633, 960), (517, 720))]
    return [
        picture().crop(left, top, right, bottom).save(folder / f"{left}-{top}.tif")
        for left, right in spans[0]
        for top, bottom in spans[1]
    ]


@pytest.mark.parametrize("overlap_px", [0, 60])
def test_tiles_give_what_the_whole_scene_does(tmp_path, overlap_px, cars_of_town, surfaces_of_town):
    tiles = cut(tmp_path, overlap_px)
    for verb in ("cars", "segment"):
        run(verb, *reversed(tiles), "-o", tmp_path / "all.gpkg")
    cars, surfaces, coverage = (
        layer(tmp_path / "all.gpkg", name) for name in ("cars", "surfaces", "coverage")
    )
    assert_same_cars(cars, cars_of_town)
    assert len(surfaces) == len(surfaces_of_town)
    # Without an overlap, the odd borders cut through a row and a column of the halved pixels.
    slack_m2 = 1 if overlap_px else 7
    assert class_areas(surfaces) == pytest.approx(class_areas(surfaces_of_town), abs=slack_m2)
    ground = coverage[coverage["layer"] == "cars"].set_index("scene").geometry
    assert len(ground) == 4
    assert all(ground[car.scene].intersects(car.geometry) for car in cars.itertuples())


def test_tiles_may_differ_in_crs_and_pixel_size(tmp_path, cars_of_town):
    west = picture().crop(0, 0, 640, 720).save(tmp_path / "west.tif")
    east = picture().crop(620, 0, 960, 720).warped("EPSG:4326", 0.08).save(tmp_path / "east.tif", **RGBA)
    cars, surfaces = find_cars([west, east]), find_surfaces([west, east])
    same = agreement(cars, cars_of_town)
    assert cars.crs == surfaces.crs == "EPSG:32632"
    assert same.f1 > 0.97
    assert same.orientation_deg < 4
    assert surfaces[surfaces["class"] == "street"].contains(MAIN_STREET).sum() == 1


def test_a_collar_does_not_hide_the_next_tile(tmp_path, cars_of_town):
    west = picture().crop(0, 0, 633, 720).padded(80, 0).save(tmp_path / "west.tif")
    east = picture().crop(633, 0, 960, 720).save(tmp_path / "east.tif")
    assert agreement(find_cars([west, east]), cars_of_town).f1 > 0.98


def test_scenes_far_apart_share_a_layer(tmp_path, town, cars_of_town):
    far = replace(picture(), transform=Affine.translation(1e5, -2e6) @ picture().transform, crs="EPSG:32610")
    cars = find_cars([town, far.save(tmp_path / "far.tif")])
    assert cars["scene"].value_counts().tolist() == [len(cars_of_town)] * 2
    assert cars[cars["scene"] == "far.tif"].to_crs(far.crs).within(far.outline).all()


def test_dates_are_not_merged(tmp_path, town):
    later = picture().crop(30, 30, 960, 720).warped("EPSG:3857", 0.2).save(tmp_path / "later.tif", **RGBA)
    assert "several dates" in run("cars", town, later, "-o", tmp_path / "all.gpkg", status=2).stderr
    assert not (tmp_path / "all.gpkg").exists()

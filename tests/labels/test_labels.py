"""Labels as analysts save them."""

from dataclasses import replace

import geopandas
import numpy as np
import pandas
import pytest
import shapely

from aerialscan.errors import DataError
from aerialscan.inference.model import SHIPPED
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.folders import Folder
from aerialscan.labels.surfaces import labelled_surfaces
from aerialscan.results.classes import FORMAT_1
from tests.support import DATA, picture, run

STREET, ANY = FORMAT_1.value("street"), ClassSets(FORMAT_1).unknown
CRS = "EPSG:32632"
CHECKED = geopandas.GeoDataFrame(geometry=[shapely.box(500_040, 5_399_920, 500_100, 5_399_960)], crs=CRS)
STREETS = geopandas.GeoDataFrame(
    {"Class": [" Street"]}, geometry=[shapely.box(5e5, 5_399_945, 500_144, 5_399_955)], crs=CRS
)


@pytest.mark.parametrize(
    ("cars", "checked"),
    [("labels.gpkg", "labels.gpkg"), ("Cars.shp", "checked.geojson"), ("cars.fgb", "CHECKED.kml")],
)
def test_only_checked_cars_count_in_any_format(town, cars_of_town, cars, checked):
    cars_of_town.drop(columns="front_score").rename(columns={"orientation": "ORIENTATION"}).to_crs(
        3857
    ).to_file(town.with_name(cars), layer="cars")
    CHECKED.to_crs(4326).to_file(town.with_name(checked), layer="Checked")
    inside = cars_of_town[cars_of_town.within(CHECKED.geometry[0])]
    (patch,) = labelled_cars(Folder(town.parent), 0.15)
    assert np.sort(patch.heading_deg) == pytest.approx(np.sort(inside["orientation"]), abs=0.01)
    left, top = (round(at) for at in ~picture().transform @ patch.grid.transform @ (0, 0))
    shown = picture().pixels[:, top : top + patch.grid.height, left : left + patch.grid.width]
    assert shown.size < picture().pixels.size
    np.testing.assert_array_equal(patch.rgba[..., :3], shown.transpose(1, 2, 0))


def test_one_layer_may_hold_everything(town):
    car = geopandas.GeoDataFrame(geometry=[shapely.Point(500_050, 5_399_950)], crs=CRS)
    pandas.concat([STREETS, CHECKED.assign(Class="CHECKED"), car]).to_crs(4326).to_file(
        town.with_name("labels.geojson")
    )
    ((cars,), (surfaces,)) = (
        labelled_cars(Folder(town.parent), 0.15),
        labelled_surfaces(Folder(town.parent), FORMAT_1),
    )
    area_m2 = np.bincount(surfaces.kinds["drawn"].ravel()) * 0.15**2
    assert len(cars.xy) == 1
    assert area_m2[[1 << STREET, 1]] == pytest.approx([600, 1800], rel=0.02)


def test_a_damaged_checked_polygon_does_not_make_all_ground_count(town):
    path = town.with_name("labels.geojson")
    shapeless = CHECKED.assign(Class="Checked", geometry=None).set_geometry("geometry", crs=CRS)
    pandas.concat([STREETS, shapeless]).to_file(path)
    assert "draw it again" in run("evaluate", "segment", town.parent, status=1).stderr
    pandas.concat([STREETS, shapeless, CHECKED.assign(Class="checked")]).to_file(path)
    assert len(Folder(town.parent).labels["checked"]) == 1


def test_extra_cars_fill_in_only_what_a_set_lacks(town, tmp_path_factory):
    def cars(x, **fields):
        return geopandas.GeoDataFrame(fields, geometry=shapely.points(x, 5_399_950), crs=CRS)

    extra = tmp_path_factory.mktemp("own") / "more.geojson"
    own = cars([500_010.5, 500_020.5, 500_035], heading_deg=[90.0, 100, 110])
    own.to_file(extra)
    (image,) = labelled_cars(Folder(town.parent), 0.15, extra)
    assert image.heading_deg == pytest.approx([90, 100, 110], abs=0.01)
    cars([500_010, 500_020, 500_030], heading_deg=[270, None, None]).to_file(town.with_name("cars.gpkg"))
    (image,) = labelled_cars(Folder(town.parent), 0.15, extra)
    assert image.heading_deg == pytest.approx([270, 100, np.nan], abs=0.01, nan_ok=True)


def test_an_extra_file_brings_its_checked_ground_and_lures(town, tmp_path_factory):
    extra = tmp_path_factory.mktemp("set") / "cars.gpkg"
    for name, x in (("cars", [500_050, 500_130]), ("lures", [500_060, 500_070, 500_110])):
        geopandas.GeoDataFrame(geometry=shapely.points(x, 5_399_950), crs=CRS).to_file(extra, layer=name)
    CHECKED.to_file(extra, layer="checked")
    (patch,) = labelled_cars(Folder(town.parent), 0.15, extra)
    east = [[(patch.grid.transform @ at)[0] for at in xy] for xy in (patch.xy, patch.lures_xy)]
    assert east == [pytest.approx([500_050], abs=0.01), pytest.approx([500_060, 500_070], abs=0.01)]


def test_a_folders_name_brings_no_labels(tmp_path):
    picture().crop(0, 0, 64, 64).save(tmp_path / "orthophotos" / "a.tif")
    with pytest.raises(DataError, match="no labels.gpkg"):
        next(labelled_cars(Folder(tmp_path / "orthophotos"), 0.15, SHIPPED / "labels" / "cars"))


def test_a_misspelt_checked_is_refused_for_cars_too(town):
    car = geopandas.GeoDataFrame(geometry=[shapely.Point(500_050, 5_399_950)], crs=CRS)
    pandas.concat([CHECKED.assign(Class="chekced"), car]).to_file(town.with_name("labels.geojson"))
    with pytest.raises(DataError, match="write checked"):
        next(labelled_cars(Folder(town.parent), 0.15))
    pandas.concat([CHECKED.assign(Class="pool"), car]).to_file(town.with_name("labels.geojson"))
    assert len(next(labelled_cars(Folder(town.parent), 0.15)).xy) == 1


def test_surfaces_that_miss_the_images_are_not_taken_for_background(town):
    STREETS.set_geometry(STREETS.translate(5000)).to_file(town.with_name("surfaces.gpkg"))
    assert "check the labels' CRS" in run("evaluate", "segment", town.parent, status=1).stderr


def test_labels_with_a_placeholder_crs_are_in_that_of_the_images(town):
    local = 'LOCAL_CS["{}",UNIT["metre",1]]'.format
    STREETS.set_crs(local("Undefined SRS"), allow_override=True).to_file(town.with_name("surfaces.shp"))
    assert (next(labelled_surfaces(Folder(town.parent), FORMAT_1)).kinds["drawn"] == 1 << STREET).any()
    STREETS.set_crs(local("Site grid"), allow_override=True).to_file(town.with_name("surfaces.shp"))
    assert "assign them" in run("evaluate", "segment", town.parent, status=1).stderr


def test_a_mask_counts_on_checked_ground_and_is_named_if_damaged(town):
    values = np.zeros_like(picture().pixels[:1])
    values[:, 300:400] = STREET
    mask = picture().holding(values).save(town.with_suffix(".mask.tif"))
    CHECKED.to_file(town.with_name("checked.gpkg"))
    (patch,) = labelled_surfaces(Folder(town.parent), FORMAT_1)
    area_m2 = np.bincount(patch.kinds["mask"].ravel()) * 0.15**2
    assert area_m2[[1 << STREET, 1]] == pytest.approx([900, 1500], rel=0.02)
    mask.write_bytes(mask.read_bytes()[:5000])
    assert "cannot be read as a mask" in run("evaluate", "segment", town.parent, status=1).stderr


def test_the_splits_of_one_set_are_scored_apart(tmp_path):
    for split in ("train", "val"):
        STREETS.to_file(picture().save(tmp_path / split / "a.tif").with_name("surfaces.gpkg"))
    lines = run("evaluate", "segment", tmp_path / "train", tmp_path / "val", "--json").stdout.splitlines()
    assert len(lines) == 3


def test_train_and_validation_ground_part_the_labels(town, cars_of_town):
    cars_of_town[["geometry"]].to_file(town.with_name("cars.gpkg"))
    STREETS.to_file(town.with_name("surfaces.gpkg"))
    parts = [replace(Folder(town.parent), part=part) for part in ("validation", "train")]
    validation, train = (next(labelled_surfaces(folder, FORMAT_1)).kinds["drawn"] != ANY for folder in parts)
    assert (validation ^ train).all()
    assert 0.15 < validation.mean() < 0.25
    validation, train = (next(labelled_cars(folder, 0.15)) for folder in parts)
    assert len(validation.xy) + len(train.xy) == len(cars_of_town) > len(train.xy)
    assert shapely.contains_xy(train.ignore, *validation.xy.T).all()


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (STREETS.assign(Class="Driveway"), "unknown class 'Driveway'"),
        (STREETS.assign(Class=None), "no value in a field named class"),
        (STREETS.assign(score=0.9), "named checked"),
    ],
)
def test_labels_that_would_mislead_are_refused(town, frame, words):
    frame.to_file(town.with_name("labels.gpkg"), layer="surfaces")
    (message,) = run("evaluate", "segment", town.parent, status=1).stderr.splitlines()
    assert "labels.gpkg" in message
    assert words in message


@pytest.mark.real
def test_our_own_labels_lie_on_training_images():
    for folder in (SHIPPED / "labels" / "surfaces").iterdir():
        images = labelled_surfaces(Folder(DATA / "surfaces" / folder.name / "train"), FORMAT_1, folder)
        drawn = {
            image.patch.scene.source.name for image in images if np.any(image.kinds.get("extra", ANY) != ANY)
        }
        assert drawn == {f"{path.stem}.tif" for path in folder.iterdir()}


@pytest.mark.real
@pytest.mark.parametrize(
    "name", ["cars/kit-ais", "surfaces/cambridge-harvard", "surfaces/oam-fair-buildings"]
)
def test_our_own_fronts_lie_on_training_cars(name):
    folder, own = Folder(DATA / name / "train"), SHIPPED / "labels" / "cars" / f"{name.split('/')[1]}.geojson"
    fronts = geopandas.read_file(own)["heading_deg"].count()
    used = sum(np.isfinite(image.heading_deg).sum() for image in labelled_cars(folder, 0.15, own))
    assert used == pytest.approx(fronts, abs=2)

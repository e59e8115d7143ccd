import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio import features
from shapely import Point, box

from aerialscan.results.classes import Classes
from aerialscan.surfaces.rasters import is_our_raster
from tests.support import layer, run
from tests.surfaces.painted import OWN, painted, use_painter

SCENE = painted(
    (box(0, 30, 80, 42), "street"), (box(10, 50, 40, 70), "building"), (Point(60, 15).buffer(9), "pool")
)


@pytest.fixture(autouse=True)
def painter(monkeypatch):
    use_painter(monkeypatch)


@pytest.fixture
def town(tmp_path):
    return SCENE.save(tmp_path / "town.tif")


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326"])
def test_mask_and_probabilities_line_up_with_the_scene(tmp_path, crs):
    scene = SCENE.warped(crs, 0.2, turn_deg=20)
    path = scene.save(tmp_path / "a.tif", photometric="rgb", alpha="yes")
    paths = [tmp_path / name for name in ("a.gpkg", "m.tif", "p.tif")]
    assert run("segment", path, "--mask", paths[1], "--probabilities", paths[2]).stdout.split() == list(
        map(str, paths)
    )

    with rasterio.open(paths[1]) as mask, rasterio.open(paths[2]) as probabilities:
        for file in (mask, probabilities):
            assert (file.crs, file.transform, file.shape) == (crs, scene.transform, scene.pixels.shape[1:])
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert mask.colormap(1)[OWN.value("pool")][:3] == (0, 224, 255)
        assert probabilities.descriptions == OWN.names
        classes, percent = mask.read(1), probabilities.read()
    shown = classes != 255
    assert np.mean(shown == (scene.pixels[3] > 0)) > 0.98
    surfaces = layer(paths[0], "surfaces")
    shapes = zip(surfaces.geometry, map(OWN.value, surfaces["class"]), strict=True)
    assert (
        np.mean((features.rasterize(shapes, classes.shape, transform=scene.transform) == classes)[shown])
        > 0.999
    )
    assert np.mean((percent.argmax(0) == classes)[shown]) > 0.95
    assert np.abs(percent.sum(0, int)[shown] - 100).max() < 10


@pytest.mark.parametrize("count", [2, 3, 4])
def test_few_classes_are_not_taken_for_colours(tmp_path, monkeypatch, count):
    use_painter(monkeypatch, Classes(OWN.members[:count]))
    path = tmp_path / "Wow!" / "p;1.tif"
    run("segment", SCENE.save(tmp_path / "a.tif"), "--probabilities", path)
    assert is_our_raster(path)
    with rasterio.open(path) as file:
        assert {band.name for band in file.colorinterp} <= {"gray", "undefined"}
        assert file.read(2)[176, 100] == 100


def cut_short(draft, path, *arguments, copy=rasterio.shutil.copy, **options):
    copy(draft, path, *arguments, **options)
    path.write_bytes(path.read_bytes()[:-200])


def without_pixels(draft, path, *arguments, copy=rasterio.shutil.copy, **options):
    with rasterio.open(draft, "r+") as file:
        file.write(np.full((file.count, 64, 64), 255, np.uint8), window=((0, 64), (0, 64)))
    copy(draft, path, *arguments, **options)


@pytest.mark.parametrize("option", ["--mask", "--probabilities"])
@pytest.mark.parametrize("copy", [cut_short, without_pixels])
def test_a_write_that_fails_in_silence_leaves_the_old_raster(town, monkeypatch, option, copy):
    raster = town.with_name("old.tif")
    run("segment", town, option, raster)
    before = raster.read_bytes()
    monkeypatch.setattr(rasterio.shutil, "copy", copy)
    assert "does not read back" in run("segment", town, option, raster, "--overwrite", status=1).stderr
    assert raster.read_bytes() == before


def test_several_scenes_need_a_folder(tmp_path):
    tiles = [SCENE.crop(x, 0, x + 160, 100).save(tmp_path / f"{x}.tif") for x in (0, 160)]
    run("segment", *tiles, "--mask", tmp_path / "m.tif", status=2)
    run("segment", *tiles, "--mask", f"{tmp_path}/masks/", "-o", tmp_path / "all.gpkg")
    assert sorted(path.name for path in (tmp_path / "masks").iterdir()) == ["0.mask.tif", "160.mask.tif"]


def test_a_raster_replaces_nothing_unasked(town):
    before, other = town.read_bytes(), town.with_name("other.tif")
    other.write_bytes(b"mine")
    run("segment", town, "--mask", town, "--overwrite", status=2)
    assert "--overwrite" in run("segment", town, "--mask", other, status=1).stderr
    assert (town.read_bytes(), other.read_bytes()) == (before, b"mine")


def test_resuming_replaces_our_own_mask_but_not_labels(town):
    mask, command = town.with_suffix(".mask.tif"), ("segment", town, "--skip-existing", "--mask")
    labels = SCENE.holding(SCENE.pixels[:1]).save(mask).read_bytes()
    run(*command, mask, status=1)
    assert mask.read_bytes() == labels
    mask.unlink()
    run(*command, mask)
    town.with_suffix(".gpkg").unlink()
    assert str(mask) in run(*command, mask).stdout

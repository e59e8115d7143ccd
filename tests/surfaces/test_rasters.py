import numpy as np
import pytest
import rasterio
from rasterio import features

from aerialscan.results.classes import CLASSES, COLORS
from tests.support import layer, picture, run


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326"])
def test_mask_and_probabilities_line_up_with_the_scene(tmp_path, crs):
    scene = picture().warped(crs, 0.2, turn_deg=20)
    path = scene.save(tmp_path / "a.tif", photometric="rgb", alpha="yes")
    paths = [tmp_path / name for name in ("a.gpkg", "m.tif", "p.tif")]
    assert run("segment", path, "--mask", paths[1], "--probabilities", paths[2]).stdout.split() == list(
        map(str, paths)
    )

    with rasterio.open(paths[1]) as mask, rasterio.open(paths[2]) as probabilities:
        for file in (mask, probabilities):
            assert (file.crs, file.transform, file.shape) == (crs, scene.transform, scene.pixels.shape[1:])
            assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert mask.colormap(1)[1][:3] == COLORS[1]
        assert probabilities.descriptions == CLASSES
        classes, percent = mask.read(1), probabilities.read()
    shown = classes != 255
    assert np.mean(shown == (scene.pixels[3] > 0)) > 0.98
    surfaces = layer(paths[0], "surfaces")
    shapes = zip(surfaces.geometry, map(CLASSES.index, surfaces["class"]), strict=True)
    assert (
        np.mean((features.rasterize(shapes, classes.shape, transform=scene.transform) == classes)[shown])
        > 0.999
    )
    assert np.mean((percent.argmax(0) == classes)[shown]) > 0.95
    assert np.abs(percent.sum(0, int)[shown] - 100).max() < 10


def test_several_scenes_need_a_folder(tmp_path):
    tiles = [picture().crop(x, 0, x + 480, 400).save(tmp_path / f"{x}.tif") for x in (0, 480)]
    run("segment", *tiles, "--mask", tmp_path / "m.tif", status=2)
    run("segment", *tiles, "--mask", f"{tmp_path}/masks/", "-o", tmp_path / "all.gpkg")
    assert sorted(path.name for path in (tmp_path / "masks").iterdir()) == ["0.mask.tif", "480.mask.tif"]


def test_a_raster_replaces_nothing_unasked(town):
    before, other = town.read_bytes(), town.with_name("other.tif")
    other.write_bytes(b"mine")
    run("segment", town, "--mask", town, "--overwrite", status=2)
    assert "--overwrite" in run("segment", town, "--mask", other, status=1).stderr
    assert (town.read_bytes(), other.read_bytes()) == (before, b"mine")


def test_resuming_replaces_our_own_mask_but_not_labels(town):
    mask, command = town.with_suffix(".mask.tif"), ("segment", town, "--skip-existing", "--mask")
    labels = picture().holding(picture().pixels[:1]).save(mask).read_bytes()
    run(*command, mask, status=1)
    assert mask.read_bytes() == labels
    mask.unlink()
    run(*command, mask)
    town.with_suffix(".gpkg").unlink()
    assert str(mask) in run(*command, mask).stdout

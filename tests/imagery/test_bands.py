import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp as Color

from aerialscan import find_cars
from aerialscan.imagery.scene import ReadOptions, open_scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from aerialscan.labels.folders import read_whole
from tests.support import agreement, assert_same_cars, layer, picture, run


def as_read(path, pixel_m=0.15, **options):
    return read_whole(open_scene(Source(str(path)), ReadOptions(**options)), pixel_m)[1]


def test_a_grey_scene_has_cars_without_colour(tmp_path, cars_of_town):
    grey = picture().holding([picture().pixels.mean(0).astype(np.uint8)])
    cars = find_cars(grey.save(tmp_path / "a.tif"))
    assert agreement(cars, cars_of_town).f1 > 0.9
    assert cars[["hue", "saturation", "value", "color", "rgb"]].isna().all(axis=None)


def test_bands_names_the_picture_among_many(tmp_path, cars_of_town):
    red, green, blue = picture().pixels
    path = (
        picture()
        .holding([red // 2, blue, green, green // 2, red])
        .save(tmp_path / "a.tif", photometric="minisblack")
    )
    assert "--bands" in run("cars", path, status=1).stderr
    assert_same_cars(find_cars(path, bands=(5, 3, 2)), cars_of_town)


@pytest.mark.parametrize("pixel_m", [0.15, 0.3, 0.41, 0.6])
def test_infrared_tagged_as_alpha_changes_no_pixel(tmp_path, pixel_m):
    infrared = np.random.default_rng(0).integers(0, 256, picture().pixels.shape[1:], np.uint8)
    tags = {"colorinterp": (Color.red, Color.green, Color.blue, Color.alpha)}
    four = picture().holding([*picture().pixels, infrared]).save(tmp_path / "four.tif", tags)
    np.testing.assert_allclose(
        as_read(four, pixel_m), as_read(picture().save(tmp_path / "three.tif"), pixel_m), atol=2
    )


@pytest.mark.parametrize("pixel_m", [0.02, 0.037, 0.11])
@pytest.mark.parametrize("palette", [False, True])
def test_shrinking_averages(tmp_path, pixel_m, palette):
    stripes = np.tile(np.array([40, 200], np.uint8), (1, 200, 100))
    scene = picture().holding(stripes)
    path = scene.save(tmp_path / "a.tif", transform=scene.transform @ rasterio.Affine.scale(pixel_m / 0.15))
    if palette:
        with rasterio.open(path, "r+") as file:
            file.write_colormap(1, {value: (240 - value,) * 3 for value in (40, 200)})
    inner = as_read(path, 0.25)[3:-3, 3:-3, 0].astype(int)
    assert np.abs(inner - 120).max() < 16


def test_overviews_are_used(tmp_path):
    path = picture().holding(np.full((3, 512, 512), 50, np.uint8)).save(tmp_path / "a.tif", tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4])
        file.write(np.full((3, 512, 512), 150, np.uint8))
    assert as_read(path, 0.6)[5, 5, 0] == 50


def test_one_stretch_serves_the_whole_scene(tmp_path):
    pixels = np.tile(picture().pixels.astype(np.uint16) * 8, 3)
    pixels[:, 100:, :1900] //= 4
    rgba = as_read(picture().holding(pixels).save(tmp_path / "a.tif"))
    assert np.array_equal(rgba[:100, :960], rgba[:100, 1920:])


def test_a_white_roof_is_no_collar_and_no_nodata(tmp_path):
    pixels = picture().pixels.copy()
    pixels[:, 200:400, :200] = pixels[:, 100:200, 500:700] = 255
    for nodata in (None, 255):
        assert as_read(picture().holding(pixels).save(tmp_path / "a.tif", nodata=nodata))[..., 3].all()


@pytest.mark.parametrize(("value", "nodata"), [(0, None), (255, None), (0, 0)])
def test_empty_ground_is_neither_scanned_nor_covered(tmp_path, monkeypatch, value, nodata):
    pixels = np.full((3, 720, 7000), value, np.uint8)
    pixels[..., :960] = picture().pixels
    windows, infer = [], Model.run
    monkeypatch.setattr(Model, "run", lambda self, rgba: windows.append(1) or infer(self, rgba))
    run("cars", picture().holding(pixels).save(tmp_path / "a.tif", nodata=nodata, tiled=True))
    assert len(windows) == 1
    assert (layer(tmp_path / "a.gpkg", "coverage").union_all() ^ picture().outline).area < 100


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask"])
def test_black_specks_are_imagery_and_a_thin_strip_at_the_border_is_not(kind, tmp_path):
    scene = picture().crop(0, 0, 200, 100)
    pixels = scene.pixels.clip(1, None)
    pixels[:, 50:53, 100:104] = pixels[:, :, :2] = 0
    valid, path = pixels.any(0), tmp_path / "a.tif"
    if kind == "alpha":
        scene.holding([*pixels, valid * np.uint8(255)]).save(path, photometric="rgb", alpha="yes")
    else:
        scene.holding(pixels).save(path, nodata=0 if kind == "nodata" else None)
    if kind == "mask":
        with rasterio.open(path, "r+") as file:
            file.write_mask(valid)
    alpha = as_read(path)[..., 3]
    assert alpha[:, 2:].all()
    assert not alpha[:, :2].any()


@pytest.mark.parametrize("value", [0, 255])
def test_a_thin_collar_is_found(value, tmp_path):
    alpha = as_read(picture().padded(10, value).save(tmp_path / "a.tif"))[..., 3]
    assert alpha[20:-20, 20:-20].all()
    assert not any(side.any() for side in (alpha[:10], alpha[-10:], alpha[:, :10], alpha[:, -10:]))

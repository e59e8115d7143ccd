import numpy as np
import pytest
from rasterio import Affine

from aerialscan.geo.grid import Box, cores
from tests.imagery.reading import as_read, mosaic
from tests.support import Picture, picture


def speckle(seed, pixel_m):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(30, 220, (3, *rng.integers(150, 400, 2)), np.uint8)
    return Picture(pixels, Affine(pixel_m, 0, 500_000, 0, -pixel_m, 5_400_000), "EPSG:32632")


@pytest.mark.parametrize(
    ("seed", "pixel_m"), list(enumerate([0.02, 0.037, 0.05, 0.066, 0.075, 0.1, 0.15, 0.23, 0.35]))
)
def test_a_pixel_is_the_same_in_every_window(tmp_path, seed, pixel_m):
    scene = mosaic(speckle(seed, pixel_m).save(tmp_path / "a.tif"))
    whole = scene.grid.box.grown(8)
    pixels, rng = scene.read(whole).rgba, np.random.default_rng(seed)
    for _ in range(20):
        (left, right), (top, bottom) = (
            np.sort(rng.choice(end + 8, 2, False)) - 8 for end in (whole.right, whole.bottom)
        )
        box = Box(int(left), int(top), int(right), int(bottom))
        np.testing.assert_array_equal(scene.read(box).rgba, pixels[box.within(whole)])


@pytest.mark.parametrize("cut_px", [1, 2, 77, 78, 79])
def test_no_gap_opens_between_tiles_that_are_shrunk(tmp_path, cut_px):
    scene = speckle(0, 0.0375)
    tiles = mosaic(
        *(scene.crop(a, 0, b, 148).save(tmp_path / f"{a}.tif") for a, b in ((0, cut_px), (cut_px, 148)))
    )
    assert tiles.read(tiles.grid.box).valid().all()


def test_a_scene_within_two_percent_is_not_resampled(tmp_path):
    scene = speckle(0, 0.152)
    read = mosaic(scene.save(tmp_path / "a.tif"))
    np.testing.assert_array_equal(read.read(read.grid.box).rgba[..., :3], scene.pixels.transpose(1, 2, 0))


@pytest.mark.parametrize("pixel_m", [0.0375, 0.05, 0.06, 0.075, 0.1, 0.15])
def test_tiles_give_the_pixels_of_one_file(tmp_path, pixel_m):
    scene = speckle(0, pixel_m).crop(0, 0, 144, 144)
    spans = ((0, 60), (60, 144))
    tiles = mosaic(
        *(scene.crop(a, c, b, d).save(tmp_path / f"{a}-{c}.tif") for a, b in spans for c, d in spans)
    )
    np.testing.assert_array_equal(
        tiles.read(tiles.grid.box).rgba, as_read(scene.save(tmp_path / "whole.tif"))
    )


@pytest.mark.parametrize("pixel_m", [0.075, 0.15])
def test_a_gap_is_the_same_in_every_window(tmp_path, pixel_m):
    scene, rng = speckle(0, pixel_m), np.random.default_rng(0)
    for row, column, height, width in rng.integers((0, 0, 1, 1), (300, 300, 25, 25), (120, 4)):
        scene.pixels[:, row : row + height, column : column + width] = 7
    read = mosaic(scene.save(tmp_path / "a.tif", nodata=7))
    whole = read.read(read.grid.box).rgba
    assert 0 < (whole[..., 3] == 0).mean() < (scene.pixels[0] == 7).mean()
    for core in cores(read.grid, 31, 1, 0):
        np.testing.assert_array_equal(read.read(core).rgba, whole[core.slices])


def test_a_scene_smaller_than_a_pixel_is_read(tmp_path):
    assert as_read(speckle(0, 0.01).crop(0, 0, 5, 200).save(tmp_path / "a.tif"))[..., 3].any()


@pytest.mark.parametrize(("level", "noise"), [(9000, 300), (300, 6)])
def test_flat_tiles_beside_a_town_change_nothing(tmp_path, level, noise):
    town = picture().holding(picture().pixels.astype(np.uint16) * 8).save(tmp_path / "town.tif")
    flat = np.random.default_rng(0).normal(level, noise, (3, 720, 1216)).astype(np.uint16)
    beside = [
        picture().holding(flat).crop(x, 0, x + 128, 720).save(tmp_path / f"{x}.tif") for x in (960, 1088)
    ]
    np.testing.assert_array_equal(mosaic(*beside, town).read(Box(0, 0, 960, 720)).rgba, as_read(town))

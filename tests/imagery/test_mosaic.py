import numpy as np
import pytest
from rasterio import Affine

from aerialscan.geo.grid import Box
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import open_scene
from aerialscan.imagery.sources import Source
from tests.support import Picture


def speckle(seed, pixel_m):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(30, 220, (3, *rng.integers(150, 400, 2)), np.uint8)
    return Picture(pixels, Affine(pixel_m, 0, 500_000, 0, -pixel_m, 5_400_000), "EPSG:32632")


def mosaic(*paths):
    return Mosaic([open_scene(Source(str(path))) for path in paths], 0.15)


@pytest.mark.parametrize(
    ("seed", "pixel_m"), list(enumerate([0.02, 0.037, 0.066, 0.075, 0.1, 0.15, 0.23, 0.35]))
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

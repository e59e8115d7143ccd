"""The ways from a file to its pixels: each block once, sound overviews only, and the fast path."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from rasterio.enums import Resampling

from aerialscan.geo.grid import Box, cores
from aerialscan.imagery import jpeg_tiles
from aerialscan.imagery.decoding import SceneDecoder
from aerialscan.imagery.settings import block_cache
from tests.imagery.reading import as_read, mosaic
from tests.support import picture

COUNTERS = Path("/proc/self/io")


def bytes_read():
    return int(COUNTERS.read_text().split()[1])


@pytest.mark.skipif(not COUNTERS.exists(), reason="needs Linux's counters")
@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.tif", "GTiff", {}),
        ("a.jpg", "JPEG", {"quality": 95}),
        ("a.tif", "GTiff", {"tiled": True, "blockxsize": 4096, "blockysize": 1024}),
        ("a.vrt", "VRT", {}),
    ],
)
def test_wide_blocks_are_decoded_once(tmp_path, name, driver, options):
    source = picture().holding(np.tile(picture().pixels, (1, 2, 12))).save(tmp_path / "source.tif")
    rasterio.shutil.copy(source, tmp_path / name, driver, **options)
    scene = mosaic(tmp_path / name)
    before = bytes_read()
    with block_cache(scene, 768 + 64, 1), ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda core: scene.read(core.grown(32)).failures, cores(scene.grid, 768, 16, 32)))
    size = (source if driver == "VRT" else tmp_path / name).stat().st_size
    assert 0.65 < (bytes_read() - before) / size < 1.2  # Edge tiles are stored whole.


def with_overviews(path, overview_pixels, pixels):
    picture().holding(overview_pixels).save(path, tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4], Resampling.average)
    with rasterio.open(path, "r+") as file:
        file.write(pixels)
    return path


def test_sound_overviews_are_used(tmp_path):
    pixels = np.full((3, 512, 512), 50, np.uint8)
    assert (as_read(with_overviews(tmp_path / "a.tif", pixels, pixels + 2), 0.6)[..., :3] == 50).all()


@pytest.mark.parametrize("through_vrt", [False, True])
@pytest.mark.parametrize("pixel_m", [0.3, 0.45, 0.6])
@pytest.mark.parametrize("kind", ["another picture", "blank", "half done", "a car has left"])
def test_overviews_that_disagree_are_passed_over(tmp_path, kind, pixel_m, through_vrt):
    pixels = picture().pixels
    old = {"another picture": pixels[:, ::-1], "blank": pixels * 0}.get(kind, pixels.copy())
    if kind == "half done":
        old[:, 400:] = 0
    if kind == "a car has left":
        old[:, 300:316, 440:472] ^= 128
    path = with_overviews(tmp_path / "a.tif", old, pixels)
    if through_vrt:
        rasterio.shutil.copy(path, path := tmp_path / "a.vrt", "VRT")
    np.testing.assert_array_equal(
        as_read(path, pixel_m), as_read(picture().save(tmp_path / "b.tif"), pixel_m)
    )


@pytest.fixture
def jpeg(tmp_path, monkeypatch):
    """Saves the town in JPEG tiles, which the fast path takes although it is small."""
    monkeypatch.setattr(jpeg_tiles, "FEWEST_PIXELS", 0)
    usual = {"compress": "jpeg", "photometric": "ycbcr", "tiled": True, "blockxsize": 128, "blockysize": 128}
    return lambda **options: picture().crop(0, 0, 701, 533).save(tmp_path / "a.tif", **usual | options)


def by_gdal(path, pixel_m=0.15):
    rasterio.shutil.copy(path, path.with_suffix(".vrt"), "VRT")
    return as_read(path.with_suffix(".vrt"), pixel_m)


@pytest.mark.parametrize("pixel_m", [0.15, 0.2, 0.3, 0.45, 0.6, 1.2])
@pytest.mark.parametrize("options", [{}, {"photometric": "rgb"}, {"jpegtablesmode": 0}, {"bigtiff": "yes"}])
def test_the_fast_path_gives_gdals_pixels(jpeg, monkeypatch, options, pixel_m):
    path = jpeg(**options)
    expected = by_gdal(path, pixel_m)
    monkeypatch.delattr(SceneDecoder, "_from_gdal")
    difference = np.abs(as_read(path, pixel_m) - expected.astype(int))
    assert difference[..., :3].mean() < 0.7
    assert np.percentile(difference, 99.9) <= 8
    assert not difference[..., 3].any()


@pytest.mark.parametrize("pixel_m", [0.15, 0.3, 0.41, 0.9])
def test_the_fast_path_gives_a_pixel_alike_in_every_window(jpeg, pixel_m):
    scene = mosaic(jpeg(), pixel_m=pixel_m)
    whole = scene.read(scene.grid.box).rgba
    for core in cores(scene.grid, 37, 1, 0):
        box = core.grown(3) & scene.grid.box
        np.testing.assert_array_equal(scene.read(box).rgba, whole[box.slices])


@pytest.mark.parametrize("pixel_m", [0.15, 0.3])
def test_the_fast_path_keeps_a_mask(jpeg, pixel_m):
    with rasterio.open(path := jpeg(), "r+") as file:
        file.write_mask(np.indices(file.shape)[1] >= 200)
    alpha, edge = as_read(path, pixel_m)[..., 3], round(200 * 0.15 / pixel_m)
    assert alpha[:, edge:].all()
    assert not alpha[:, :edge].any()


@pytest.mark.parametrize("options", [{"photometric": "rgb", "interleave": "band"}, {"tiled": False}])
def test_the_fast_path_leaves_other_layouts_to_gdal(jpeg, options):
    path = jpeg(**options)
    np.testing.assert_array_equal(as_read(path), by_gdal(path))


@pytest.mark.parametrize("damage", [bytes(400), b"\xff\xd9" * 200], ids=["zeros", "markers"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_the_fast_path_notices_a_damaged_tile(jpeg, damage, share):
    with rasterio.open(path := jpeg()) as file:
        offset, size = (int(file.get_tag_item(f"BLOCK_{i}_1_1", "TIFF", bidx=1)) for i in ("OFFSET", "SIZE"))
    with path.open("r+b") as file:
        file.seek(offset + int(share * size))
        file.write(damage)
    assert "a.tif is truncated or damaged" in mosaic(path).read(Box(0, 0, 300, 300)).failures[0]

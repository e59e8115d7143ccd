"""Ground that reads without an error, although nothing can be seen of it."""

import logging
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from aerialscan.geo.grid import Box
from tests.imagery.reading import as_read, mosaic
from tests.support import picture


def with_hole(path, value, side_px, **profile):
    hole = np.zeros((720, 960), bool)
    hole[203 : 203 + side_px, 301 : 301 + side_px] = True
    return picture().holding(np.where(hole, np.uint8(value), picture().pixels)).save(path, **profile), hole


@pytest.mark.parametrize(("value", "side_px"), [(0, 100), (0, 400), (255, 300)])
@pytest.mark.parametrize("profile", [{}, {"compress": "jpeg", "tiled": True}])
def test_a_large_hole_is_no_imagery(tmp_path, value, side_px, profile):
    path, hole = with_hole(tmp_path / "a.tif", value, side_px, **profile)
    empty = as_read(path)[..., 3] == 0
    assert empty[hole].mean() > 0.99
    assert empty[~hole].sum() < 0.02 * hole.sum()
    assert (as_read(path, pixel_m=0.3)[..., 3] == 0).mean() == pytest.approx(hole.mean(), rel=0.05)


def test_a_hole_does_not_depend_on_the_window(tmp_path):
    scene = mosaic(with_hole(tmp_path / "a.tif", 0, 100)[0])
    whole = scene.read(scene.grid.box).rgba
    for box in (Box(0, 0, 303, 720), Box(320, 220, 350, 250), Box(390, 280, 960, 720)):
        np.testing.assert_array_equal(scene.read(box).rgba, whole[box.slices])


def test_a_black_shadow_is_imagery(tmp_path):
    assert as_read(with_hole(tmp_path / "a.tif", 0, 60)[0])[..., 3].all()


def changed_block(path, change, **profile):
    picture().save(path, compress="jpeg", **profile)
    with rasterio.open(path) as file:
        offset, size = (int(file.get_tag_item(f"BLOCK_{i}_0_1", "TIFF", bidx=1)) for i in ("OFFSET", "SIZE"))
    content = path.read_bytes()
    path.write_bytes(content[:offset] + change(content[offset : offset + size]) + content[offset + size :])
    return path


def ended_early(block):
    middle = len(block) // 2
    return block[:middle] + b"\xff\xd9" + block[middle + 2 :]


def in_vrt(path):
    rasterio.shutil.copy(path, path.with_suffix(".vrt"), "VRT")
    return path.with_suffix(".vrt")


def in_zip(path):
    with zipfile.ZipFile(path.with_suffix(".zip"), "w") as archive:
        archive.write(path, path.name)
    return path.with_suffix(".zip") / path.name


@pytest.mark.parametrize("profile", [{"tiled": True, "photometric": "ycbcr"}, {"interleave": "band"}])
@pytest.mark.parametrize("wrap", [lambda path: path, in_vrt, in_zip])
def test_damage_within_a_jpeg_block_is_noticed(tmp_path, profile, wrap):
    scene = mosaic(wrap(changed_block(tmp_path / "a.tif", ended_early, **profile)))
    for _ in range(2):
        assert "truncated or damaged" in scene.read(scene.grid.box).failures[0]


def test_damage_is_noticed_with_rasterios_warnings_off(tmp_path, caplog):
    caplog.set_level(logging.ERROR, "rasterio")
    scene = mosaic(changed_block(tmp_path / "a.tif", ended_early, tiled=True))
    assert "truncated or damaged" in scene.read(scene.grid.box).failures[0]
    assert as_read(picture().save(tmp_path / "b.tif", compress="jpeg"))[..., 3].all()


def test_a_padded_jpeg_block_is_read(tmp_path):
    plain = picture().save(tmp_path / "a.tif", compress="jpeg", tiled=True)
    with rasterio.open(plain) as file:
        offset, size = (int(file.get_tag_item(f"BLOCK_{i}_3_2", "TIFF", bidx=1)) for i in ("OFFSET", "SIZE"))
    content, padding = plain.read_bytes(), bytes(40)
    assert offset + size == len(content)
    head = content[:offset].replace(
        size.to_bytes(4, "little"), (size + len(padding)).to_bytes(4, "little"), 1
    )
    (tmp_path / "b.tif").write_bytes(head + content[offset:-2] + padding + content[-2:])
    np.testing.assert_array_equal(as_read(tmp_path / "b.tif"), as_read(plain))

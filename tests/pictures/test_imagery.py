"""The right imagery lies in the right place beneath the results."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
import shapely
from affine import Affine
from PIL import Image

from aerialscan.imagery.pixels import SceneReader
from aerialscan.pictures.picture import LAND
from tests.pictures.results import UTM, X, Y, box, covered, levels, painted, point, write
from tests.pictures.scenes import NORTH_UP, QUARTERS, quartered, write_scene

SQUARE = box(0, 0, 50, 50)
SITE_GRID = 'LOCAL_CS["site",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'


def result(*coverage, crs=UTM, path="r.gpkg"):
    return write(Path(path), "cars", [], crs=crs, coverage=coverage or [covered(SQUARE)])


def drawn(run, *options, path="r.gpkg"):
    assert run("preview", path, "-o", "out.png", "--size", 200, *options).stdout == "out.png\n"
    with Image.open("out.png") as picture:
        return np.asarray(picture)[:200, :200]


def assert_quarters(pixels, colors=QUARTERS):
    """Sampled close to where they meet, so that a shift of three pixels fails."""
    expected = [levels(color) for color in colors]
    np.testing.assert_allclose(pixels[[96, 96, 103, 103], [96, 103, 96, 103]], expected, atol=4)


def test_scene_is_found_through_coverage_from_any_folder(run):
    Path("images").mkdir()
    Path("results").mkdir()
    write_scene("images/scene.tif")
    result(covered(SQUARE, "../images/scene.tif"), path="results/r.gpkg")
    assert_quarters(drawn(run, path="results/r.gpkg"))


def test_scene_that_was_moved_beside_its_result(run):
    write_scene("scene.tif")
    result(covered(SQUARE, "../elsewhere/scene.tif"))
    assert_quarters(drawn(run))


def test_scene_in_a_zip_file(run):
    with zipfile.ZipFile("tiles.zip", "w") as archive:
        archive.write(write_scene("scene.tif"))
    Path("scene.tif").unlink()
    result(covered(SQUARE, "tiles.zip/scene.tif"))
    assert_quarters(drawn(run))


def test_missing_scene_names_both_remedies(run):
    result()
    message = run("preview", "r.gpkg", "-o", "out.png", status=1).stderr
    assert all(word in message for word in ("scene.tif does not exist", "--image", "--no-imagery"))
    assert not Path("out.png").exists()
    assert painted(drawn(run, "--no-imagery"), LAND, 1).all()


def test_image_of_another_crs_takes_the_place_of_the_scene(run):
    result()
    centre = np.array(rasterio.warp.transform(UTM, "EPSG:4326", [X + 25], [Y + 25]))
    to_degrees = (
        Affine.translation(*centre.ravel()) @ Affine.scale(6e-6, -4e-6) @ Affine.translation(-100, -100)
    )
    write_scene("other.tif", transform=to_degrees, crs="EPSG:4326")
    assert_quarters(drawn(run, "--image", "other.tif"))


def test_image_of_other_ground_is_refused(run):
    result()
    write_scene("far.tif", transform=Affine.translation(9000, 0) @ NORTH_UP)
    message = run("preview", "r.gpkg", "-o", "out.png", "--image", "far.tif", status=1).stderr
    assert "far.tif does not show the ground" in message


def test_damaged_scene_is_an_error_not_a_blank(run):
    result()
    write_scene("scene.tif", tiled=True, blockxsize=64, blockysize=64, compress="deflate")
    with rasterio.open("scene.tif") as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    with open("scene.tif", "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 20)
    assert "scene.tif is truncated or damaged" in run("preview", "r.gpkg", "-o", "out.png", status=1).stderr


def test_without_coverage_the_image_sets_the_extent(run):
    write(Path("r.gpkg"), "cars", [point(5, 5)])
    assert "--image" in run("preview", "r.gpkg", "-o", "alone.png", "--size", 200).stderr
    assert_quarters(drawn(run, "--image", write_scene("scene.tif")))


def tiles(count):
    side_px, side_m, whole = 200 // count, 50 / count, quartered()
    for row, col in np.ndindex(count, count):
        part = whole[:, row * side_px : (row + 1) * side_px, col * side_px : (col + 1) * side_px]
        name = write_scene(
            f"{row}-{col}.tif", part, NORTH_UP @ Affine.translation(col * side_px, row * side_px)
        )
        yield covered(box(col * side_m, 50 - (row + 1) * side_m, (col + 1) * side_m, 50 - row * side_m), name)


def test_tiles_join_without_seams(run):
    result(*tiles(4))
    np.testing.assert_allclose(drawn(run), quartered().transpose(1, 2, 0), atol=25)


def test_tiles_outside_the_bbox_are_not_needed(run):
    result(*tiles(2))
    Path("1-1.tif").unlink()
    pixels = drawn(run, "--bbox", f"{X + 2},{Y + 30},{X + 20},{Y + 48}")
    assert painted(pixels, QUARTERS[0], 2).all()


def test_scenes_apart_leave_white_between_them(run):
    write_scene("a.tif")
    write_scene("b.tif", transform=Affine.translation(150, 150) @ NORTH_UP)
    result(covered(SQUARE, "a.tif"), covered(box(150, 150, 200, 200), "b.tif"))
    pixels = drawn(run)
    assert painted(pixels[[160, 10], [10, 160]], QUARTERS[0], 2).all()
    assert (pixels[100, 100] == 255).all()


@pytest.mark.parametrize("crs", [UTM, SITE_GRID], ids=["utm", "site-grid"])
@pytest.mark.parametrize("stated", [True, False], ids=["stated", "scanned-with-crs"])
def test_scene_takes_the_results_crs_only_if_it_has_none(run, crs, stated):
    write_scene("scene.tif", crs=crs if stated else None)
    result(crs=crs)
    assert_quarters(drawn(run))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_photo_scanned_with_gsd(run):
    Image.fromarray(quartered().transpose(1, 2, 0)).save("photo.png")
    result(covered(shapely.box(0, -200, 200, 0), "photo.png", 0.1), crs=None)
    assert_quarters(drawn(run))


def test_scene_that_needs_bands(run):
    write_scene("scene.tif", np.concatenate([np.full((2, 200, 200), 9, np.uint8), quartered()[::-1]]))
    result()
    assert "--bands" in run("preview", "r.gpkg", "-o", "out.png", status=1).stderr
    assert_quarters(drawn(run, "--bands", "5,4,3"))


def test_scene_is_shown_in_the_bands_that_were_scanned(run):
    write_scene("scene.tif", quartered()[::-1])
    result(covered(SQUARE, bands=(3, 2, 1)))
    assert_quarters(drawn(run))
    result(covered(SQUARE, bands=(2,)), path="grey.gpkg")
    assert_quarters(drawn(run, "--overwrite", path="grey.gpkg"), ["#" + 3 * color[3:5] for color in QUARTERS])


def test_scene_in_a_geopackage_table(run):
    rasterio.shutil.copy(write_scene("scene.tif"), "ortho.gpkg", "GPKG", TILE_FORMAT="PNG")
    result(covered(SQUARE, "GPKG:../elsewhere/ortho.gpkg:ortho"))
    assert_quarters(drawn(run))


def test_overwrite_never_replaces_what_a_vrt_shows(run):
    rasterio.shutil.copy(write_scene("tile.png", driver="PNG"), "scene.vrt", "VRT")
    before = Path("tile.png").read_bytes()
    result(covered(SQUARE, "scene.vrt"))
    refused = run("preview", "r.gpkg", "-o", "tile.png", "--overwrite", "--no-imagery", status=1)
    assert ("is a scene" in refused.stderr, Path("tile.png").read_bytes()) == (True, before)


def test_rotated_scene_is_turned_upright(run):
    write_scene("scene.tif", transform=NORTH_UP @ Affine.rotation(90, (100, 100)))
    result()
    assert_quarters(drawn(run), [QUARTERS[index] for index in (2, 0, 3, 1)])


def test_large_scene_is_read_from_overviews_in_small_pieces(run, monkeypatch):
    write_scene("scene.tif", quartered(3200, 3200), tiled=True, compress="packbits")
    with rasterio.open("scene.tif", "r+") as scene:
        scene.build_overviews([8])
    result(covered(box(0, -750, 800, 50)))
    boxes, read = [], SceneReader.read
    monkeypatch.setattr(
        SceneReader, "read", lambda *given: boxes.append(given[1].shrunk(given[2])) or read(*given)
    )
    assert_quarters(drawn(run))
    assert sum(box.width * box.height for box in boxes) <= 420**2


def test_tile_in_another_crs_than_the_result_needs_it_named(run):
    write_scene("a.tif")
    (x,), (y,) = rasterio.warp.transform(UTM, "EPSG:25833", [X + 50], [Y + 50])
    write_scene("b.tif", transform=Affine(0.25, 0, x, 0, -0.25, y), crs=None)
    result(covered(SQUARE, "a.tif"), covered(box(50, 0, 100, 50), "b.tif"))
    assert "b.tif is not where" in run("preview", "r.gpkg", "-o", "first.png", "--size", 200).stderr
    assert painted(drawn(run, "--crs", "EPSG:25833", "-q")[25, 125], QUARTERS[0], 2)

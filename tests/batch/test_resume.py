"""--skip-existing skips only what was scanned, and loses nothing."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import shapely

from tests.batch.spots import CARS, blank, strip, tile
from tests.support import layer, run
from tests.surfaces.painted import painted

SKIPPED = ("skipped", None)


@pytest.fixture
def resumed(tiles, reported):
    return lambda *arguments, **expected: reported("cars", *arguments, "--skip-existing", **expected)


def as_of_release_0_2(path):
    recorded_since = (
        "model_digest",
        "threshold",
        "min_area_m2",
        "bands",
        "aoi_digest",
        "imagery",
        "classes",
        "terms",
    )
    with closing(sqlite3.connect(path)) as db:
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f'DROP TRIGGER "{trigger}"')
        for column in recorded_since:
            db.execute(f"ALTER TABLE coverage DROP COLUMN {column}")
        db.commit()


def test_it_goes_on_where_a_run_stopped(tiles, resumed):
    run("cars", tiles[0])
    run("segment", tiles[1])
    assert resumed("in") == [SKIPPED, ("done", CARS)]
    assert run("cars", "in", "--skip-existing").output == ""


def test_a_file_that_a_killed_run_left_empty_is_written(tiles, resumed):
    Path("in/a.gpkg").touch()
    assert resumed(tiles[0]) == [("done", CARS)]


def test_a_last_tile_that_is_blank_is_no_failure(tiles, resumed):
    run("cars", tiles[0])
    blank(1).save(tiles[1])
    assert resumed("in") == [SKIPPED, ("done", None)]
    assert resumed("in") == [SKIPPED, SKIPPED]


@pytest.mark.parametrize("new", [tile(spacing_px=40), tile(7, spacing_px=40)])
def test_replaced_imagery_is_scanned_again(tiles, resumed, new):
    run("cars", "in")
    before = tiles[0].stat()
    os.utime(new.save(tiles[0]), ns=(before.st_atime_ns, before.st_mtime_ns))
    tiles[1].touch()
    assert resumed("in") == [SKIPPED, ("done", CARS / 4)]
    assert len(layer("in/a.gpkg", "cars")) == CARS / 4


@pytest.mark.parametrize("old_release", [False, True])
def test_more_ground_is_scanned_and_less_is_skipped(tiles, resumed, old_release):
    run("cars", tiles[0], "--aoi", strip(0, 20))
    if old_release:
        as_of_release_0_2("in/a.gpkg")
    for area in (strip(0, 20), strip(5, 15)):
        assert resumed(tiles[0], "--aoi", area) == [SKIPPED]
    assert "outside this --aoi" in resumed(tiles[0], "--aoi", strip(10, 40), fields=["error"], status=1)[0][0]
    assert len(layer("in/a.gpkg", "cars")) == 0.4 * CARS
    assert resumed(tiles[0]) == [("done", CARS)]
    assert resumed(tiles[0], "--aoi", strip(10, 40)) == [SKIPPED]


@pytest.mark.parametrize("option", [("--model", "other"), ("--threshold", "0.9"), ("--bands", "1,3,2")])
def test_a_result_of_other_settings_is_neither_skipped_nor_replaced(tiles, option):
    run("cars", tiles[0])
    before = Path("in/a.gpkg").read_bytes()
    assert f"another {option[0]}" in run("cars", tiles[0], *option, "--skip-existing", status=1).stderr
    assert Path("in/a.gpkg").read_bytes() == before


def test_a_result_of_an_old_release_is_judged_by_ground_and_time(tiles, resumed):
    tile().padded(40, 0).save(tiles[0], nodata=0)
    run("cars", tiles[0])
    as_of_release_0_2("in/a.gpkg")
    assert resumed(tiles[0], "--threshold", 0.9) == [SKIPPED]
    os.utime(tile(spacing_px=40).save(tiles[0]), (Path("in/a.gpkg").stat().st_mtime + 5,) * 2)
    assert resumed(tiles[0]) == [("done", CARS / 4)]


def test_a_mosaic_grows_but_never_shrinks(tiles, resumed):
    run("cars", tiles[0], "-o", "all.gpkg")
    assert resumed(tiles[1], "-o", "all.gpkg", status=1) == [("failed", None)]
    assert resumed(*tiles, "-o", "all.gpkg") == [("done", CARS)] * 2
    assert resumed(tiles[1], "-o", "all.gpkg") == [SKIPPED]
    assert len(layer("all.gpkg", "cars")) == 2 * CARS


@pytest.mark.parametrize("old_release", [False, True])
def test_a_moved_result_is_told_from_that_of_a_namesake(tiles, resumed, old_release):
    run("cars", tiles[0], "-o", "out/")
    if old_release:
        as_of_release_0_2("out/a.gpkg")
    assert resumed(tiles[1].rename("a.tif"), "-o", "out/", status=1) == [("failed", None)]
    shutil.move("out", "in/moved")
    assert resumed(tiles[0], "-o", "in/moved/") == [SKIPPED]


def test_a_mask_that_is_missing_is_made(no_network):
    command = (
        "segment",
        painted((shapely.box(0, 30, 80, 40), "street")).save(Path("a.tif")),
        "--skip-existing",
    )
    run(*command)
    assert run(*command, "--mask", "m.tif").stdout.split() == ["a.gpkg", "m.tif"]
    assert run(*command, "--mask", "m.tif").stdout == ""

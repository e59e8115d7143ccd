"""Nothing that a user has is ever lost."""

import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace

import geopandas
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from aerialscan.errors import OutputError
from aerialscan.inference.model import Model
from aerialscan.results.geopackage import writer as geopackage
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer
from tests.support import assert_same_cars, layer, layers, picture, run, start


def points(count, crs="EPSG:32632"):
    return geopandas.GeoDataFrame({"n": range(count)}, geometry=shapely.points(np.arange(count), 5), crs=crs)


@pytest.fixture
def theirs(town):
    """The scene's GeoPackage, which already holds a user's layer and table."""
    path = town.with_suffix(".gpkg")
    points(3).to_file(path, layer="trees")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE notes AS SELECT 'keep me' AS text")
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def assert_theirs_is_whole(path):
    assert len(layer(path, "trees")) == 3
    assert query(path, "SELECT * FROM notes") == [("keep me",)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_new_file_is_a_geopackage_1_2_with_an_index(town, cars_of_town):
    path = town.with_suffix(".gpkg")
    assert run("cars", town).stdout == f"{path}\n"
    assert_same_cars(layer(path, "cars"), cars_of_town)
    assert query(path, "PRAGMA user_version") == [(10200,)]
    lot = (500_072, 5_399_903, 500_136, 5_399_937)
    assert len(pyogrio.read_dataframe(path, "cars", bbox=lot)) == cars_of_town.within(shapely.box(*lot)).sum()
    (row,) = layer(path, "coverage").itertuples()
    assert (row.scene, row.source, row.layer, row.model) == ("town.tif", "town.tif", "cars", "cars")
    assert row.geometry.equals(picture().outline)


@pytest.mark.qgis
def test_debians_gdal_finds_the_file_valid(town):
    for verb in ("cars", "segment"):
        run(verb, town)
    for command in (
        ["/usr/bin/python3", "-m", "osgeo_utils.samples.validate_gpkg"],
        ["ogrinfo", "-so", "-al"],
    ):
        done = subprocess.run([*command, town.with_suffix(".gpkg")], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_no_cars_gives_a_typed_empty_layer(tmp_path, town):
    run("cars", picture().crop(0, 0, 40, 40).save(tmp_path / "lawn.tif"), town)
    empty, full = (pyogrio.read_info(tmp_path / name, "cars") for name in ("lawn.gpkg", "town.gpkg"))
    assert (empty["features"], empty["geometry_type"], empty["crs"]) == (0, "Point", "EPSG:32632")
    assert (list(empty["fields"]), list(empty["dtypes"])) == (list(full["fields"]), list(full["dtypes"]))


def test_an_existing_layer_needs_overwrite_and_all_else_stays(town, theirs, monkeypatch):
    for verb in ("cars", "segment"):
        run(verb, town)
    run("cars", town, "--overwrite", "--threshold", 1)
    assert len(layer(theirs, "cars")) == 0
    assert layers(theirs) >= {"trees", "cars", "surfaces", "coverage"}
    assert sorted(layer(theirs, "coverage")["layer"]) == ["cars", "surfaces"]
    assert_theirs_is_whole(theirs)
    monkeypatch.delattr(Model, "run")
    assert "--overwrite" in run("cars", town, status=1).stderr


def test_replacing_a_layer_names_the_stale_ones(town):
    for verb in ("cars", "segment"):
        run(verb, town)
    run("measure", town.with_suffix(".gpkg"))
    assert "stale: parking, streets" in run("cars", town, "--overwrite").stderr


def test_a_file_that_is_no_geopackage_is_left_alone(town):
    town.with_suffix(".gpkg").write_text("my thesis" * 50)
    assert "town.gpkg" in run("cars", town, "--overwrite", status=1).stderr
    assert town.with_suffix(".gpkg").read_text() == "my thesis" * 50


def test_a_lock_is_found_before_scanning(town, theirs, monkeypatch):
    monkeypatch.setattr(geopackage, "LOCK_WAIT_S", 0.1)
    monkeypatch.delattr(Model, "run")
    with closing(sqlite3.connect(theirs)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert "locked" in run("cars", town, status=1).stderr
    assert_theirs_is_whole(theirs)


def test_a_short_lock_is_waited_for(town, theirs):
    db = sqlite3.connect(theirs, check_same_thread=False)
    db.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.5, db.close).start()
    run("cars", town)
    assert "cars" in layers(theirs)


def test_a_result_is_saved_beside_a_file_that_was_locked_meanwhile(theirs, monkeypatch):
    monkeypatch.setattr(geopackage, "LOCK_WAIT_S", 0.1)
    with closing(sqlite3.connect(theirs)) as db:
        db.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OutputError, match="The result is saved in"):
            GeoPackage(theirs).write([Layer("found", "Point", points(7))], overwrite=False)
    (rescued,) = theirs.parent.glob("town.rescued-*.gpkg")
    assert len(layer(rescued, "found")) == 7


@pytest.mark.parametrize("still_open", [True, False])
def test_a_pending_write_ahead_log_keeps_its_meaning(town, theirs, still_open, cars_of_town):
    with closing(sqlite3.connect(theirs, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE pending AS SELECT 42")
        path = theirs if still_open else town.with_name("crashed.gpkg")
        for suffix in () if still_open else ("", "-wal"):
            shutil.copy(f"{theirs}{suffix}", f"{path}{suffix}")
        run("cars", town, "-o", path)
    assert query(path, "SELECT * FROM pending") == [(42,)]
    assert len(layer(path, "cars")) == len(cars_of_town)
    assert_theirs_is_whole(path)


def test_cars_and_segment_can_write_at_the_same_moment(town):
    processes = [start(verb, town) for verb in ("cars", "segment")]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 2
    assert sorted(layer(town.with_suffix(".gpkg"), "coverage")["layer"]) == ["cars", "surfaces"]


def test_two_custom_crss_keep_apart(tmp_path):
    systems = [pyproj.CRS(f"+proj=tmerc +lon_0={lon} +ellps=GRS80") for lon in (7.1, 8.3)]
    points(1, systems[0]).to_file(tmp_path / "a.gpkg", layer="trees")
    run("cars", replace(picture(), crs=systems[1].to_wkt()).save(tmp_path / "a.tif"))
    for name, crs in zip(("trees", "cars", "coverage"), (*systems, systems[1]), strict=True):
        assert layer(tmp_path / "a.gpkg", name).crs == crs


STOPPED_WRITER = """
import os, sys
from aerialscan.cli import main
from aerialscan.results.geopackage import writer as geopackage
geopackage.add_default_style = lambda *_: os.kill(os.getpid(), int(sys.argv[1]))
main(sys.argv[2:])
"""


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_layer_is_whole_when_the_writer_is_stopped(town, theirs, stop, status, cars_of_town):
    run("cars", town)
    arguments = [str(int(stop)), "cars", town, "--overwrite", "--threshold", "1"]
    done = subprocess.run([sys.executable, "-c", STOPPED_WRITER, *arguments], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    # GDAL opens it read-only, which a hot journal would prevent.
    assert len(layer(theirs, "cars")) in (len(cars_of_town), 0)
    assert_theirs_is_whole(theirs)


def test_a_full_disk_leaves_the_file_as_it_was(town, theirs):
    before = theirs.read_bytes()
    limit = (len(before) + 4096,) * 2
    process = start("cars", town, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    (message,) = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert "cannot be written" in message
    assert "cars" not in layers(theirs)
    assert theirs.read_bytes() == before
    assert sorted(path.name for path in town.parent.iterdir()) == ["town.gpkg", "town.tif"]

"""The writer loses nothing, whatever happens to the file or to the process."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyogrio
import pytest

from aerialscan.errors import OutputError
from aerialscan.results.geopackage import database, writer
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile
from tests.results.packages import assert_valid, ours, points, query, write
from tests.support import ROOT, layer, layers


@pytest.fixture
def theirs(tmp_path):
    """A GeoPackage that already holds a user's layer and table."""
    path = tmp_path / "town.gpkg"
    points(3).to_file(path, layer="trees")
    query(path, "CREATE TABLE notes AS SELECT 'keep me' AS text")
    return path


@pytest.fixture
def temporary(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def assert_theirs_is_whole(path):
    assert len(layer(path, "trees")) == 3
    assert query(path, "SELECT * FROM notes") == [("keep me",)]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def in_a_process(code, *arguments, **options):
    command = [sys.executable, "-c", f"import sys\nfrom pathlib import Path\n{code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)


def test_a_new_file_is_a_geopackage_1_2_with_an_index(tmp_path):
    path = tmp_path / "r.gpkg"
    write(path, ours("cars", 20))
    assert query(path, "PRAGMA user_version") == [(10200,)]
    assert query(path, "SELECT count(*) FROM rtree_cars_geom") == [(20,)]
    assert len(pyogrio.read_dataframe(path, "cars", bbox=(2.5, 0, 6.5, 9))) == 4
    info = pyogrio.read_info(path, "cars")
    assert (info["features"], info["total_bounds"], info["crs"]) == (20, (0, 5, 19, 5), "EPSG:32632")


@pytest.mark.qgis
@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4979", "+proj=utm +zone=32 +units=us-ft", None])
def test_debians_gdal_finds_the_file_valid(tmp_path, crs):
    path = tmp_path / "r.gpkg"
    write(path, *(ours(name, crs=crs) for name in ("cars", "surfaces", "streets")))
    query(path, "DELETE FROM cars WHERE fid = 1", "UPDATE coverage SET scene = 'edited'")
    assert write(path, ours("cars", crs=crs)) == {"cars": "cars_kept", "coverage": "coverage_kept"}
    assert_valid(path)


def test_writing_needs_neither_pandas_nor_gdal_nor_deserialize(tmp_path):
    code = """
import functools, sqlite3, numpy, shapely
from aerialscan.results.columns import Columns
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Covered, Layer
from aerialscan.results.reader import ResultFile
lean = type("Lean", (sqlite3.Connection,), {"deserialize": None})
sqlite3.connect = functools.partial(sqlite3.connect, factory=lean)
fields = {"hue": numpy.array([7, numpy.nan]), "scene": numpy.array(["a", "b"], object)}
batch = Columns(shapely.points([1, 2], 5), fields, "EPSG:32632")
cars = Layer("cars", "Point", batch, [Covered(shapely.box(0, 0, 9, 9), "b", "b")], dropped_scenes={"a"})
cars.append(batch)
GeoPackage(Path(sys.argv[1])).write([cars], overwrite=False)
result = ResultFile(sys.argv[1])
print(result.has("cars"), result.provenance("cars").model, result.stale(), end=" ")
print(sys.modules.keys() & {"pandas", "pyogrio"})
"""
    done = in_a_process(code, tmp_path / "r.gpkg")
    assert done.stdout == "True None [] set()\n", done.stderr
    assert query(tmp_path / "r.gpkg", "SELECT hue, scene FROM cars") == [(None, "b")] * 2


def test_an_existing_layer_needs_overwrite_and_all_else_stays(theirs):
    write(theirs, "cars", "surfaces")
    with pytest.raises(OutputError, match="already has the layer cars: replace it with --overwrite$"):
        GeoPackage(theirs).check(["cars"], overwrite=False)
    write(theirs, ours("cars", 0))
    assert len(layer(theirs, "cars")) == 0
    assert layers(theirs) == {"trees", "cars", "surfaces", "coverage"}
    assert sorted(layer(theirs, "coverage")["layer"]) == ["cars", "surfaces"]
    assert_theirs_is_whole(theirs)


@pytest.mark.parametrize("version", ["1.2", "1.3", "1.4"])
def test_triggers_are_those_of_the_files_own_version(tmp_path, version):
    path = tmp_path / "r.gpkg"
    points(3).to_file(path, layer="trees", VERSION=version)
    points(3).to_file(path, layer="streets")
    write(path, "cars", "streets")

    def events(name):
        rows = query(path, f"SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = '{name}'")
        return {trigger.replace(name, "") for (trigger,) in rows}

    assert events("cars") == events("coverage") == events("streets_kept") == events("trees")
    for name in ("cars", "streets_kept"):
        third = f"(SELECT geom FROM {name} WHERE fid = 3)"
        edits = [
            f"UPDATE {name} SET geom = {third} WHERE fid = 1",
            f"UPDATE {name} SET geom = NULL WHERE fid = 2",
            f"UPDATE {name} SET geom = {third} WHERE fid = 2",
            f"UPDATE {name} SET fid = 7 WHERE fid = 2",
            f"INSERT INTO {name} (fid, geom) VALUES (8, {third}), (9, {third})",
            f"UPDATE {name} SET fid = 10, geom = NULL WHERE fid = 9",
            f"DELETE FROM {name} WHERE fid = 8",
        ]
        if version == "1.4":
            upsert = "ON CONFLICT DO UPDATE SET geom = excluded.geom"
            edits.append(f"INSERT INTO {name} (fid, geom) VALUES (1, {third}) {upsert}")
        assert query(path, *edits, f"SELECT id, minx FROM rtree_{name}_geom ORDER BY id") == [
            (1, 2),
            (3, 2),
            (7, 2),
        ]
        assert pyogrio.read_info(path, name)["features"] == 4


def test_a_file_that_is_no_geopackage_is_left_alone(tmp_path):
    text, other = tmp_path / "text.gpkg", tmp_path / "other.gpkg"
    text.write_text("my thesis" * 50)
    query(other, "CREATE TABLE cars AS SELECT 1")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(OutputError, match=f"{path.name} is .*not a.*GeoPackage"):
            write(path, "cars")
        assert path.read_bytes() == before


def test_a_lock_is_found_before_the_work_and_the_result_is_saved_after_it(theirs, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_S", 0.05)
    with closing(sqlite3.connect(theirs)) as db:
        db.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OutputError, match="locked by another program"):
            GeoPackage(theirs).check(["cars"], overwrite=False)
        with pytest.raises(OutputError, match="locked by another program.*The result is saved in"):
            write(theirs, ours("cars", 7))
    (rescued,) = theirs.parent.glob("town.rescued-*.gpkg")
    assert len(layer(rescued, "cars")) == 7
    assert rescued.stat().st_mode == theirs.stat().st_mode, "colleagues can read it"
    assert_theirs_is_whole(theirs)


def test_a_short_lock_is_waited_for(theirs):
    db = sqlite3.connect(theirs, check_same_thread=False)
    db.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.2, db.close).start()
    write(theirs, "cars")
    assert "cars" in layers(theirs)


def test_a_result_whose_folder_has_gone_is_saved_in_the_temporary_one(tmp_path, temporary):
    with pytest.raises(OutputError, match="cannot be written.*The result is saved in") as refusal:
        write(tmp_path / "unmounted" / "r.gpkg", ours("cars", 7))
    (rescued,) = temporary.iterdir()
    assert str(rescued) in str(refusal.value)
    assert (len(layer(rescued, "cars")), len(layer(rescued, "coverage"))) == (7, 1)


def test_a_fault_of_ours_does_not_lose_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "add_default_styles", lambda *_: 1 / 0)
    with pytest.raises(OutputError, match="ZeroDivisionError.*The result is saved in"):
        write(tmp_path / "r.gpkg", ours("cars", 7))
    (rescued,) = tmp_path.iterdir()
    assert len(layer(rescued, "cars")) == 7


@pytest.mark.parametrize("code", [sqlite3.SQLITE_BUSY, sqlite3.SQLITE_IOERR_LOCK])
def test_a_share_whose_locks_do_not_work(tmp_path, monkeypatch, code):
    """There, a connection that takes the system's locks can do nothing."""

    class Refused(sqlite3.Connection):
        def execute(self, *_):
            error = sqlite3.OperationalError("refused")
            error.sqlite_errorcode = code
            raise error

    def connect(address, *, connect=sqlite3.connect, **options):
        return connect(address, **options, **({} if options.get("uri") else {"factory": Refused}))

    monkeypatch.setattr(sqlite3, "connect", connect)
    path = tmp_path / "50% of #1?.gpkg"
    for name in ("cars", "surfaces"):
        GeoPackage(path).check([name], overwrite=False)
        write(path, name)
    assert len(ResultFile(path).read("cars")) == 3
    assert list(tmp_path.iterdir()) == [path]

    monkeypatch.setattr(database, "LOCK_WAIT_S", 0.05)
    Path(f"{path}.lock").mkdir()
    with pytest.raises(OutputError, match="locked by another run.*delete .*lock"):
        GeoPackage(path).check(["cars"], overwrite=True)


@pytest.mark.parametrize("still_open", [True, False])
def test_a_pending_write_ahead_log_keeps_its_meaning(theirs, still_open):
    with closing(sqlite3.connect(theirs, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE pending AS SELECT 42")
        path = theirs if still_open else theirs.with_name("crashed.gpkg")
        for suffix in () if still_open else ("", "-wal"):
            shutil.copy(f"{theirs}{suffix}", f"{path}{suffix}")
        write(path, "cars")
    assert query(path, "SELECT * FROM pending") == [(42,)]
    assert len(layer(path, "cars")) == 3
    assert_theirs_is_whole(path)


def test_several_writers_can_create_one_file_at_the_same_moment(tmp_path):
    names = ["cars", "surfaces", "usage", "stays"]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda new: write(tmp_path / "r.gpkg", new), list(map(ours, names))))
    assert layers(tmp_path / "r.gpkg") == {*names, "coverage"}
    assert sorted(layer(tmp_path / "r.gpkg", "coverage")["layer"]) == ["cars", "surfaces"]


WRITE_MANY_CARS = """
import numpy, shapely
from aerialscan.results.columns import Columns
from aerialscan.results.geopackage import writer
from aerialscan.results.layer import Layer
cars = Layer("cars", "Point", Columns(shapely.points(numpy.arange(2000), 5), {}, "EPSG:32632"))
BEFORE
writer.GeoPackage(Path(sys.argv[1])).write([cars], overwrite=True)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_the_old_layer_is_whole_when_the_writer_is_stopped_before_its_commit(theirs, stop):
    write(theirs, ours("cars", 7))
    before = f"import signal; writer.ledger.stale_layers = lambda _: signal.raise_signal({int(stop)})"
    # A shell starts its background jobs with SIGINT ignored.
    done = in_a_process(
        WRITE_MANY_CARS.replace("BEFORE", before),
        theirs,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == -stop
    # GDAL opens it read-only, which a hot journal would prevent.
    assert layer(theirs, "cars").geometry.x.tolist() == list(range(7))
    assert_theirs_is_whole(theirs)


def test_a_full_disk_leaves_the_file_as_it_was(theirs, temporary):
    before = theirs.read_bytes()
    limit = (len(before) + 4096,) * 2
    done = in_a_process(
        WRITE_MANY_CARS.replace("BEFORE", ""),
        theirs,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "town.gpkg cannot be written" in done.stderr.splitlines()[-1]
    assert "cars" not in layers(theirs)
    assert theirs.read_bytes() == before
    assert (os.listdir(theirs.parent), os.listdir(temporary)) == (["town.gpkg"], [])

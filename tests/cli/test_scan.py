"""The verb `scan`, with the real fast models."""

import json
import shutil
import subprocess
import sys

import geopandas
import pytest
from geopandas.testing import assert_geodataframe_equal

from tests.support import ROOT, Picture, layer, layers, picture, run


def test_it_does_what_the_three_commands_do(town, tmp_path):
    apart, together = tmp_path / "apart.gpkg", tmp_path / "town.gpkg"
    for verb in ("cars", "segment"):
        run(verb, town, "-o", apart)
    totals = json.loads(run("measure", apart, "--grid", 50, "--json").stdout)
    done = run("scan", town, "--grid", 50, "--json", "--progress")

    assert json.loads(done.stdout)["totals"] == totals | {"output": str(together)}
    assert layers(together) == layers(apart) >= {"cars", "surfaces", "kerbs", "zones"}
    for name in layers(apart):
        ours, theirs = (
            layer(path, name).drop(columns="scanned", errors="ignore") for path in (together, apart)
        )
        assert_geodataframe_equal(ours, theirs)
    lines = done.stderr.splitlines()
    percents = [int(line[len("Progress: ") : -1]) for line in lines if line.startswith("Progress: ")]
    assert percents == sorted({0, *percents, 100})
    assert f"Found {totals['cars']} cars" in done.stderr
    assert lines[-1].startswith("Next: ")
    assert "Warning" not in run("scan", town, "--grid", 50, "--overwrite").stderr


def test_resuming_measures_what_was_only_scanned(town, tmp_path):
    run("scan", town, "--no-measure", "--model", "fast")
    assert "streets" not in layers(tmp_path / "town.gpkg")
    assert run("scan", town, "--skip-existing").stdout == f"{tmp_path / 'town.gpkg'}\n"
    assert "streets" in layers(tmp_path / "town.gpkg")
    assert run("scan", town, "--skip-existing").stdout == ""
    assert not list(tmp_path.glob("*.cache"))


def test_a_bad_file_for_measure_is_refused_before_the_scan(town, tmp_path):
    assert "lots.gpkg" in run("scan", town, "--lots", tmp_path / "lots.gpkg", status=1).stderr
    assert not (tmp_path / "town.gpkg").exists()


def test_each_verb_can_have_its_own_model(town, tmp_path):
    own = shutil.copy(ROOT / "tests" / "stored" / "cars-0.2.0.onnx", tmp_path / "own.onnx")
    assert "--cars-model" in run("scan", town, "--model", own, status=2).stderr
    run("scan", town, "--cars-model", own, "--no-measure")
    models = layer(tmp_path / "town.gpkg", "coverage").set_index("layer")["model"]
    assert models.to_dict() == {"cars": "cars", "surfaces": "segment-fast"}


@pytest.mark.parametrize("option", ["--lots", "--zones"])
def test_by_default_no_layer_goes_into_a_file_for_measure(town, tmp_path, option):
    own = tmp_path / "town.gpkg"
    geopandas.GeoSeries([picture().outline], crs=32632).to_file(own, layer="parking")
    before = own.read_bytes()
    assert run("scan", town, option, own, "--overwrite").stdout == f"{tmp_path / 'town.results.gpkg'}\n"
    assert own.read_bytes() == before


def test_the_totals_of_a_blank_tile_are_unknown(town, tmp_path):
    blank = Picture(picture().pixels * 0, picture().transform, picture().crs).save(tmp_path / "blank.tif")
    run("scan", town, blank, "--no-measure")
    totals = json.loads(run("measure", tmp_path / "blank.gpkg", "--grid", 50, "--json").stdout)
    assert {"parking", "zones"} <= set(totals["layers"])
    assert {totals[name] for name in ("cars", "surfaces", *totals["layers"])} == {None}


def test_the_output_can_hold_the_lots_once_their_layer_is_named(town, tmp_path):
    path = tmp_path / "study.gpkg"
    lots = geopandas.GeoSeries([picture().outline.buffer(-30)], crs=picture().crs)
    lots.to_file(path, layer="survey")
    assert "study.gpkg:LAYER" in run("scan", town, "-o", path, "--lots", path, status=2).stderr
    assert layers(path) == {"survey"}
    run("scan", town, "-o", path, "--lots", f"{path}:survey")
    assert len(layer(path, "parking")) == 1


_KILLED_NEAR_THE_END = """
import os, signal, tests.command, aerialscan
from aerialscan.cars import task as cars
from aerialscan.surfaces import task as surfaces

cars.core_px_for = surfaces.core_px_for = lambda *_: 320
kill = lambda share: share > 0.8 and os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
(outcome,) = aerialscan.scan(
    {town!r}, {output!r}, update=True, measure=False, threads=1, on_progress=kill if {killed} else None
)
print(outcome.windows_reused / outcome.windows)
"""


def test_a_killed_scan_shows_nothing_and_is_resumed(town, tmp_path):
    def scan(name, killed):
        program = _KILLED_NEAR_THE_END.format(town=str(town), output=str(tmp_path / name), killed=killed)
        return subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)

    assert scan("city.gpkg", killed=True).returncode != 0
    assert not (tmp_path / "city.gpkg").exists()
    assert float(scan("city.gpkg", killed=False).stdout) > 0.5
    assert float(scan("fresh.gpkg", killed=False).stdout) == 0
    for name in ("cars", "surfaces"):
        assert_geodataframe_equal(layer(tmp_path / "city.gpkg", name), layer(tmp_path / "fresh.gpkg", name))

import os
import pty
import subprocess
import sys
import termios

import pytest

from tests.support import run, start

WRONG = [
    "--json -o -",
    "--gsd 0.1 -o -",
    "--gsd 0.1 --aoi a.geojson",
    "--gsd 0.1 --crs EPSG:4326",
    "--gsd 0",
    "--gsd nan",
    "--overwrite --skip-existing",
    "--threshold 50",
    "--threads 0",
    "--bands 1,2",
    "--bands r,g,b",
    "--crs nowhere",
    "--device abacus",
    "-o result.shp",
]


@pytest.mark.parametrize("options", WRONG)
def test_a_wrong_call_has_status_2(town, options):
    assert options.split()[0] in run("cars", town, *options.split(), status=2).stderr
    assert list(town.parent.iterdir()) == [town]


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "aerialscan", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_heavy():
    assert imported("--help") & {"click", "numpy", "rasterio", "onnxruntime", "shapely"} == {"click"}


def test_scanning_imports_only_what_it_needs(town):
    assert imported("segment", town) & {"onnxruntime", "torch", "scipy", "distributed"} == {"onnxruntime"}


def test_progress_shows_on_a_terminal(town):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    assert start("cars", town, stderr=terminal).communicate()[0] == f"{town.with_suffix('.gpkg')}\n"
    assert b"%|" in os.read(screen, 4096)

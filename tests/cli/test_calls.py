import os
import pty
import subprocess
import sys
import termios

import click
import pytest

from aerialscan.cli import main
from tests.support import picture, run, start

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


@pytest.mark.parametrize("call", ["cars", "segment", "cars -o -"])
def test_scanning_imports_only_what_it_needs(town, call):
    slow = {"onnxruntime", "torch", "scipy", "distributed", "pandas", "pyogrio", "tqdm"}
    assert imported(*call.split(), town) & slow == {"onnxruntime"}


def test_progress_shows_on_a_terminal(town):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    assert start("cars", town, stderr=terminal).communicate()[0] == f"{town.with_suffix('.gpkg')}\n"
    assert b"%|" in os.read(screen, 4096)


SINGLE_VALUED = [
    (name, option.opts)
    for name, verb in main.commands.items()
    for option in verb.params
    if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
]


@pytest.mark.parametrize(("verb", "spellings"), SINGLE_VALUED, ids=str)
def test_no_verb_drops_half_of_a_repeated_option(verb, spellings):
    message = run(verb, spellings[0], "1", "x", f"{spellings[-1]}=2", status=2).stderr
    assert f"{spellings[-1]} is given 2 times" in message


def test_wildcards_that_the_shell_left_are_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a[1].tif", "a1.tif", "b[1].tif"):
        picture().crop(500, 400, 600, 500).save(tmp_path / name)
    assert run("cars", "*[1].ti?", "-q", "-q").stdout.split() == ["a[1].gpkg", "b[1].gpkg"]
    assert "*.jp2 does not exist" in run("cars", "*.jp2", status=1).stderr

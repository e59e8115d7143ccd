"""The Python functions behind `cars` and `segment`."""

import inspect
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pyproj
import pytest
import rasterio
import shapely
from rasterio.env import get_gdal_config

from aerialscan import AerialscanError, ScanOptions, find_cars, find_surfaces
from aerialscan.api.scans import find_surface_layers, write_cars, write_surfaces
from aerialscan.batch.outcome import BatchError
from aerialscan.imagery.mosaic import Mosaic
from tests.batch.spots import CARS, tile
from tests.support import layer, picture
from tests.surfaces.painted import painted


@pytest.mark.parametrize(
    "function", [find_cars, find_surfaces, find_surface_layers, write_cars, write_surfaces]
)
def test_every_option_is_a_keyword_with_its_default(function):
    keywords = inspect.signature(function).parameters
    assert all(keywords[field.name].default == field.default for field in fields(ScanOptions))


def test_crossings_come_with_the_surfaces(no_network):
    shapes = (shapely.box(0, 30, 80, 40), "street"), (shapely.box(20, 30, 24, 40), "crossing")
    found = find_surface_layers(painted(*shapes).save(Path("a.tif")))
    assert {name: len(frame) for name, frame in found.items()} == {"surfaces": 1, "crossings": 1}


def test_writing_tells_its_progress_and_raises_once_the_rest_is_done(tiles):
    shares, told = [], []
    with pytest.raises(BatchError, match="1 of 3 scenes failed: none.tif does not exist") as raised:
        write_cars(["none.tif", *tiles], "out/", on_progress=shares.append, on_outcome=told.append)
    assert [outcome.scenes[0].count for outcome in told] == [None, CARS, CARS]
    assert raised.value.outcomes == told
    assert (shares, shares[-1]) == (sorted(shares), pytest.approx(1))
    assert len(layer(told[2].written[0], "cars")) == CARS


def test_open_datasets_and_any_kind_of_crs(tiles):
    with rasterio.open(tiles[0]) as dataset:
        assert write_cars(dataset, Path("a.gpkg"))[0].totals.features == {"cars": CARS}
    bare = tile(crs=None).save(Path("bare.tif"))
    for crs in (32632, pyproj.CRS(32632), rasterio.CRS.from_epsg(32632)):
        assert find_cars(bare, crs=crs).crs == "EPSG:32632"


WRONG = [
    *(
        {name: object()}
        for name in [*(field.name for field in fields(ScanOptions)), "output", "mask", "min_area"]
    ),
    {"threshold": "0.5"},
    {"threads": 1.5},
    {"threads": True},
    {"bands": "321"},
    {"min_area": float("nan")},
    {"overwrite": "no"},
    {"aoi": []},
]


@pytest.mark.parametrize("keywords", WRONG, ids=lambda keywords: next(iter(keywords)))
def test_a_wrong_type_is_our_error(tiles, keywords):
    with pytest.raises(AerialscanError):
        write_surfaces(tiles[0], **keywords)


def test_the_callers_block_cache_holds_in_the_scan(tiles, monkeypatch):
    sizes, read = set(), Mosaic.read
    monkeypatch.setattr(Mosaic, "read", lambda *a: sizes.add(get_gdal_config("GDAL_CACHEMAX")) or read(*a))
    with rasterio.Env(GDAL_CACHEMAX=123_456_789):
        write_cars(tiles)
        assert sizes == {get_gdal_config("GDAL_CACHEMAX")} == {123_456_789}


LEAVES_NO_TRACE = """
import logging, os, signal, sys, warnings
import geopandas, onnxruntime, pyogrio, rasterio.env, rasterio.features

def state():
    names = ("GDAL_CACHEMAX", "GDAL_HTTP_MAX_RETRY", "GDAL_DISABLE_READDIR_ON_OPEN")
    logs = [(log.level, list(log.handlers)) for log in map(logging.getLogger, ("", "aerialscan", "rasterio"))]
    gdal = [rasterio.env.get_gdal_config(name) for name in names], rasterio.env.hasenv()
    return dict(os.environ), list(warnings.filters), logs, gdal, signal.getsignal(signal.SIGINT)

before = state()
from aerialscan.api.scans import find_cars, write_surfaces
find_cars(sys.argv[1])
write_surfaces(sys.argv[1], mask=os.path.dirname(sys.argv[1]))
assert state() == before, [(a, b) for a, b in zip(before, state()) if a != b]
"""


def test_the_process_is_left_as_it_was_found(tmp_path):
    scene = picture().crop(500, 400, 600, 500).save(tmp_path / "a.tif")
    done = subprocess.run([sys.executable, "-c", LEAVES_NO_TRACE, scene], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

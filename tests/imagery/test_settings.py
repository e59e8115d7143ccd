"""The user's environment is neither trusted nor changed."""

import json
import os
import sqlite3
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import rasterio
from rasterio import Affine
from rasterio.env import get_gdal_config

from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.settings import block_cache, cache_of, gdal_settings
from aerialscan.imagery.sources import Source
from tests.imagery.reading import as_read, mosaic
from tests.support import TOWN, picture

RETRY = "GDAL_HTTP_MAX_RETRY"


def state():
    names = (RETRY, "GDAL_CACHEMAX", "GDAL_DISABLE_READDIR_ON_OPEN")
    return [get_gdal_config(name) for name in names], list(warnings.filters), dict(os.environ)


def test_reading_on_threads_leaves_everything_as_it_was():
    before, scene = state(), mosaic(TOWN)
    with gdal_settings(), block_cache(scene, 512, 4), ThreadPoolExecutor(4) as threads:
        assert state()[0][:2] == [3, 64 << 20]
        list(threads.map(lambda _: as_read(TOWN), range(8)))
    assert state() == before


def test_a_thread_keeps_our_settings_when_the_main_thread_is_done():
    with ThreadPoolExecutor(1) as thread:
        settings = gdal_settings()
        with gdal_settings():
            thread.submit(settings.__enter__).result()
        assert thread.submit(get_gdal_config, RETRY).result() == 3
        thread.submit(settings.__exit__, None, None, None).result()
        assert thread.submit(get_gdal_config, RETRY).result() is None


def test_the_users_environment_wins(monkeypatch):
    monkeypatch.setenv(RETRY, "9")
    monkeypatch.setenv("GDAL_CACHEMAX", "777")
    before = state()
    with gdal_settings(), cache_of(1 << 20):
        assert state()[0] == before[0]


def test_the_users_env_wins_and_reaches_the_threads_that_read():
    def users_call():
        users = rasterio.Env(GDAL_CACHEMAX=77 << 20, GDAL_HTTP_MAX_RETRY=9)
        with users, cache_of(1 << 20), closing(Datasets()) as datasets, ThreadPoolExecutor(1) as thread:
            return thread.submit(seen, datasets).result()

    def seen(datasets):
        with datasets.borrow(Source(str(TOWN)), {}, exclusive=False):
            return state()[0][:2]

    with ThreadPoolExecutor(1) as users_thread:
        assert users_thread.submit(users_call).result() == users_call() == [9, 77 << 20]


CHECK_PROJ = """
import os, sys, rasterio
rasterio.open(sys.argv[1]).close()
before = dict(os.environ)
from concurrent.futures import ThreadPoolExecutor
from aerialscan.imagery.scene import Source, open_scene
import pyogrio, pyproj
scene = ThreadPoolExecutor().submit(open_scene, Source(sys.argv[1])).result()
vectors = pyogrio.read_info(sys.argv[2].encode())["crs"]
print(pyproj.CRS(scene.grid.ground.crs).to_epsg(), round(scene.pixel_m, 3), vectors, os.environ == before)
"""


@pytest.mark.parametrize("variable", ["PROJ_LIB", "PROJ_DATA"])
def test_a_foreign_proj_database_changes_nothing(tmp_path, variable):
    with closing(sqlite3.connect(tmp_path / "proj.db")) as database:
        database.execute("CREATE TABLE metadata (key, value)")
    feet = replace(
        picture().crop(0, 0, 99, 99),
        transform=Affine(0.49212, 0, 990_000, 0, -0.49212, 200_000),
        crs="EPSG:2263",
    )
    crs = {"type": "name", "properties": {"name": "EPSG:2263"}}
    vectors = json.dumps({"type": "FeatureCollection", "crs": crs, "features": []})
    command = [sys.executable, "-c", CHECK_PROJ, feet.save(tmp_path / "a.tif"), vectors]
    process = subprocess.run(
        command, env=os.environ | {variable: str(tmp_path)}, capture_output=True, text=True
    )
    assert process.stdout == "2263 0.15 EPSG:2263 True\n", process.stderr

"""Dask, with real processes on loopback."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from geopandas.testing import assert_geodataframe_equal

from aerialscan import ScanOptions, find_cars, scan
from aerialscan.batch.scanner import Scanner
from aerialscan.cars.task import CarScan
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from tests.support import assert_same_cars, layer, picture, run

pytestmark = pytest.mark.cluster
DASK = [sys.executable, "-m", "dask"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    where = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    where += ["--scheduler-file", "scheduler.json"]
    worker = ["worker", "--nthreads", "1", "--no-nanny"]
    commands = (["scheduler", "--port", "0"], worker, worker)
    processes = [
        subprocess.Popen([*DASK, *c, *where], cwd=folder, stderr=subprocess.DEVNULL) for c in commands
    ]
    try:
        from distributed import Client

        while not (folder / "scheduler.json").exists():
            assert processes[0].poll() is None
            time.sleep(0.2)
        with Client(scheduler_file=folder / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_result_is_the_local_one(cluster, town, monkeypatch, cars_of_town, surfaces_of_town):
    monkeypatch.chdir(town.parent)
    monkeypatch.delattr(Mosaic, "read")
    for verb in ("cars", "segment"):
        assert run(verb, "town.tif", "--scheduler", cluster[0]).stdout == "town.gpkg\n"
    for name, local in (("cars", cars_of_town), ("surfaces", surfaces_of_town)):
        assert_geodataframe_equal(layer("town.gpkg", name), local, check_dtype=False)
    assert set(layer("town.gpkg", "coverage")["source"]) == {"town.tif"}


def test_an_update_runs_there_too(cluster, tmp_path, monkeypatch):
    tiles = [picture().crop(left, 0, left + 480, 720).save(tmp_path / f"{left}.tif") for left in (0, 480)]
    scan(tiles, tmp_path / "local.gpkg", measure=False)
    monkeypatch.delattr(Mosaic, "read")
    for given, reused in ((tiles[:1], 0), (tiles, 0), (tiles, 2)):
        (outcome,) = scan(given, tmp_path / "city.gpkg", update=True, measure=False, scheduler=cluster[0])
        assert outcome.windows_reused == reused
    for name in ("cars", "surfaces"):
        assert_geodataframe_equal(layer(tmp_path / "city.gpkg", name), layer(tmp_path / "local.gpkg", name))


def test_also_when_a_worker_is_killed_midway(cluster, tmp_path):
    address, workers = cluster
    path = picture().holding(np.tile(picture().pixels, (1, 3, 3))).save(tmp_path / "a.tif", tiled=True)
    shares = []

    def advance(share):
        shares.append(share)
        if len(shares) == 8:
            workers[0].kill()

    with Scanner(
        CarScan(Model.load("default", "cars"), window_px=384), ScanOptions(scheduler=address)
    ) as scanner:
        running = scanner.scan([scanner.open(Source(str(path)))])
        running.on_progress = advance
        cars = running.frame()
    assert workers[0].poll() is not None
    assert_same_cars(cars, find_cars(path))

import json

import pytest

from aerialscan.api import scans
from tests.batch.spots import Spots, tile
from tests.support import run
from tests.surfaces.painted import use_painter


@pytest.fixture
def no_network(tmp_path, monkeypatch):
    """`cars` finds red pixels, and `segment` reads classes off a painted scene."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scans, "car_task", Spots.of)
    use_painter(monkeypatch)


@pytest.fixture
def tiles(no_network, tmp_path):
    return [tile(column).save(tmp_path / "in" / name) for column, name in enumerate(("a.tif", "b.tif"))]


@pytest.fixture
def reported():
    """Runs a verb with --json, and gives these fields of each line."""

    def report(*arguments, fields=("status", "count"), status=0):
        lines = map(json.loads, run(*arguments, "--json", status=status).stdout.splitlines())
        return [tuple(line[field] for field in fields) for line in lines]

    return report

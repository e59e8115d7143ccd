"""Files that decode only in whole rows are read once, not again for every window."""

from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil

from aerialscan.batch.scanner import Scanner
from aerialscan.cars.task import CarScan
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from aerialscan.options import ScanOptions
from tests.support import picture

COUNTERS = Path("/proc/self/io")


def bytes_read():
    return int(COUNTERS.read_text().split()[1])


@pytest.mark.skipif(not COUNTERS.exists(), reason="needs Linux's counters")
@pytest.mark.parametrize(("name", "driver"), [("a.tif", "GTiff"), ("a.jpg", "JPEG")])
def test_rows_are_decoded_once(tmp_path, monkeypatch, cars_of_town, name, driver):
    monkeypatch.setattr(Model, "run", lambda self, rgba: np.full((1, 1, 1, 11), -9.0))
    wide = picture().holding(np.tile(picture().pixels, (1, 3, 20)))
    rasterio.shutil.copy(wide.save(tmp_path / "source.tif"), tmp_path / name, driver)
    task = CarScan(Model.load("default", "cars"), window_px=768)
    with Scanner(task, ScanOptions(threads=2)) as scanner:
        scan = scanner.scan([scanner.open(Source(str(tmp_path / name)))])
        before = bytes_read()
        scan.frame()
    assert 0.9 < (bytes_read() - before) / (tmp_path / name).stat().st_size < 1.6

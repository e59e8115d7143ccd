"""Labels on the drawn town, in the format of 0.2.0. The expected figures are what that release read."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.labels.surfaces import labelled_surfaces
from aerialscan.results.classes import STANDARD


@pytest.fixture
def folder(town):
    shutil.copy(Path(__file__).with_name("labels-0.2.0.gpkg"), town.with_name("labels.gpkg"))
    return Folder(town.parent)


def test_stored_surfaces_open_whole(folder):
    (labels,) = labelled_surfaces(folder, STANDARD)
    sets = labels.sets
    assert dict(zip(*np.unique(labels.kinds["drawn"], return_counts=True), strict=True)) == {
        sets.of(["background", "paving"]): 30544,
        sets.of(["street"]): 15250,
        sets.of(["sidewalk"]): 7250,
        sets.of(["parking"]): 11000,
        sets.of(["building"]): 9002,
        sets.paved: 1554,
        sets.unknown: 219624,
    }


def test_stored_cars_open_whole(folder):
    (labels,) = labelled_cars(folder, 0.15)
    assert labels.heading_deg == pytest.approx([90, 270] + [np.nan] * 7, abs=0.01, nan_ok=True)
    assert labels.axis_deg == pytest.approx([90, 90] + [180] * 7, abs=0.01)
    assert labels.ignore.area == pytest.approx(221_800)

import shutil

import pytest

import aerialscan
import tests.command  # noqa: F401
from tests.support import TOWN


@pytest.fixture
def town(tmp_path):
    """A copy of the drawn example, in a folder of its own."""
    return shutil.copy(TOWN, tmp_path / "town.tif")


@pytest.fixture(scope="session")
def cars_of_town():
    return aerialscan.find_cars(TOWN)


@pytest.fixture(scope="session")
def surfaces_of_town():
    return aerialscan.find_surfaces(TOWN)

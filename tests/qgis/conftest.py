import pytest

from tests.qgis.client import Qgis


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    """Fails where QGIS is missing: a skip would let a broken style through unseen."""
    running = Qgis(tmp_path_factory.mktemp("qgis"))
    yield running
    running.close()

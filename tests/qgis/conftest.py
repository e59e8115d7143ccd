import pytest

from tests.qgis.client import Qgis
from tests.qgis.plugin_support import ALGORITHMS, User, build_zip


@pytest.fixture(scope="session")
def qgis(tmp_path_factory):
    """Fails where QGIS is missing: a skip would let a broken style through unseen."""
    running = Qgis(tmp_path_factory.mktemp("qgis"))
    yield running
    running.close()


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("plugin")
    user = User(home)
    assert user.install(archive=build_zip(home)) == ALGORITHMS
    yield user
    user.close()


@pytest.fixture
def user(installed):
    """Of a QGIS with the plugin, in a new project."""
    installed.new_project()
    installed.set_command(path="")
    yield installed
    assert "Traceback" not in (installed.home / "stderr.txt").read_text()

import json
import shutil

import pytest
from click.testing import CliRunner

from aerialscan.cli import main
from tests.analysis import drawn


@pytest.fixture(scope="session")
def drawn_town(tmp_path_factory):
    return drawn.result(tmp_path_factory.mktemp("drawn") / "town.gpkg", drawn.town(), drawn.town_cars())


@pytest.fixture
def town(drawn_town, tmp_path):
    return shutil.copy(drawn_town, tmp_path / "town.gpkg")


@pytest.fixture
def run():
    """Runs the command, which must end with this status and without a traceback."""

    def run(*arguments, status=0):
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.output
        return outcome

    return run


@pytest.fixture
def totals(run):
    return lambda *arguments: json.loads(run(*arguments, "--json").stdout)

import pytest
from click.testing import CliRunner

from aerialscan.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command, in an empty folder. An exception that is not turned into a message fails the test."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, status=0):
        outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.stderr
        return outcome

    return invoke

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import TOWN, assert_same_cars, layer, run, start

SECRETS = ("hunter2", "s3cr3t")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def url(*failures, name="town.tif"):
        command = [sys.executable, Path(__file__).with_name("server.py"), TOWN, *map(str, failures)]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        port = servers[-1].stdout.readline().strip()
        return f"http://me:hunter2@127.0.0.1:{port}/{name}?expires=1&signature=s3cr3t"

    yield url
    for server in servers:
        server.kill()
        server.communicate()


@pytest.mark.parametrize("failing_request", [0, 1, 2])
def test_a_url_gives_the_same_cars_in_the_current_folder(serve, failing_request, cars_of_town):
    result = run("cars", serve(failing_request), "-v", "--json")
    assert_same_cars(layer("town.gpkg", "cars"), cars_of_town)
    assert layer("town.gpkg", "coverage")["source"][0].endswith("/town.tif")
    for secret in SECRETS:
        assert secret not in result.output
        assert secret.encode() not in Path("town.gpkg").read_bytes()


def test_errors_hold_no_secrets(serve):
    process = start("cars", serve(name="absent.tif"), serve(0, 1), "-v", "--json")
    output = "".join(process.communicate())
    assert process.returncode == 1
    assert "absent.tif cannot be opened" in output
    assert "has not expired" in output
    assert not any(word in output for word in (*SECRETS, "Traceback"))

import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest

from aerialscan.errors import SceneError
from tests.imagery.reading import as_read, opened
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


@pytest.mark.parametrize("cut_request", [1, 2, 3, 4])
def test_a_response_cut_short_is_tried_again(serve, cut_request, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    np.testing.assert_array_equal(as_read(serve(0, "inf", cut_request)), as_read(TOWN))


def test_the_users_retry_setting_is_honoured(serve, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "0")
    with pytest.raises(SceneError, match="cannot be opened"):
        opened(serve(1))


def test_an_address_with_options_is_read_and_keeps_its_secrets(serve):
    scene = opened(f"/vsicurl?use_head=no&url={quote(serve(), safe='')}")
    assert scene.source.name == "town.tif"
    assert scene.identity == opened(serve().replace("s3cr3t", "renewed")).identity
    assert not any(
        secret in f"{scene.source} {scene} {scene.source.relative_to(Path())}" for secret in SECRETS
    )


@pytest.mark.parametrize(
    "form", ["WMS:{}&layers=a", "WMTS:{},layer=a", "/vsicurl/{}", "GPKG:/vsicurl/{}:a", "vrt://{}"]
)
def test_a_service_that_fails_keeps_its_secrets(serve, form, monkeypatch, capfd):
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "0")
    with pytest.raises(SceneError, match="127.0.0.1") as error:
        as_read(form.format(serve(name="absent")))
    assert not any(secret in f"{error.value} {capfd.readouterr()}" for secret in SECRETS)

import pytest

from tests.services.servers import proxy, real_servers


@pytest.fixture(scope="session")
def real_answer(tmp_path_factory):
    with real_servers(tmp_path_factory.mktemp("servers")) as answer:
        yield answer


@pytest.fixture
def server(real_answer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    with proxy(real_answer) as server:
        yield server

"""Layers of WMS, WMTS and XYZ services, from real servers on the loopback address."""

import base64
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
import shapely

from tests.services.servers import KEY, Reply, proxy, real_servers
from tests.support import TOWN, agreement, layer

pytestmark = pytest.mark.qgis

PASSWORD = "hunter2,&@:x"
LOGIN = "Basic " + base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
LOT = shapely.box(500072, 5399900, 500138, 5399940)
EXTENT = "500072,500138,5399900,5399940 [EPSG:32632]"
OWN_URL = {"IgnoreGetMapUrl": 1}
"""The test server advertises another address than its own."""
PICTURES = {"crs": "EPSG:32632", "format": "image/png", "layers": "ortho"}
SERVICES = {
    "wms": ("/wms?map=two&", {**PICTURES, **OWN_URL, "styles": ""}),
    "wmts": ("/wmts/1.0.0/WMTSCapabilities.xml?", {**PICTURES, "styles": "default", "tileMatrixSet": "utm"}),
    "xyz": ("/tiles/ortho/web/{z}/{x}/{y}.png?", {"type": "xyz", "zmin": 0, "zmax": 20}),
}


@pytest.fixture(scope="module")
def real_answer(tmp_path_factory):
    with real_servers(tmp_path_factory.mktemp("servers")) as answer:
        yield answer


@pytest.fixture
def server(real_answer):
    with proxy(real_answer) as server:
        yield server


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def map_query(server):
    return next(query_of(seen.path) for seen in server.seen if "GetMap" in seen.path)


def add_service(user, server, kind, **more):
    path, settings = SERVICES[kind]
    source = {**settings, "url": f"{server.url}{path}token={KEY}", **more}
    ortho = user.add_raster(
        source=urlencode(source, doseq=True, safe=":/?,@", quote_via=quote), provider="wms"
    )
    server.seen.clear()
    return ortho


@pytest.mark.parametrize(("kind", "saved"), [("wms", False), ("wmts", True)])
def test_a_service_is_scanned_with_its_login_which_shows_nowhere(
    user, server, cars_of_town, tmp_path, kind, saved
):
    login = {"username": "ann", "password": PASSWORD}
    if saved:
        login = {"authcfg": user.save_login(**login)}
    ortho = add_service(user, server, kind, referer="https://example.org/map", **login)
    path = tmp_path / "lot.gpkg"
    log = user.run_dialog(verb="scan", parameters={"INPUT": ortho, "EXTENT": EXTENT, "OUTPUT": path})

    assert "cars" in user.tree()["lot"], log
    assert agreement(layer(path, "cars"), cars_of_town[cars_of_town.within(LOT)]).f1 >= 0.95
    assert server.seen
    for seen in server.seen:
        headers = {name.lower(): value for name, value in seen.headers.items()}
        assert (headers["authorization"], headers["referer"]) == (LOGIN, "https://example.org/map")
        assert KEY in seen.path

    history = [file for pattern in ("processing.log", "user-history.db") for file in user.home.rglob(pattern)]
    assert any(ortho.encode() in file.read_bytes() for file in history)
    for content in (log.encode(), *map(Path.read_bytes, [path, *history])):
        assert not [secret for secret in (KEY, "hunter2", LOGIN) if secret.encode() in content]


def test_a_stack_of_layers_is_asked_for_as_qgis_does_and_its_key_is_no_argument(user, server, tmp_path):
    ortho = add_service(user, server, "wms", layers=["older", "ortho"], styles=["", "default"])
    user.render(png=tmp_path / "stack.png", like=user.add_raster(source=TOWN, name="town"))
    received = user.received("scan", INPUT=ortho, EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
    ours, of_qgis = query_of(received["input"]), map_query(server)
    for name in ("LAYERS", "STYLES", "CRS", "FORMAT", "map", "token"):
        assert ours[name] == of_qgis[name]
    assert KEY not in str(received["arguments"])


def test_a_service_of_several_dates_is_asked_for_the_date_that_qgis_shows(user, real_answer, tmp_path):
    dates = b'<Dimension name="time" units="ISO8601">2019-05-01T00:00:00Z,2024-05-01T00:00:00Z</Dimension>'

    def dated(path, host):
        reply = real_answer(path, host)
        return reply._replace(body=reply.body.replace(b"<Name>ortho</Name>", b"<Name>ortho</Name>" + dates))

    temporal = {"type": "wmst", "timeDimensionExtent": "2019-05-01T00:00:00Z,2024-05-01T00:00:00Z"}
    chosen = {"time": "2019-05-01T00:00:00Z/2019-05-01T00:00:00Z", "enableTime": "false"}
    with proxy(dated) as server:
        ortho = add_service(user, server, "wms", **temporal, **chosen, allowTemporalUpdates="true")
        user.follow_time(layer=ortho, active=True)
        assert "several dates" in user.refusal("scan", INPUT=ortho, EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
        user.follow_time(layer=ortho, active=False)
        user.render(png=tmp_path / "dated.png", like=user.add_raster(source=TOWN, name="town"))
        received = user.received("scan", INPUT=ortho, EXTENT=EXTENT, OUTPUT="TEMPORARY_OUTPUT")
    assert query_of(received["input"])["TIME"] == map_query(server)["TIME"] == "2019-05-01"


def test_a_file_on_a_server_gets_its_saved_login(user):
    with proxy(lambda *_: Reply(200, TOWN.read_bytes())) as server:
        address = f"/vsicurl_streaming/{server.url}/town.tif"
        login = user.save_login(username="ann", password="hunter2")
        ortho = user.add_raster(source=f"{address} authcfg='{login}'")
        received = user.received("scan", INPUT=ortho, OUTPUT="TEMPORARY_OUTPUT")
    assert received["input"] == f"{address}\n"
    assert received["environment"]["GDAL_HTTP_HEADERS"].split() == [
        "Authorization:",
        "Basic",
        "YW5uOmh1bnRlcjI=",
    ]


def test_tiles_are_scanned_and_reported_through_the_proxy_of_qgis(
    user, server, real_answer, cars_of_town, tmp_path
):
    ortho, path = add_service(user, server, "xyz"), tmp_path / "lot.gpkg"
    with proxy(real_answer) as office:
        place = {"proxyType": "HttpProxy", "proxyHost": "127.0.0.1", "proxyPort": office.server_port}
        user.set_proxy(
            settings={"proxyEnabled": True, "proxyUser": "ann", "proxyPassword": PASSWORD, **place}
        )
        try:
            user.do("scan", INPUT=ortho, EXTENT=EXTENT, OUTPUT=path)
            office.needs_key = True  # which the result does not store
            assert not user.do("report", RESULT=path, IMAGE=ortho, OUTPUT="TEMPORARY_OUTPUT")["warnings"]
        finally:
            user.set_proxy(settings={})
    assert agreement(layer(path, "cars"), cars_of_town[cars_of_town.within(LOT)]).f1 >= 0.95
    assert not server.seen
    assert {seen.headers["Proxy-Authorization"] for seen in office.tiles} == {LOGIN}


def test_a_service_without_an_area_is_refused(user, server, tmp_path):
    error = user.refusal("scan", INPUT=add_service(user, server, "xyz"), OUTPUT=tmp_path / "all.gpkg")
    assert "--aoi" in error and KEY not in error

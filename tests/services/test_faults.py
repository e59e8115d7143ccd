import io
import logging
import os
import pickle
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

import aerialscan
from aerialscan.errors import SceneError
from aerialscan.imagery.area import PlacedArea
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.services.fetching import fetch
from tests.imagery.reading import opened
from tests.services.servers import KEY, Reply, lettered
from tests.support import layer, run

pytestmark = pytest.mark.server

BOX = shapely.box(500040, 5399930, 500090, 5399970)
AREA = PlacedArea([BOX], "EPSG:32632")
AOI = ("--aoi", ",".join(map(str, BOX.bounds)), "--crs", "EPSG:32632")
WMS, WMTS, XYZ = "/wms?map=one", "/wmts/1.0.0/WMTSCapabilities.xml", "/tiles/ortho/shallow/{z}/{x}/{y}.png"
EXCEPTION = f"""<?xml version="1.0"?><ServiceExceptionReport xmlns="http://www.opengis.net/ogc">
<ServiceException>Quota of {KEY} used up</ServiceException></ServiceExceptionReport>""".encode()


def read(address, **options):
    mosaic = Mosaic([opened(address, **{"area": AREA} | options)], 0.15)
    pixels = mosaic.read(mosaic.grid.box)
    mosaic.datasets.close()
    return pixels


def for_one_tile(server, address, reply):
    """Spoil a tile in the area, and return the validity from before."""
    before = read(address).valid()
    spoilt = server.tiles[0].path
    server.fault = lambda path, _: reply if path == spoilt else None
    return before


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        (WMTS, Reply(404)),
        (WMTS, Reply(204)),
        (WMTS, Reply(200, lettered("", 256))),
        (WMTS, Reply(200, lettered("Map data not yet available", 256, "#cccccc", "JPEG"))),
        (WMTS, Reply(200, lettered("KEY\nREQUIRED", 256, "#ffeecc", font_px=48))),
        (
            WMS + "&crs=EPSG:32632",
            Reply(200, lettered("msDrawMap(): Image handling error.\n" * 9, 512, (0,) * 4)),
        ),
    ],
    ids=range(6),
)
def test_a_tile_that_shows_no_ground_is_no_imagery(server, path, reply, caplog):
    before = for_one_tile(server, server.url + path, reply)
    pixels = read(server.url + path)
    assert not pixels.failures
    assert (before & ~pixels.valid()).sum() > 0.5 * 256**2
    assert (before & pixels.valid()).any()
    assert "error pictures for 1 of the tiles" in caplog.text


@pytest.mark.parametrize("path", [WMS, WMTS, XYZ])
@pytest.mark.parametrize(
    "reply",
    [
        Reply(500),
        Reply(200, EXCEPTION, (("Content-Type", "application/vnd.ogc.se_xml"),)),
        Reply(200, b"<html>Please log in</html>"),
        Reply(200, lettered("cut", 256)[:-200]),
    ],
    ids=["500", "exception", "html", "truncated"],
)
def test_a_tile_that_fails_fails_the_scene(server, path, reply):
    scene = opened(server.url + path, area=AREA)
    server.fault = lambda *_: reply
    mosaic = Mosaic([scene], 0.15)
    assert "does not deliver a tile" in mosaic.read(mosaic.grid.box).failures[0]


def test_a_passing_failure_changes_nothing(server):
    before = read(server.url + WMTS)
    server.fault = lambda _, number: Reply(502) if number % 7 == 0 else None
    np.testing.assert_array_equal(read(server.url + WMTS).rgba, before.rgba)


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(server):
    before = read(server.url + WMTS)
    server.tiles.clear()
    refused = []

    def busy_for_a_while(_, number):
        if number > 6 and (not refused or server.tiles[number - 1].at < refused[0] + 2):
            refused.append(server.tiles[number - 1].at)
            return Reply(429, b"", (("Retry-After", "2"),))
        return None

    server.fault = busy_for_a_while
    np.testing.assert_array_equal(read(server.url + WMTS).rgba, before.rgba)
    # Each connection can be refused once, and then ask for how long.
    assert 1 <= len(refused) <= 8


def test_a_wait_of_hours_is_an_error(server):
    server.fault = lambda *_: Reply(429, b"", (("Retry-After", "7200"),))
    with pytest.raises(SceneError, match="429: asks to wait 7200 s"):
        opened(server.url + XYZ, area=AREA)
    assert len(server.tiles) <= 6


def textured_placeholder():
    noise = np.random.default_rng(0).integers(0, 255, (256, 256, 3), np.uint8)
    Image.fromarray(noise).save(content := io.BytesIO(), "PNG")
    return Reply(200, content.getvalue())


def test_one_picture_for_every_place_is_no_imagery(server):
    reply = textured_placeholder()
    server.fault = lambda *_: reply
    assert "only missing, blank or error pictures" in run("cars", server.url + XYZ, *AOI, status=1).output
    assert not os.listdir()


def test_a_placeholder_that_begins_midway_fails_the_scene(server):
    reply = textured_placeholder()
    server.fault = lambda _, number: reply if number > 5 else None
    assert "one and the same picture" in read(server.url + WMTS).failures[0]


@pytest.mark.parametrize(
    "reply", [Reply(403), Reply(200, lettered("No data", 256, "grey", "JPEG"))], ids=range(2)
)
def test_a_zoom_that_the_server_lacks_gives_way_to_the_next(server, reply):
    server.fault = lambda path, _: reply if "/20/" in path else None
    assert opened(server.url + XYZ, area=AREA).extract.tiles.level.name == "zoom 19"


@pytest.mark.parametrize("path", [f"{WMS}&token={KEY}", f"{WMTS}?token={KEY}", f"/{KEY}{XYZ}"])
def test_a_key_reaches_the_server_and_no_output(server, path, caplog, tmp_path, monkeypatch):
    caplog.set_level(logging.DEBUG, "rasterio")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    server.needs_key = True
    address = server.url.replace("//", "//me:hunter2@") + path
    said = run("cars", address, *AOI, "-v", "--json", "--preview").output
    paths = [tile.path for tile in server.tiles]
    assert len(set(paths)) == len(paths)
    assert all(seen.headers["Authorization"] == "Basic bWU6aHVudGVyMg==" for seen in server.seen)
    result, preview = sorted(Path().iterdir())
    assert preview.name == f"{result.stem}.preview.png"
    assert layer(result, "coverage").to_crs(AREA.crs).area.sum() == pytest.approx(BOX.area, rel=0.01)
    server.fault = lambda *_: Reply(200, EXCEPTION)
    said += run("cars", address, *AOI, "-v", "--json", "--overwrite", status=1).output
    assert "Quota of … used up" in said
    written = f"{said} {caplog.text} {result} {result.read_bytes()} {preview.read_bytes()}"
    assert not re.search(f"{KEY}|hunter2", written)


def test_gdals_headers_and_proxy_go_with_every_request(server, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("GDAL_HTTP_PROXY", server.url.removeprefix("http://"))
    monkeypatch.setenv("GDAL_HTTP_HEADERS", "Referer: here\r\nX-Key: a,b\r\n")
    opened(server.url + WMS, area=AREA)
    assert all(seen.path.startswith("http://") and seen.headers["X-Key"] == "a,b" for seen in server.seen)


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        (WMS, [], "needs the area to scan: add --aoi"),
        (XYZ, [], "needs the area to scan: add --aoi"),
        ("/wms?map=two", AOI, '--layer (1 city, 2 older "Ortho 2019", 3 ortho "Ortho 2024")'),
        (
            WMTS,
            [*AOI, "--layer", "orto"],
            'has no layer orto: choose one by name or number with --layer (1 ortho "',
        ),
        (WMS, ["--aoi", "11,46,11.1,46.1"], "lies outside --aoi, as it covers 9.0000,48.75"),
        (XYZ, ["--aoi", "5,45,15,55"], "past the limit of 25,000 km²"),
        ("/wms?map=absent", AOI, "answers as no WMS or WMTS"),
    ],
)
def test_refusals_name_the_remedy_and_fetch_nothing(server, path, options, words):
    assert words in run("cars", server.url + path, *options, status=1).output
    assert not any("getmap" in seen.path.lower() or ".png" in seen.path for seen in server.seen)


def test_cars_do_not_depend_on_the_area_or_how_it_is_given(server):
    small = aerialscan.find_cars(server.url + XYZ, aoi=(9.0009, 48.7523, 9.0016, 48.7528))
    large = aerialscan.find_cars(server.url + XYZ, aoi=(9.0001, 48.7521, 9.0019, 48.7530))
    nearest = small.sjoin_nearest(large, distance_col="distance")
    assert len(small) > 3
    assert nearest["distance"].max() < 0.01


def test_a_result_is_resumed_with_a_new_key_and_drawn_later(server):
    run("segment", f"{server.url}/wms?map=two&token={KEY}", "--layer", "Ortho 2024", *AOI[:2])
    again = run(
        "segment",
        f"{server.url}/wms?map=two&LAYERS=ortho",
        *AOI[:2],
        "-o",
        "wms.gpkg",
        "--skip-existing",
        "-v",
    )
    assert "skipped" in again.output
    server.tiles.clear()
    run("preview", "wms.gpkg", "-o", "later.png")
    assert server.tiles
    assert all("layers=ortho" in tile.path.lower() for tile in server.tiles)


def test_a_copy_for_another_process_reads_the_same(server):
    mosaic = Mosaic([opened(server.url + WMTS, area=AREA)], 0.15)
    copy = pickle.loads(pickle.dumps(mosaic))
    np.testing.assert_array_equal(copy.read(copy.grid.box).rgba, mosaic.read(mosaic.grid.box).rgba)


@pytest.mark.parametrize("form", ["rest", "kvp", "limits"])
def test_the_tile_that_is_asked_about_is_the_one_that_failed(server, form):
    address = server.url + ("/service?SERVICE=WMTS" if form == "kvp" else WMTS)
    before, answer = read(address), server.answer
    limits = b"""<TileMatrixSetLimits><TileMatrixLimits><TileMatrix>03</TileMatrix>
    <MinTileRow>100</MinTileRow>
    <MaxTileRow>102</MaxTileRow><MinTileCol>100</MinTileCol><MaxTileCol>103</MaxTileCol></TileMatrixLimits>
    </TileMatrixSetLimits>"""
    link = b"<TileMatrixSet>utm</TileMatrixSet>"
    if form == "limits":
        server.answer = lambda *asked: (r := answer(*asked))._replace(
            body=r.body.replace(link, link + limits)
        )
    mosaic = Mosaic([scene := opened(address, area=AREA)], 0.15)
    assert mosaic.read(mosaic.grid.box).valid().sum() == before.valid().sum()
    tiles = scene.extract.tiles
    tile = tiles.under(scene.grid.box)[-1]
    server.tiles.clear()
    fetch(tiles.address, tiles.level, tile)
    ours = tiles.level.url_of(tile).removeprefix(server.url)
    assert answer(ours).status == 200
    assert answer(ours).body == answer(server.tiles[0].path).body


@pytest.mark.parametrize("path", [WMS, XYZ])
def test_a_refusal_is_quoted_and_not_repeated(server, path):
    scene = opened(server.url + path, area=AREA)
    tiles = scene.extract.tiles
    tile = tiles.under(scene.grid.box)[-1]
    assert server.answer(tiles.level.url_of(tile).removeprefix(server.url)).body.startswith(b"\x89PNG")
    server.tiles.clear()
    server.fault = lambda *_: Reply(403, b"<html><p>Your key has expired</p></html>")
    with pytest.raises(SceneError, match="HTTP 403: Your key has expired"):
        fetch(tiles.address, tiles.level, tile)
    assert len(server.tiles) == 2


def test_coarse_imagery_is_refused_although_it_comes_in_fine_pixels(server):
    def enlarged(path, _):
        tile = Image.open(io.BytesIO(server.answer(path).body))
        tile.reduce(8).resize(tile.size, Image.Resampling.NEAREST).save(content := io.BytesIO(), "PNG")
        return Reply(200, content.getvalue())

    server.fault = enlarged
    assert "looks enlarged" in run("cars", server.url + WMTS, *AOI, status=1).output
    run("cars", server.url + WMTS, *AOI, "--allow-coarse")

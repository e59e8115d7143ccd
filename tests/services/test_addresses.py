"""What needs no server."""

import numpy as np
import pytest
import shapely
from PIL import Image

from aerialscan.errors import SceneError
from aerialscan.imagery.area import PlacedArea
from aerialscan.imagery.services import client, places, tiles, xyz
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.judging import imagery_of, look_enlarged
from aerialscan.imagery.services.levels import Tile
from aerialscan.imagery.sources import Source
from tests.imagery.reading import rgba_of
from tests.support import picture

HOST = "http://127.0.0.1"
GERMANY = shapely.box(5.9, 47.3, 15, 55)


@pytest.mark.parametrize(
    ("address", "protocol", "name"),
    [
        (f"{HOST}/geoserver/ows", None, "ows"),
        (f"Wms:{HOST}/dop.php?LAYERS=de:dop.20", "WMS", "de-dop-20"),
        (f"{HOST}/a.tif?Service=wms&amp;Request=GetCapabilities", "WMS", "a-tif"),
        (f"{HOST}/ortho/1.0.0/wmtscapabilities.XML", "WMTS", "ortho"),
        (f"WMTS:{HOST}/wmts?key=1,layer=a,zoom_level=3", "WMTS", "a"),
        (f"{HOST}/vt?x={{x}}&y={{y}}&z={{z}}", "XYZ", "vt"),
        (f"{HOST}/{{z}}/{{x}}/{{y}}.png", "XYZ", "tiles"),
    ],
)
def test_an_address_names_its_protocol_and_its_result(address, protocol, name):
    assert (Source(address).service.protocol, Source(address).name) == (protocol, name)


@pytest.mark.parametrize(
    "address", [f"{HOST}/a.tif?layers=1", f"/vsicurl/{HOST}/a", "s3://bucket/a", "{z}/a"]
)
def test_files_are_no_services(address):
    assert Source(address).service is None


def test_a_key_goes_to_its_own_host_alone():
    address = Address.parse("https://me:pw@127.0.0.1/wmts?SERVICE=WMTS&key=1")
    assert client.carried_over(address, f"{HOST}/tile?") == "https://me:pw@127.0.0.1/tile?key=1"
    assert client.carried_over(address, "http://localhost/tile") == "http://localhost/tile"
    with pytest.raises(SceneError, match="not on the web"):
        client.carried_over(address, "file:///tile")


def test_numbers_that_fit_two_crss_need_one_named():
    wanted = places.Wanted(PlacedArea([shapely.box(400_000, 5_700_000, 400_100, 5_700_100)], None), 0.15)
    address = Address.parse(HOST)
    place = places.located(address, wanted, ["EPSG:3857", "EPSG:25832", "EPSG:32632"], GERMANY)
    assert place.crs == places.known("EPSG:25832")
    with pytest.raises(SceneError, match="both in EPSG:25832 and in EPSG:25833"):
        places.located(address, wanted, ["EPSG:25832", "EPSG:25833"], GERMANY)


def test_the_crs_that_is_true_to_scale_there_is_chosen():
    munich, address = places.Place(shapely.box(11.5, 48.1, 11.6, 48.2), "EPSG:4326"), Address.parse(HOST)
    codes = ["CRS:84", "EPSG:900913", "EPSG:999999", "urn:ogc:def:crs:EPSG::25832"]
    assert places.best_crs(address, codes[:2], munich) == "EPSG:900913"
    assert places.best_crs(address, codes, munich) == codes[-1]


def test_a_template_with_a_quadkey_and_several_servers():
    wanted = places.Wanted(PlacedArea([GERMANY], None), 0.15)
    offer, _ = xyz.offer(Address.parse(f"{HOST}/{{switch:t0,t1}}/a{{q}}{{r}}.jpg"), wanted, 256)
    assert offer.levels[2].url_of(Tile(1, 2)) == f"{HOST}/t0/a021.jpg"


@pytest.mark.parametrize("fill", [(0, 0, 0, 0), (0, 0, 0, 255), (255, 255, 255, 255)])
def test_a_tile_at_the_edge_of_a_survey_keeps_its_imagery(fill):
    tile = rgba_of(picture().crop(256, 256, 512, 512).pixels)
    tile[:, 40:] = fill
    valid = imagery_of(tile)[..., 3] > 0
    assert valid[:, :40].mean() > 0.98
    assert not valid[:, 40:].any()


def test_a_small_corner_of_a_survey_is_imagery_and_a_logo_is_not():
    corner, logo = np.full((2, 256, 256, 4), 255, np.uint8)
    corner[:26, :26] = logo[120:146, 120:146] = rgba_of(picture().crop(0, 0, 26, 26).pixels)
    assert imagery_of(corner)[:26, :26, 3].all()
    assert imagery_of(logo) is None


@pytest.mark.parametrize("method", [Image.Resampling.NEAREST, Image.Resampling.BILINEAR])
@pytest.mark.parametrize(("factor", "is_noticed"), [(1, False), (2, False), (8, True)])
def test_enlarged_imagery_is_noticed(method, factor, is_noticed):
    tile = Image.fromarray(rgba_of(picture().crop(200, 100, 712, 612).pixels))
    assert look_enlarged([np.asarray(tile.reduce(factor).resize(tile.size, method))]) == is_noticed


def test_the_oldest_kept_tile_gives_way():
    ring = tiles._Ring(2)
    for number in range(5):
        ring.put(Tile(number, 0), bytes([number] * 3))
    assert [ring.get(Tile(number, 0)) for number in (2, 3, 4)] == [None, b"\3\3\3", b"\4\4\4"]

import os

import numpy as np
import pytest
import shapely

from aerialscan.imagery.area import PlacedArea
from aerialscan.imagery.mosaic import Mosaic
from tests.imagery.reading import opened
from tests.support import agreement, layer, picture, run

pytestmark = pytest.mark.server

WHOLE = ",".join(map(str, picture().outline.bounds))
PART = PlacedArea([shapely.box(500050, 5399940, 500070, 5399960)], "EPSG:32632")
XYZ = "/tiles/ortho/web/{z}/{x}/{y}.png"


@pytest.mark.parametrize(
    "path",
    [
        "/wms?map=one",
        "/wms?map=one&SERVICE=WMS&VERSION=1.3.0&REQUEST=GetMap&CRS=EPSG:4326&LAYERS=ortho",
        "/wms?map=one&request=getmap&srs=epsg:3857&format=image/jpeg&version=1.1.1",
        "/wmts/1.0.0/WMTSCapabilities.xml",
        XYZ,
    ],
)
def test_a_service_gives_the_cars_of_its_file(server, path, cars_of_town):
    result = run("cars", server.url + path, "--aoi", WHOLE, "--crs", "EPSG:32632", "--threads", "8")
    (output,) = os.listdir()
    same = agreement(layer(output, "cars"), cars_of_town)
    assert same.f1 >= 0.95
    assert same.shift_m < 0.15
    covered = layer(output, "coverage").to_crs("EPSG:32632").area.sum()
    assert covered == pytest.approx(picture().outline.area, rel=0.02)
    paths = [tile.path for tile in server.tiles]
    assert len(paths) == len(set(paths))
    assert server.most_open <= 4
    assert all(seen.headers["User-Agent"].startswith("aerialscan/") for seen in server.seen)
    assert "fetching up to" in result.stderr


def difference_from_the_file(scene):
    """The mean, over the middle of PART."""
    service, file = Mosaic([scene], 0.15), picture()
    x, y = np.meshgrid(np.arange(340, 460), np.arange(270, 390))
    points = shapely.points(*file.transform @ (x.ravel() + 0.5, y.ravel() + 0.5))
    columns, rows = shapely.get_coordinates(service.grid.to_pixels(points, file.crs)).astype(int).T
    pixels = service.read(service.grid.box)
    assert not pixels.failures
    return np.abs(pixels.rgba[rows, columns, :3] - file.pixels[:, y.ravel(), x.ravel()].T.astype(int)).mean()


@pytest.mark.parametrize(
    ("address", "pixel_m"),
    [
        ("wms:{}/wms?map=two&Layers=ortho", 0.15),
        ("{}/wms?map=one&service=wms&request=GetCapabilities&version=1.1.1", 0.15),
        ("{}/wms?map=one&VERSION=1.1.1&REQUEST=GetMap&SRS=EPSG:4326&BBOX=9,48,10,49&WIDTH=9&HEIGHT=9", 0.15),
        ("{}/wms?map=one&VERSION=1.3.0&REQUEST=GetMap&CRS=EPSG%3A3044&LAYERS=ortho&STYLES=", 0.15),
        ("{}/wms?map=two&REQUEST=GetMap&LAYERS=older,ortho&STYLES=,", 0.15),
        ("WMTS:{}/service,layer=ortho,tilematrixset=geo", 0.149),
        (
            "{}/service?SERVICE=WMTS&REQUEST=GetTile&LAYER=ortho&TILEMATRIXSET=web&TILEROW=1",
            0.098,
        ),
        ("{}/service", 0.15),
        ("{}/wmts", 0.15),
        ("{}/tiles/ortho/web/%7Bz%7D/%7Bx%7D/%7B-y%7D.png?origin=sw", 0.098),
        ("{}/tiles/ortho/shallow/${{Z}}/${{X}}/${{Y}}.png", 0.197),
        ("{}/tiles/ortho/retina/{{z}}/{{x}}/{{y}}.png", 0.098),
    ],
)
def test_addresses_as_they_are_pasted(server, address, pixel_m):
    scene = opened(address.format(server.url), area=PART)
    assert scene.pixel_m == pytest.approx(pixel_m, rel=0.02)
    assert difference_from_the_file(scene) < 4

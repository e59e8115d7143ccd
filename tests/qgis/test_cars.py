"""How real QGIS draws `cars`, judged from the pixels."""

import numpy as np
import pytest
import shapely
from PIL import Image

from aerialscan.results.styles import palette
from tests.pictures.results import (
    PLACES,
    RED,
    UTM,
    box,
    car_seen,
    covered,
    metres_per_px,
    painted,
    point,
    walked,
    write,
)

pytestmark = pytest.mark.qgis

SIZE_PX = 400
NORTH_EAST = {"orientation": [45.0], "rgb": [RED]}


def close_up(qgis, path, place, project_crs=None):
    crs, lon, lat = place
    crs = project_crs or crs
    centre = walked(crs, lon, lat)
    reach = np.hypot(*(walked(crs, lon, lat, 90, 4) - centre))
    extent = [*(centre - reach), *(centre + reach)]
    pixels = qgis.render(path, ["cars"], extent, crs=project_crs).pixels
    return car_seen(pixels, metres_per_px(crs, lon, lat, 2 * reach / SIZE_PX))


def assert_car(seen, heading_deg):
    assert seen[0] == pytest.approx(heading_deg, abs=2)
    assert seen[1:] == pytest.approx((4.5, 1.8), abs=0.15)


def at_scale(qgis, path, scale):
    reach_m = scale * SIZE_PX / 2 * 0.0254 / 96
    return qgis.render(path, ["cars"], box(-reach_m, -reach_m, reach_m, reach_m).bounds).pixels


def inked_px(pixels):
    """The height and width of what is drawn."""
    return np.ptp(np.argwhere(pixels.min(-1) < 200), axis=0) + 1


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_red_car_points_north_east_at_true_size(qgis, tmp_path, place):
    path = write(tmp_path / "r.gpkg", "cars", [shapely.Point(walked(*place))], NORTH_EAST, place[0])
    assert_car(close_up(qgis, path, place), 45)


@pytest.mark.parametrize("heading_deg", [10.0, 135.0, 260.0])
def test_other_headings(qgis, tmp_path, heading_deg):
    place = PLACES["utm"]
    fields = {"orientation": [heading_deg], "rgb": [RED]}
    path = write(tmp_path / "r.gpkg", "cars", [shapely.Point(walked(*place))], fields)
    assert_car(close_up(qgis, path, place), heading_deg)


@pytest.mark.parametrize("project_crs", ["EPSG:3857", "EPSG:4326"])
def test_project_in_another_crs(qgis, tmp_path, project_crs):
    place = PLACES["polar-grid-north-70-degrees-off"]
    path = write(tmp_path / "r.gpkg", "cars", [shapely.Point(walked(*place))], NORTH_EAST, place[0])
    assert_car(close_up(qgis, path, place, project_crs), 45)


def test_north_is_followed_across_a_wide_layer(qgis, tmp_path):
    places = [("EPSG:3413", lon, 70.0) for lon in (15.0, 35.0)]
    fields = {name: values * 2 for name, values in NORTH_EAST.items()}
    path = write(
        tmp_path / "r.gpkg", "cars", [shapely.Point(walked(*p)) for p in places], fields, "EPSG:3413"
    )
    for place in places:
        assert_car(close_up(qgis, path, place), 45)


def test_result_in_bare_pixels(qgis, tmp_path):
    coverage = [covered(shapely.box(0, -200, 200, 0), pixel_m=0.1)]
    path = write(tmp_path / "r.gpkg", "cars", [shapely.Point(100, -100)], NORTH_EAST, None, coverage)
    pixels = qgis.render(path, ["cars"], (60, -140, 140, -60)).pixels
    assert_car(car_seen(pixels, np.diag([0.02, -0.02])), 45)


def test_cars_become_dots_from_afar(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], {"orientation": [0.0], "rgb": [RED]})
    near, far, farthest = (at_scale(qgis, path, scale) for scale in (1000, 3000, 100_000))
    assert inked_px(near) == pytest.approx((18, 8), abs=1.5)
    assert inked_px(far) == pytest.approx((6, 6), abs=1)
    assert 2 <= inked_px(farthest).min() <= inked_px(farthest).max() <= 4
    assert all(painted(pixels, RED, 70).any() for pixels in (near, far, farthest))


def test_car_drawn_in_qgis_with_no_fields_is_a_grey_dot(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(90, 90)], NORTH_EAST, UTM)
    qgis.call("add_feature", path=path, name="cars", wkt=point(0, 0).wkt, fields={})
    pixels = at_scale(qgis, path, 200)
    assert inked_px(pixels) == pytest.approx((6, 6), abs=1)
    assert painted(pixels[200, 200], palette.UNKNOWN, 2)


@pytest.mark.parametrize(
    "rgb", [None, "", "rusty", "color_rgb(255, 0, 0)", "[% '#ff0000' %]", "#ff0000' || '"]
)
def test_odd_paint_is_grey_and_never_evaluated(qgis, tmp_path, rgb):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], {"orientation": [0.0], "rgb": [rgb]})
    assert painted(at_scale(qgis, path, 100)[230, 200], palette.UNKNOWN, 2)


def test_black_car_has_a_pale_windscreen(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], {"orientation": [0.0], "rgb": ["#101010"]})
    pixels = at_scale(qgis, path, 100)
    assert painted(pixels[230, 200], "#101010", 2)
    assert painted(pixels[172, 200], palette.PALE_GLASS, 2)


def test_icon_in_the_layer_tree_is_a_dot(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], NORTH_EAST)
    qgis.call("icon", path=path, name="cars", png=tmp_path / "icon.png")
    with Image.open(tmp_path / "icon.png") as icon:
        assert icon.getpixel((1, 1))[3] == 0
        assert painted(icon.getpixel((8, 8))[:3], palette.UNKNOWN, 2)

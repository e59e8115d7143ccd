"""What the map and its legend show of the layers."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely
from geopandas import GeoDataFrame
from PIL import Image

from aerialscan.pictures import result, text
from aerialscan.pictures.legend import with_legend
from aerialscan.pictures.picture import LAND, draw_map
from aerialscan.pictures.request import Request
from aerialscan.pictures.view import choose_view, north_px
from aerialscan.results import reader
from aerialscan.results.styles import palette
from tests.pictures.results import (
    COLORS,
    PLACES,
    RED,
    UTM,
    WITH_POOLS,
    box,
    car_seen,
    covered,
    levels,
    painted,
    point,
    walked,
    write,
)

SQUARE = box(0, 0, 100, 100)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.gpkg"


def viewed(path, **options):
    request = Request(**{"size": 200} | options)
    opened = result.DrawnResult(path, request)
    return opened, choose_view(opened, request)


def drawn(path, **options):
    """The map's pixels, and each section's total and entries."""
    picture, sections = draw_map(*viewed(path, **options), [])
    totals = {s.heading: {"all": s.total} | {e.label: e.total for e in s.entries} for s in sections}
    return np.asarray(picture), totals


def around(place, reach_m):
    corners = np.array([walked(*place, azimuth, reach_m) for azimuth in range(0, 360, 5)])
    return (*corners.min(0), *corners.max(0))


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_red_car_points_north_east_at_true_size(path, place):
    write(path, "cars", [shapely.Point(walked(*place))], {"orientation": [45.0], "rgb": [RED]}, place[0])
    bbox = around(place, 4)
    pixels, _ = drawn(path, bbox=bbox)
    assert pixels.shape[:2] == (200, 200), "square on the ground is square in the picture"
    north = (walked(*place, 0, 1) - walked(*place)) / np.subtract(bbox[2:], bbox[:2]) * [8, -8]
    np.testing.assert_allclose(north_px(viewed(path, bbox=bbox)[1]), north, atol=0.01)
    seen = car_seen(pixels, 0.04 * np.array([[-north[1], north[0]], north]).T)
    assert seen[0] == pytest.approx(45, abs=2)
    assert seen[1:] == pytest.approx((4.5, 1.8), abs=0.15)


def test_crs_of_southings_and_westings_is_not_mirrored(path):
    place = ("EPSG:2065", 14.4, 50.1)
    write(path, "cars", [shapely.Point(walked(*place))], crs=place[0])
    assert np.linalg.det(viewed(path)[1].axes_m) < 0


def test_cars_are_dots_from_afar(path):
    fields = {"orientation": [0.0], "rgb": [RED]}
    write(path, "cars", [point(0, 0)], fields, coverage=[covered(box(-5000, -5000, 5000, 5000))])
    inked = np.argwhere(~painted(drawn(path)[0], LAND, 12))
    assert len(inked) and np.abs(inked - 99.5).max() <= 2


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_areas_and_lengths_are_true_metres(path, place):
    corners = [walked(*place, azimuth, 50) for azimuth in (0, 90, 180, 270)]
    write(path, "surfaces", [shapely.Polygon(corners)], {"class": ["street"], "area_m2": [1.0]}, place[0])
    write(path, "streets", [shapely.LineString(corners[::2])], {"width_m": [6.0]}, place[0])
    _, totals = drawn(path)
    assert totals["Surfaces"]["street"] == "5,000 m²"
    assert totals["Streets by width"]["5–7 m"] == "100 m"


def test_totals_are_of_what_is_in_view_whatever_the_batches(path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_FEATURES", 2)
    points = [point(x, 10) for x in (5, 15, 15, 35, 45, 70)]
    write(path, "cars", points, {"color": ["red", "white", "red", None, "red", "blue"]})
    write(path, "surfaces", [box(40, 0, 90, 20), box(60, 50, 70, 60)], {"class": ["parking", "building"]})
    _, totals = drawn(path, bbox=box(0, 0, 50, 50).bounds)
    assert totals["Cars"] == {"all": "5"}
    assert totals["Car colours"] == {"all": "", "red": "3", "white": "1", "other": "1"}
    assert list(totals) == ["Cars", "Surfaces", "Car colours"]
    assert [totals["Surfaces"][name] for name in ("all", "parking", "building")] == [
        "200 m²",
        "200 m²",
        "0 m²",
    ]


def over_land(color, opacity=palette.SURFACE_OPACITY):
    return opacity * levels(color) + (1 - opacity) * levels(LAND)


def test_classes_are_those_that_the_result_records(path):
    shapes = [box(0, 0, 40, 40), box(60, 0, 100, 20)]
    write(
        path,
        "surfaces",
        shapes,
        {"class": ["pool", "paving"]},
        coverage=[covered(SQUARE, classes=WITH_POOLS)],
    )
    write(path, "crossings", [box(0, 60, 10, 100), box(60, 60, 70, 70)])
    pixels, totals = drawn(path)
    assert list(totals["Surfaces"]) == ["all", "street", "sidewalk", "parking", "building", "paving", "pool"]
    assert (totals["Surfaces"]["pool"], totals["Surfaces"]["paving"]) == ("1,601 m²", "801 m²")
    assert totals["Crossings"] == {"all": "2", "marked": "500 m²"}
    np.testing.assert_allclose(pixels[160, 40], over_land("#00c8ff"), atol=3)
    np.testing.assert_allclose(pixels[40, 10], over_land(palette.CROSSING, palette.CROSSING_OPACITY), atol=3)


def test_a_hole_keeps_what_lies_in_it(path):
    shapes = [box(40, 40, 60, 60), box(10, 10, 90, 90) - box(30, 30, 70, 70)]
    write(path, "surfaces", shapes, {"class": ["building", "street"]}, coverage=[covered(SQUARE)])
    expected = [over_land(COLORS["building"]), levels(LAND), over_land(COLORS["street"])]
    np.testing.assert_allclose(drawn(path)[0][100, [100, 70, 40]], expected, atol=3)


def test_the_edge_of_the_view_is_no_boundary(path):
    write(path, "zones", [box(-50, -50, 50, 150)])
    pixels, _ = drawn(path, bbox=SQUARE.bounds)
    assert painted(pixels[:, :95], LAND, 1).all()
    assert not painted(pixels[:, 98:102], LAND, 30).all(1).any()


def test_layers_as_an_analyst_leaves_them(path):
    bow_tie = shapely.Polygon([point(0, 50), point(20, 70), point(20, 50), point(0, 70)])
    shapes = {
        "Street ": shapely.MultiPolygon([box(0, 0, 10, 10), box(20, 0, 30, 10)]),
        "Grünfläche\n{0} %s": shapely.force_3d(box(40, 0, 50, 10), 400),
        None: bow_tie,
        "parking": shapely.GeometryCollection([box(60, 0, 65, 10), point(1, 1)]),
        "building": None,
        "sidewalk": shapely.Polygon(),
    }
    GeoDataFrame({"CLASS": list(shapes)}, geometry=list(shapes.values()), crs=UTM).to_file(
        path, layer="Surfaces"
    )
    fields = {"orientation": ["east", None, "90"], "rgb": ["rusty", None, RED], "color": [7, 7, 8]}
    cars = [shapely.MultiPoint([point(5, 5), point(25, 5)]), point(45, 5), point(50, 60)]
    GeoDataFrame(fields, geometry=cars, crs=UTM).to_crs("EPSG:4326").to_file(path, layer="cars")
    GeoDataFrame({"crop": ["wheat"]}, geometry=[box(0, 0, 9000, 9000)], crs=UTM).to_file(
        path, layer="coverage"
    )
    pixels, totals = drawn(path)
    assert (totals["Cars"], totals["Car colours"]) == ({"all": "4"}, {"all": "", "7": "3", "8": "1"})
    assert totals["Surfaces"] == {
        "all": "550 m²",
        "street": "200 m²",
        "sidewalk": "0 m²",
        "parking": "50 m²",
        "building": "0 m²",
        "grünfläche\n{0} %s": "100 m²",
        "other": "200 m²",
    }
    assert painted(pixels, RED).any()


def test_legend_stays_short_with_many_classes(path):
    write(path, "surfaces", [box(i, 0, i + 1, 10) for i in range(50)], {"class": list(map(str, range(50)))})
    surfaces = drawn(path)[1]["Surfaces"]
    assert (len(surfaces), surfaces["other"]) == (10, "460 m²")


def test_measured_and_compared_layers(path):
    lots = [box(0, 0, 40, 40), box(60, 0, 100, 40)]
    write(path, "cars", [], coverage=[covered(SQUARE)])
    write(path, "parking", lots, {"occupancy": [0.9, None]})
    write(path, "usage", lots * 3, {"mean_cars": [1.0, 5.0] * 3, "capacity": [10, 0] * 3})
    write(path, "stays", [point(20, 80), point(80, 80)], {"dates": [2, 6]})
    pixels, totals = drawn(path, layers=("parking", "stays"))
    assert list(totals) == ["Cars that stayed", "Lots by occupancy"]
    assert [totals["Lots by occupancy"][name] for name in ("all", "85% or more", "unknown")] == [
        "2",
        "1",
        "1",
    ]
    steps = [palette.OCCUPANCY[-1], palette.UNKNOWN_OCCUPANCY, palette.DATES[0], palette.DATES[-1]]
    expected = [over_land(step.color, step.opacity) for step in steps]
    np.testing.assert_allclose(pixels[[160, 160, 40, 40], [40, 160, 40, 160]], expected, atol=3)
    usage = drawn(path, layers=("usage",))[1]["Mean occupancy"]
    assert [usage[name] for name in ("all", "under 25%", "unknown")] == ["2", "1", "1"]


def test_result_in_bare_pixels_takes_its_scale_from_coverage_or_gsd(path):
    shape = shapely.box(0, -100, 100, 0)
    write(path, "surfaces", [shape], {"class": ["street"]}, None, [covered(shape, pixel_m=0.2)])
    assert drawn(path)[1]["Surfaces"]["all"] == "400 m²"
    assert north_px(viewed(path)[1]) is None
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM coverage")
    assert drawn(path, gsd=0.1)[1]["Surfaces"]["all"] == "100 m²"


@pytest.mark.parametrize(("reach_m", "bar_m"), [(5, 5), (100, 100), (40_000, 50_000)])
def test_scale_bar_has_its_true_length(path, reach_m, bar_m):
    place = PLACES["web-mercator"]
    write(path, "cars", [shapely.Point(walked(*place))], crs=place[0])
    _, view = viewed(path, bbox=around(place, reach_m))
    pixels = np.asarray(with_legend(Image.new("RGB", (view.width, view.height)), view, "", []))
    longest_px = painted(pixels[:, view.width :], palette.INK, 0)[:, :170].sum(1).max()
    assert longest_px == pytest.approx(bar_m / (2 * reach_m / 200), abs=1.5)


def test_any_text_fits_on_one_line():
    font = text.Font(12)
    assert font.fitted("two\nlines\0 {0} %s $x$", 500) == "two lines {0} %s $x$"
    shortened = font.fitted("long " * 10_000, 80)
    assert shortened.startswith("long") and shortened.endswith("…")
    assert font.face.getlength(shortened) <= 80


def test_without_system_fonts_text_is_spelled_in_ascii(monkeypatch):
    monkeypatch.setattr(text, "_FONT_FILES", [("no-such-font.ttf",) * 2])
    assert text.Font(12).fitted("Grün 5–7 m² 東", 500) == "Grun 5-7 m2 ?"


def test_large_amounts_change_their_unit():
    assert list(map(text.area, (99_999, 250_000, 12e6))) == ["99,999 m²", "25.0 ha", "12.0 km²"]
    assert list(map(text.length, (9999, 12_340))) == ["9,999 m", "12.3 km"]


def test_zones_beyond_the_scan_do_not_widen_the_view_but_cars_do(path):
    write(path, "cars", [point(150, 50)], coverage=[covered(SQUARE)])
    write(path, "zones", [box(-9000, -9000, 9000, 9000)])
    assert viewed(path)[0].extent() == pytest.approx(box(0, 0, 150, 100).bounds, abs=0.01, rel=0)

"""What can be checked of the styles without QGIS. How they look is checked in tests/qgis."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import shapely

from aerialscan.geo.ground import Ground
from aerialscan.results.contract import LAYERS
from aerialscan.results.styles import palette
from aerialscan.results.styles.metres import metres_in
from tests.pictures.results import PLACES, RED, UTM, box, covered, point, walked, write

CAR = {"orientation": [45.0], "rgb": [RED]}


def run(path, query, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query, values).fetchall()


def style_of(path, layer):
    ((qml,),) = run(path, "SELECT styleQML FROM layer_styles WHERE f_table_name = ? AND useAsDefault", layer)
    return qml


def test_every_layer_of_the_contract_has_one_default_style(tmp_path):
    path = tmp_path / "r.gpkg"
    write(path, "cars", [point(0, 0)], CAR, coverage=[covered(box(0, 0, 9, 9))])
    write(path, "stays", [point(0, 0)])
    write(path, "review", [point(0, 0)])
    write(path, "streets", [box(0, 0, 9, 9).boundary])
    write(path, "kerbs", [box(0, 0, 9, 9).boundary])
    write(path, "footways", [box(0, 0, 9, 9).boundary])
    for layer in ("surfaces", "crossings", "parking", "zones", "usage", "changes"):
        write(path, layer, [box(0, 0, 9, 9)])
    layers = run(path, "SELECT table_name, column_name FROM gpkg_geometry_columns ORDER BY 1")
    assert len(layers) == len(LAYERS)
    assert run(path, "SELECT f_table_name, f_geometry_column FROM layer_styles ORDER BY 1") == layers
    for layer, _ in layers:
        assert ElementTree.fromstring(style_of(path, layer)).find(".//renderer-v2/symbols/symbol") is not None
    assert ["layer_styles", None] in pyogrio.list_layers(path).tolist()


def test_layer_of_another_name_gets_no_style(tmp_path):
    path = write(tmp_path / "r.gpkg", "notes", [box(0, 0, 9, 9)])
    assert "layer_styles" not in pyogrio.list_layers(path)


def test_our_style_follows_a_layer_into_another_crs(tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], CAR)
    before = style_of(path, "cars")
    fresh = write(tmp_path / "fresh.gpkg", "cars", [shapely.Point(9, 48)], CAR, "EPSG:4326")
    write(path, "cars", [shapely.Point(9, 48)], CAR, "EPSG:4326", overwrite=True)
    assert style_of(path, "cars") == style_of(fresh, "cars") != before


def test_style_that_the_user_changed_is_kept(tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(0, 0)], CAR)
    changed = style_of(path, "cars").replace("circle", "star")
    run(path, "UPDATE layer_styles SET styleQML = ?", changed)
    write(path, "cars", [point(5, 5)], CAR, overwrite=True)
    assert style_of(path, "cars") == changed


def test_somebody_elses_table_of_that_name_is_left_alone(tmp_path):
    path = write(tmp_path / "r.gpkg", "notes", [box(0, 0, 9, 9)])
    run(path, "CREATE TABLE layer_styles AS SELECT 'mine' AS note")
    write(path, "cars", [point(0, 0)], CAR)
    assert run(path, "SELECT * FROM layer_styles") == [("mine",)]


def test_field_values_never_reach_a_style(tmp_path):
    plain = write(tmp_path / "a.gpkg", "surfaces", [box(0, 0, 9, 9)], {"class": ["street"]})
    odd = write(tmp_path / "b.gpkg", "surfaces", [box(0, 0, 9, 9)], {"class": ["'\"><!-- [% 1 %]"]})
    assert style_of(odd, "surfaces") == style_of(plain, "surfaces")


@pytest.mark.parametrize("layer", ["parking", "streets"])
def test_each_value_passes_exactly_one_rule(tmp_path, layer):
    field, steps = {"parking": ("occupancy", palette.OCCUPANCY), "streets": ("width_m", palette.WIDTH_M)}[
        layer
    ]
    path = write(tmp_path / "r.gpkg", layer, [])
    rules = [
        r for r in ElementTree.fromstring(style_of(path, layer)).iter("rule") if r.get("filter") != "ELSE"
    ]
    for step, value in [*((step, step.low) for step in steps), (steps[-1], 1000)]:
        query = f"SELECT {', '.join(rule.get('filter') for rule in rules)} FROM (SELECT ? AS {field})"
        (passed,) = run(":memory:", query, value)
        assert [rule.get("label") for rule, yes in zip(rules, passed, strict=True) if yes] == [step.label]


def evaluated(metres, x, y):
    """The expressions are plain arithmetic, which SQLite reads as QGIS does."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.create_function("clamp", 3, lambda low, value, high: min(max(value, low), high))
        query = f"SELECT {metres.east_x}, {metres.east_y}, {metres.north_x}, {metres.north_y}"
        return np.reshape(db.execute(query, {"x": x, "y": y}).fetchone(), (2, 2))


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("reach_m", [0, 200_000])
def test_a_metre_east_and_north_in_any_crs(place, reach_m):
    crs = place[0]
    corners = np.array([walked(*place, azimuth, reach_m) for azimuth in range(0, 360, 45)])
    metres = metres_in(Ground.of(crs), (*corners.min(0), *corners.max(0)))
    for x, y in corners:
        here = (crs, *Ground.of(crs).lon_lat(x, y))
        expected = np.array([walked(*here, azimuth, 1) - walked(*here) for azimuth in (90, 0)])
        np.testing.assert_allclose(evaluated(metres, x, y), expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("ground", "bounds", "step"),
    [
        (Ground(None, 0.25), (0, -9, 9, 0), 4),
        (Ground.of(UTM), None, 1),
        (Ground.of(UTM), (1e9, 1e9, 2e9, 2e9), 1),
    ],
    ids=["bare-pixels", "empty-layer", "off-the-earth"],
)
def test_without_a_place_on_earth_up_is_north(ground, bounds, step):
    np.testing.assert_allclose(evaluated(metres_in(ground, bounds), 0, 0), step * np.eye(2))

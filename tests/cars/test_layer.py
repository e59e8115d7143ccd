"""The drawn town's cars are known, so it shows that fields mean what they say. It measures no accuracy."""

import numpy as np
import pytest
import shapely

from aerialscan import find_cars
from aerialscan.geo.ground import angle_between
from aerialscan.geo.matching import match
from examples.draw_town import town_cars
from tests.support import TOWN


@pytest.fixture(scope="module")
def pairs(cars_of_town):
    drawn = town_cars()
    xy = np.array([(500_000 + car.x_m, 5_400_000 - car.y_m) for car in drawn])
    found, true = match(shapely.get_coordinates(cars_of_town.geometry), xy, 0.8)
    return cars_of_town.iloc[found], [drawn[index] for index in true]


def test_cars_parked_side_by_side_stay_separate(pairs, cars_of_town):
    assert len(pairs[0]) == len(town_cars()) == len(cars_of_town)


def test_orientation_is_where_the_front_points(pairs):
    orientation, heading = pairs[0]["orientation"].to_numpy(), np.array([car.heading_deg for car in pairs[1]])
    assert angle_between(orientation, heading, 180).max() < 12
    assert np.mean(angle_between(orientation, heading) < 90) > 0.75


def test_colours_are_the_paint(pairs):
    cars, paint = pairs[0], np.array([car.paint for car in pairs[1]])
    assert np.mean(cars["color"] == paint) > 0.85
    assert cars["hue"].isna().tolist() == cars["color"].isin(["white", "gray", "black"]).tolist()
    assert angle_between(cars["hue"][paint == "blue"], 223).median() < 15
    assert all(code[1:3] > max(code[3:5], code[5:]) for code in cars["rgb"][cars["color"] == "red"])


def test_fields_follow_the_contract(cars_of_town):
    cars = cars_of_town
    fields = ["score", "orientation", "front_score", "hue", "saturation", "value", "color", "rgb", "scene"]
    assert list(cars) == [*fields, "geometry"]
    assert cars.crs == "EPSG:32632"
    assert cars["front_score"].between(0.5, 1).all()
    assert cars["orientation"].between(0, 360, "left").all()
    assert cars["rgb"].str.fullmatch("#[0-9a-f]{6}").all()
    assert set(cars["scene"]) == {"town.tif"}


def test_threshold_is_the_score_limit(cars_of_town):
    limit = cars_of_town["score"].min() + 0.002
    assert 0 < len(find_cars(TOWN, threshold=limit)) < len(cars_of_town)

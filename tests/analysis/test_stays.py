from pathlib import Path

import numpy as np
import pandas
import pytest

from aerialscan.analysis.dates.stays import turnover_between
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings
from aerialscan.geo.ground import Ground
from tests.analysis.drawn import BAYS, PAINTS, PARKED, car, moved, town_cars


def change(*dates, threshold=None):
    plane = Plane(Ground(None, 1))
    tables = (
        pandas.DataFrame([{"score": np.nan} | each for each in cars]).astype({"color": "string"})
        for cars in dates
    )
    return turnover_between(*(Findings(Path(), plane, cars, None, {}) for cars in tables), None, threshold)


@pytest.mark.parametrize(
    "shift_m", [(0, 0), (2.5, 0), (-1.4, 1.4), (3, -3), (6, 0), (0, 11), (-25, 0), (33, 41)]
)
def test_shift_is_removed_even_if_it_is_whole_bays_or_rows(shift_m):
    found = change(PARKED[:30], moved(PARKED[10:], *shift_m))
    assert found.shift_m == pytest.approx(shift_m, abs=0.1)
    assert found.earlier.tolist() == [*range(10, 30), *[-1] * 10]


def test_cars_of_one_colour_tell_the_shift_by_their_pattern():
    cars = town_cars()
    assert change(cars, moved(cars, 6, 0)).shift_m == pytest.approx((6, 0), abs=0.1)


@pytest.mark.parametrize("east_m", [62.5, 75, 100, 300])
def test_shift_beyond_the_search_is_unknown(east_m):
    assert change(PARKED, moved(PARKED, east_m, 0)).shift_m is None


def test_bays_alone_do_not_pass_for_a_shift():
    """Every car is new, so each whole number of bays fits about as well as the true shift."""
    rng = np.random.default_rng(0)
    for _ in range(10):
        others = [car(*xy, str(rng.choice(list(PAINTS)))) for xy in BAYS]
        found = change(PARKED, moved(others, 6.3, 0)).shift_m
        assert found is None or found == pytest.approx((6.3, 0), abs=0.2)


@pytest.mark.parametrize("north_m", [1.5, 12])
def test_parts_of_a_mosaic_have_their_own_shift(north_m):
    far = moved(PARKED, 600, 0)
    later = moved(PARKED, 0, north_m) + moved(far, 0, -north_m)
    assert change(PARKED + far, later).earlier.tolist() == list(range(80))


@pytest.mark.parametrize(
    ("later", "stays"),
    [
        (car(50.4, 50, "red", 358), 1),
        (car(50, 50, "red", 180, front_score=0.6), 1),
        (car(50, 50, "red") | dict.fromkeys(("hue", "saturation", "value"), np.nan) | {"color": None}, 1),
        (car(50, 50, "red", 180), 0),
        (car(50, 50, "red", 90), 0),
        (car(50, 50, "blue"), 0),
        (car(50, 50, "white"), 0),
        (car(50, 50, "blue") | dict.fromkeys(("hue", "saturation", "value"), np.nan), 0),
        (car(52.5, 50, "red"), 0),
    ],
)
def test_what_counts_as_the_same_car(later, stays):
    assert (change([car(50, 50, "red")], [later]).earlier >= 0).sum() == stays


def scored(cars, score):
    return [each | {"score": score} for each in cars]


def test_cars_near_the_threshold_come_and_go_without_turnover():
    before = scored(PARKED[:20], 0.98) + scored(PARKED[20:25], 0.55) + scored(PARKED[25:30], 0.55)
    after = scored(PARKED[:25], 0.98) + scored(PARKED[30:], 0.6)
    assert change(before, after).new_share == 0


@pytest.mark.parametrize(
    ("sure", "doubtful", "threshold"), [(0.95, 0.6, 0.5), (0.99, 0.92, 0.8), (0.8, 0.6, 0.5)]
)
def test_doubtful_cars_that_stayed_do_not_lower_turnover(sure, doubtful, threshold):
    after = scored(PARKED[:20], doubtful) + scored(PARKED[20:], sure)
    assert change(PARKED[:35], after, threshold=threshold).new_share == 0.25

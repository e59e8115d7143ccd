from pathlib import Path

import numpy as np
import pandas
import pytest

from aerialscan.analysis.dates.stays import change_between
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Result
from aerialscan.geo.ground import Ground
from tests.analysis.drawn import PARKED, car, moved


def change(*dates):
    plane = Plane(Ground(None, 1), None)
    tables = (pandas.DataFrame(cars).astype({"color": "string"}) for cars in dates)
    return change_between(*(Result(Path(), plane, cars, None, {}) for cars in tables))


@pytest.mark.parametrize("shift_m", [(0, 0), (2.5, 0), (-1.4, 1.4), (3, -3)])
def test_shift_is_removed_even_if_it_is_one_bay(shift_m):
    found = change(PARKED[:30], moved(PARKED[10:], *shift_m))
    assert found.shift_m == pytest.approx(shift_m, abs=0.1)
    assert found.earlier.tolist() == [*range(10, 30), *[-1] * 10]


def test_parts_of_a_mosaic_have_their_own_shift():
    far = moved(PARKED, 600, 0)
    assert change(PARKED + far, moved(PARKED, 0, 1.5) + moved(far, 0, -1.5)).earlier.tolist() == list(
        range(80)
    )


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

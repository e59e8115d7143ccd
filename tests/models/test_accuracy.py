"""Floors for the shipped models, about a point below their figures in docs/accuracy.md."""

import pytest

from aerialscan import evaluate
from tests.support import DATA

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("model", "data", "f1"),
    [
        ("large", "towns", 0.97),
        ("large", "orthophotos", 0.935),
        ("large", "brasilia", 0.935),
        ("fast", "towns", 0.92),
        ("fast", "orthophotos", 0.9),
        ("fast", "brasilia", 0.92),
    ],
)
def test_cars(model, data, f1):
    row = evaluate("cars", DATA / "cars" / data / "val", model=model)[0]
    assert row["f1"] >= f1


def test_fronts_and_axes():
    rows = evaluate("cars", DATA / "cars" / "dota" / "val", model="fast")
    (fine,) = (row for row in rows if row["pixels"] == "<=20cm")
    assert fine["f1"] >= 0.905 and fine["front_right"] >= 0.87
    assert fine["axis_deg"] <= 4.2 and fine["hue_deg"] <= 9.5


@pytest.mark.parametrize(
    ("model", "data", "accuracy", "ious"),
    [
        (
            "large",
            "sweden",
            0.905,
            {"street": 0.74, "sidewalk": 0.555, "parking": 0.61, "building": 0.885, "paving": 0.44},
        ),
        ("large", "cambridge-harvard", 0.785, {"street": 0.775, "sidewalk": 0.44}),
        (
            "fast",
            "sweden",
            0.88,
            {"street": 0.695, "sidewalk": 0.475, "parking": 0.585, "building": 0.84, "paving": 0.46},
        ),
        ("fast", "cambridge-harvard", 0.775, {"street": 0.83, "sidewalk": 0.465}),
    ],
)
def test_surfaces(model, data, accuracy, ious):
    (row,) = evaluate("segment", DATA / "surfaces" / data / "val", model=model)
    assert row["accuracy"] >= accuracy
    assert {name: row["iou"][name] for name, floor in ious.items() if row["iou"][name] < floor} == {}
    if data == "sweden":
        assert row["lots_real"] >= 0.38
        assert min(row["crossings_found"], row["crossings_right"]) >= 0.75

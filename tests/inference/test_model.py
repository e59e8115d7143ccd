import pickle

import pytest
from scipy.special import expit, logit

from aerialscan import find_cars
from aerialscan.inference.model import SHIPPED, Model
from tests.support import layer, run

SHIPPED_CARS = (SHIPPED / "cars-fast.onnx").read_bytes()


def with_property(key, old, new):
    """An ONNX file's metadata is stored as plain strings, so one of equal length can replace another."""
    entry = key + b"\x12" + bytes([len(old)])
    assert SHIPPED_CARS.count(entry + old) == 1
    return SHIPPED_CARS.replace(entry + old, entry + new)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps({"weights": [1]}), "not a usable ONNX model"),
        (SHIPPED_CARS[:9999], "not a usable ONNX model"),
        ((SHIPPED / "segment-fast.onnx").read_bytes(), "is a model for `segment`"),
        (SHIPPED_CARS.replace(b"format_version", b"other_property"), "lacks aerialscan's metadata"),
        (with_property(b"format_version", b"1", b"9"), "upgrade aerialscan"),
        (with_property(b"cell_px", b"8", b"4"), "does not fit its own metadata"),
        (with_property(b"cell_px", b"8", b"0"), "lacks aerialscan's metadata"),
        (with_property(b"pixel_m", b"0.15", b'"ab"'), "lacks aerialscan's metadata"),
    ],
    ids=["pickle", "truncated", "other task", "foreign", "newer", "other shape", "zero", "text"],
)
def test_a_model_that_does_not_fit_is_refused(town, content, words):
    town.with_name("mine.onnx").write_bytes(content)
    (message,) = run("cars", town, "--model", town.with_name("mine.onnx"), status=1).stderr.splitlines()
    assert "mine.onnx" in message
    assert words in message


def test_a_model_without_calibration_gives_raw_scores(town):
    path = town.with_name("mine.onnx")
    path.write_bytes(SHIPPED_CARS.replace(b"calibration", b"other_entry"))
    slope, offset = Model.load("default", "cars").metadata.calibration
    assert (slope, offset) != (1, 0)
    raw, scores = (find_cars(town, model=model, threshold=0)["score"] for model in (path, "default"))
    assert scores.to_numpy() == pytest.approx(expit(slope * logit(raw.to_numpy()) + offset), abs=0.02)


def test_an_unknown_name_lists_the_shipped_ones(town):
    assert "alien-paper" in run("cars", town, "--model", "best", status=1).stderr


def test_coverage_names_the_model(town):
    run("cars", town, "--model", "alien-paper")
    assert list(layer(town.with_suffix(".gpkg"), "coverage")["model"]) == ["alien-paper"]


def test_a_missing_provider_is_not_replaced_by_the_cpu(town):
    assert "pip install onnxruntime-directml" in run("cars", town, "--device", "directml", status=1).stderr
    assert not town.with_suffix(".gpkg").exists()


def test_classes_in_another_order_are_refused(town):
    content = (SHIPPED / "segment-fast.onnx").read_bytes()
    town.with_name("m.onnx").write_bytes(content.replace(b'"street", "sidewalk"', b'"sidewalk", "street"'))
    assert "damaged" in run("segment", town, "--model", town.with_name("m.onnx"), status=1).stderr

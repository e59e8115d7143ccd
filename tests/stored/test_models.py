"""Models that release 0.2.0 stored, in format 1."""

from pathlib import Path

from aerialscan.results.classes import FORMAT_1
from tests.support import layer, layers, run

HERE = Path(__file__).parent


def test_a_car_model_finds_what_it_found_then(town):
    run("cars", town, "--model", HERE / "cars-0.2.0.onnx")
    assert len(layer(town.with_suffix(".gpkg"), "cars")) == 60


def test_a_surface_model_keeps_its_five_classes(town):
    run("segment", town, "--model", HERE / "segment-0.2.0.onnx")
    result = town.with_suffix(".gpkg")
    assert set(layer(result, "surfaces")["class"]) == set(FORMAT_1.names[1:])
    assert "crossings" not in layers(result)

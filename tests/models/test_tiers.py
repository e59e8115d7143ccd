"""What both tiers promise. The other tests use the fast one."""

import subprocess
import sys

import numpy as np
import pytest

from aerialscan import ScanOptions, find_cars, find_surfaces
from aerialscan.batch.scanner import Scanner
from aerialscan.cars.task import CarScan
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.surfaces.task import SurfaceScan
from tests.support import TOWN, agreement, assert_same_cars, class_areas, layer, picture

TIERS = pytest.mark.parametrize("tier", ["fast", "large"])


def test_the_defaults_are_the_large_models(town):
    picture().crop(400, 300, 800, 700).save(town)
    for verb in ("cars", "segment"):
        subprocess.run([sys.executable, "-m", "aerialscan", verb, town, "-q"], check=True)
    assert set(layer(town.with_suffix(".gpkg"), "coverage")["model"]) == {"cars-large", "segment-large"}


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_shipped_model_states_its_name_and_terms(path):
    metadata = Model.load(path, "segment" if path.stem.startswith("segment") else "cars").metadata
    assert metadata.name == path.stem
    assert ("academic" in metadata.terms) == (path.stem == "alien-paper")
    assert "model cards" in metadata.terms


def test_the_models_folder_holds_nothing_but_models():
    """An experiment's output there can hold labels that are not ours to publish."""
    kinds = {path.suffix for path in SHIPPED.iterdir() if path.is_file() and not path.name.startswith(".")}
    assert kinds <= {".onnx", ".safetensors", ".toml", ".md", ".py"}


def scanned(task):
    with Scanner(task, ScanOptions()) as scanner:
        return scanner.scan([scanner.open(Source(str(TOWN)))]).frame()


def test_large_cars_do_not_depend_on_the_windows(cars_of_town):
    model = Model.load("large", "cars")
    whole = scanned(CarScan(model))
    assert_same_cars(scanned(CarScan(model, window_px=256)), whole)
    assert agreement(whole, cars_of_town).f1 > 0.9


def test_large_surfaces_have_no_seams():
    model = Model.load("large", "segment")
    whole, cut = (scanned(SurfaceScan(model, window_px=px)) for px in (None, 224))
    assert class_areas(whole).keys() >= {"street", "sidewalk", "parking", "building"}
    for name, shapes in whole.groupby("class"):
        other = cut[cut["class"] == name].union_all()
        assert (shapes.union_all() ^ other).area < 0.01 * other.area


@TIERS
@pytest.mark.parametrize(
    ("color", "noise"),
    [
        ((235, 235, 240), 3),
        ((252, 252, 254), 1),
        ((30, 60, 80), 4),
        ((128, 128, 128), 0),
        ((64, 64, 64), 1.3),
    ],
    ids=["cloud", "snow", "water", "flat grey", "dark grey"],
)
def test_featureless_ground_gives_nothing(tmp_path, tier, color, noise):
    grain = np.random.default_rng(0).normal(0, noise, (1, 220, 220))
    path = (
        picture()
        .holding((np.reshape(color, (3, 1, 1)) + grain).clip(0, 254).astype(np.uint8))
        .save(tmp_path / "a.tif")
    )
    assert len(find_cars(path, model=tier)) == len(find_surfaces(path, model=tier)) == 0

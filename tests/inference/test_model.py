import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from scipy.special import expit, logit

from aerialscan import find_cars
from aerialscan.inference.model import SHIPPED, Model, release_sessions
from tests.support import ROOT, layer, run

SHIPPED_CARS = (SHIPPED / "cars-fast.onnx").read_bytes()
STORED = ROOT / "tests" / "stored"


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
        (with_property(b"format_version", b"3", b"9"), "upgrade aerialscan"),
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
    path, stored = town.with_name("mine.onnx"), STORED / "cars-0.2.0.onnx"
    path.write_bytes(stored.read_bytes().replace(b"calibration", b"other_entry"))
    slope, offset = Model.load(stored, "cars").metadata.calibration
    assert (slope, offset) != (1, 0)
    raw, scores = (find_cars(town, model=model, threshold=0)["score"] for model in (path, stored))
    assert scores.to_numpy() == pytest.approx(expit(slope * logit(raw.to_numpy()) + offset), abs=0.02)


def test_an_unknown_name_lists_the_shipped_ones(town):
    assert "alien-paper" in run("cars", town, "--model", "best", status=1).stderr


def test_coverage_names_the_model(town):
    run("cars", town, "--model", "alien-paper")
    assert list(layer(town.with_suffix(".gpkg"), "coverage")["model"]) == ["alien-paper"]


def test_a_missing_provider_is_not_replaced_by_the_cpu(town):
    assert "pip install onnxruntime-directml" in run("cars", town, "--device", "directml", status=1).stderr
    assert not town.with_suffix(".gpkg").exists()


def test_format_1_with_classes_in_another_order_is_refused(town):
    content = (STORED / "segment-0.2.0.onnx").read_bytes()
    town.with_name("m.onnx").write_bytes(content.replace(b'"street", "sidewalk"', b'"sidewalk", "street"'))
    assert "damaged" in run("segment", town, "--model", town.with_name("m.onnx"), status=1).stderr


@pytest.mark.parametrize("device", ["tensorrt", "coreml"])
def test_a_device_that_would_leave_the_work_to_the_cpu_is_not_offered(town, device):
    assert "cannot run our models" in run("cars", town, "--device", device, status=2).stderr


def test_a_provider_without_its_libraries_gives_one_line(town, monkeypatch):
    def start(content, options, providers, **more):
        if providers != ["CPUExecutionProvider"]:
            raise RuntimeError("libcudnn.so.9:\ncannot open")
        return session(content, options, providers=providers, **more)

    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", start)
    (message,) = run("cars", town, "--device", "cuda", status=1).stderr.splitlines()
    assert "libcudnn" in message and "onnxruntime-gpu" in message


def test_directml_runs_one_window_at_a_time(monkeypatch):
    running, most = [], []

    class OneAtATime(onnxruntime.InferenceSession):
        def __init__(self, content, options, **_):
            super().__init__(content, options)

        def get_providers(self):
            return ["DmlExecutionProvider"]

        def run(self, *arguments):
            running.append(1)
            time.sleep(0.02)
            most.append(len(running))
            running.pop()
            return super().run(*arguments)

    model = Model.load("fast", "cars", "directml")
    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as pool:
        patch.setattr(
            onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider", "DmlExecutionProvider"]
        )
        patch.setattr(onnxruntime, "InferenceSession", OneAtATime)
        model.check_device()
        list(pool.map(model.run, np.zeros((4, 32, 32, 4), np.uint8)))
    release_sessions()
    assert most == [1] * 4

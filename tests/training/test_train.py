import re
import signal

import geopandas
import pytest
import torch
from safetensors.torch import load_file

from aerialscan import find_cars, find_surfaces
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.training import loop, tuning
from tests.support import picture, run

pytestmark = pytest.mark.training


@pytest.fixture
def data(town, cars_of_town, surfaces_of_town):
    """The town's scan, as if it had been corrected."""
    checked = geopandas.GeoSeries([picture().outline.buffer(-3)], crs=picture().crs).to_crs(4326)
    for name, frame in (("cars", cars_of_town), ("surfaces", surfaces_of_town), ("checked", checked)):
        frame.to_file(town.with_name("labels.gpkg"), layer=name)
    return town.parent


def short_recipe(name, folder, steps=2):
    text = re.sub(
        r"steps = \d+\nbatch = \d+", f"steps = {steps}\nbatch = 2", (SHIPPED / f"{name}.toml").read_text()
    )
    (folder / "short.toml").write_text(text)
    return folder / "short.toml"


def interrupt_at(monkeypatch, step):
    batch = loop.batch

    def interrupting(task, size, seed):
        if seed == step:
            signal.raise_signal(signal.SIGINT)
        return batch(task, size, seed)

    monkeypatch.setattr(loop, "batch", interrupting)


@pytest.mark.parametrize(
    ("task", "name"), [("cars", "alien-paper"), ("segment", "segment"), ("segment", "segment-paper")]
)
def test_a_recipe_gives_a_model_that_scans(data, task, name):
    path = data / "out" / "mine.onnx"
    assert run("train", task, data, "-o", path, "--recipe", short_recipe(name, data)).stdout == f"{path}\n"
    assert sorted(file.name for file in path.parent.iterdir()) == ["mine.onnx", "mine.safetensors"]
    assert Model.load(path, task).metadata.name == "mine"
    run(task, data / "town.tif", "--model", path)
    assert "--overwrite" in run("train", task, data, "-o", path, status=1).stderr


def test_a_resumed_run_ends_as_an_unbroken_one(data, monkeypatch):
    command = ("train", "cars", data, "--recipe", short_recipe("cars", data, 5), "--threads", 1, "-o")
    run(*command, data / "unbroken.onnx")
    interrupt_at(monkeypatch, 2)
    assert "repeat the command" in run(*command, data / "resumed.onnx", status=130).stderr
    assert not (data / "resumed.onnx").exists()
    run(*command, data / "resumed.onnx")
    torch.testing.assert_close(*(load_file(data / f"{name}.safetensors") for name in ("resumed", "unbroken")))


def test_fine_tuning_learns_corrections_and_survives_ctrl_c(data, monkeypatch, surfaces_of_town):
    """This analyst calls every roof parking."""
    wishful = surfaces_of_town.replace({"class": {"building": "Parking"}})
    wishful.to_file(data / "labels.gpkg", layer="surfaces")
    monkeypatch.setattr(loop.Progress, "done", lambda self, *_: self.step / 60)
    interrupt_at(monkeypatch, 29)
    monkeypatch.setattr(tuning, "RATE_SHARE", 1)
    report = run("train", "segment", data, "--from", "default", "-o", data / "mine.onnx", status=130).stderr
    before, after = map(float, re.findall(r"held back: ([\d.]+)%", report))
    assert after < before
    assert "no better" not in report
    roofs = surfaces_of_town[surfaces_of_town["class"] == "building"].union_all()
    found = find_surfaces(data / "town.tif", model=data / "mine.onnx")
    assert (found[found["class"] == "parking"].union_all() & roofs).area > 0.5 * roofs.area


def test_a_run_that_does_harm_keeps_the_best_weights_and_says_so(data, monkeypatch, cars_of_town):
    monkeypatch.setattr(tuning, "RATE_SHARE", 500)
    monkeypatch.setattr(loop.Progress, "done", lambda self, *_: self.step / 3)
    report = run("train", "cars", data, "--from", "default", "-o", data / "mine.onnx").stderr
    assert "no better than default" in report
    assert len(find_cars(data / "town.tif", model=data / "mine.onnx")) == len(cars_of_town)


def test_too_little_ground_is_refused(data):
    corner = geopandas.GeoSeries([picture().crop(540, 420, 600, 460).outline], crs=picture().crs)
    corner.to_file(data / "labels.gpkg", layer="checked")
    assert (
        "a hectare" in run("train", "cars", data, "--from", "default", "-o", data / "m.onnx", status=1).stderr
    )


@pytest.mark.parametrize(
    "line",
    ["threshold = 50", "pixel_m = 0.5", "steps = 0", 'batch = "32"', "crop_px = 100", 'weight_decay = "a"'],
)
def test_a_faulty_recipe_is_refused_before_any_work(tmp_path, line):
    recipe = short_recipe("cars", tmp_path)
    recipe.write_text(re.sub(f"(?m)^{line.split()[0]} = .*", line, recipe.read_text()))
    assert (
        "short.toml"
        in run("train", "cars", tmp_path, "--recipe", recipe, "-o", tmp_path / "m.onnx", status=1).stderr
    )


def test_only_the_same_run_goes_on_from_a_checkpoint(data, monkeypatch):
    command = ("train", "cars", data, "--recipe", short_recipe("cars", data, 5), "-o", data / "m.onnx")
    interrupt_at(monkeypatch, 0)
    run(*command, status=130)
    assert "other data, --from or --recipe" in run(*command, "--from", "default", status=1).stderr
    for content in ((data / "m.checkpoint").read_bytes()[:999], b"", b"some text"):
        (data / "m.checkpoint").write_bytes(content)
        assert "m.checkpoint is damaged" in run(*command, status=1).stderr

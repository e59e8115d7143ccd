"""Teachers, and what a run on a GPU does differently."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import aerialscan
from aerialscan.geo.matching import match
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.training import dino, loop
from aerialscan.training.export.weights import read_weights
from aerialscan.training.float_model import FloatModel
from aerialscan.training.recipe import Recipe
from aerialscan.training.teacher import Teacher
from tests.support import agreement, class_areas, picture, run
from tests.training.support import short_recipe

pytestmark = pytest.mark.training
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def rgba_of(pixels):
    return np.dstack([*pixels, np.full_like(pixels[0], 255)])


@pytest.mark.parametrize("device", DEVICES)
def test_float_weights_teach_the_cars_of_the_model(device):
    rgba = rgba_of(picture().pixels[:, 384:640, 480:800])
    exported, floats = (
        Teacher(model).cars(rgba, 0.5)
        for model in (Model.load("large", "cars"), FloatModel.load("large", "cars", device))
    )
    found, _ = match(*(np.column_stack([cars["x"], cars["y"]]) for cars in (exported, floats)), 2)
    assert len(found) >= 0.95 * max(len(exported), len(floats)) > 10


@pytest.mark.parametrize("device", DEVICES)
def test_eight_views_are_laid_back_on_the_ground_that_they_show(device):
    """A network whose logits are the brightness of each cell must give that brightness back."""
    model, rng = FloatModel.load("large", "segment", device), np.random.default_rng(0)
    model.network.probe.forward = lambda tiles: tiles.new_zeros(len(tiles), 21 * 21, 192)
    model.network.slim.forward = lambda pixels, *_: torch.nn.functional.avg_pool2d(pixels, 4)
    rgba = rng.integers(0, 256, (3 * 224, 4 * 224, 4), np.uint8)
    brightness = (rgba[..., :3].reshape(168, 4, 224, 4, 3).mean((1, 3)).transpose(2, 0, 1) - 114) / 58
    core = np.s_[:, 56:-56, 56:-56]
    np.testing.assert_allclose(model.run(rgba)[core], brightness[core], atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_float_weights_teach_the_surfaces_of_the_model(device):
    rgba = rgba_of(picture().pixels[:, 300:660:2, 400:840:2])
    exported, floats = (
        Teacher(model).probabilities(rgba)[:6, :45, :55].argmax(0)
        for model in (Model.load("large", "segment"), FloatModel.load("large", "segment", device))
    )
    assert len(np.unique(exported)) > 2 and np.mean(exported == floats) > 0.9


def test_workers_cut_the_crops_that_the_run_itself_would():
    lesson = SimpleNamespace(sample=lambda rng: (rng.random(3), rng.random(1)))
    own, cut_ahead = (list(itertools.islice(loop.batches(lesson, 2, 7, workers), 5)) for workers in (0, 2))
    torch.testing.assert_close(cut_ahead, own)
    torch.testing.assert_close(own[1], loop.batch(lesson, 2, 8))


def test_only_a_gpu_follows_its_own_schedule():
    recipe = Recipe.read(SHIPPED / "cars-fast.toml")
    assert recipe.on("cpu").batch == recipe.batch != recipe.cuda["batch"] == recipe.on("cuda").batch


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[cuda]\n", "[cuda]\ncrop_px = 320\n"),
        ("[cuda]\nsteps = 2", "[cuda]\nsteps = 0"),
        ("task =", 'backbone = "large"\ntask ='),
    ],
)
def test_what_a_network_or_a_gpu_cannot_follow_is_refused(tmp_path, old, new):
    recipe = short_recipe("cars-fast", tmp_path)
    recipe.write_text(recipe.read_text().replace(old, new))
    command = ("train", "cars", tmp_path, "--recipe", recipe, "-o", tmp_path / "m.onnx")
    assert "short.toml is not a recipe" in run(*command, status=1).stderr


def test_a_teacher_without_a_recipe_is_refused(tmp_path):
    command = ("train", "cars", tmp_path, "--from", "fast", "--teacher", "large", "-o", tmp_path / "m.onnx")
    assert "add --recipe" in run(*command, status=2).stderr


@pytest.mark.parametrize("task", ["cars", "segment"])
def test_a_teacher_with_another_backbone_is_made_and_teaches(data, task, monkeypatch):
    monkeypatch.setitem(dino.BACKBONES, "large", dino.Backbone("", width=64, depth=2))
    monkeypatch.setattr(dino.Dino, "load_pretrained", lambda self: None)
    monkeypatch.setattr("aerialscan.training.train._CALIBRATION_BATCHES", 1)
    recipe = short_recipe(f"{task}-teacher", data)
    teacher = aerialscan.train(task, data, data / "teacher.onnx", start="fast", recipe=recipe)
    assert any("blocks.19." in name for name in read_weights(teacher)[1])

    asked, ask = set(), Model.run
    monkeypatch.setattr(Model, "run", lambda self, rgba: asked.add(self.metadata.name) or ask(self, rgba))
    recipe = short_recipe(f"{task}-fast", data)
    run(
        "train", task, data, "--from", "fast", "--recipe", recipe, "--teacher", teacher, "-o", data / "m.onnx"
    )
    assert asked == {"teacher"}


@needs_gpu
@pytest.mark.parametrize("task", ["cars", "segment"])
@pytest.mark.parametrize("way", ["distilled", "tuned"])
def test_a_model_that_a_gpu_has_trained_scans_on_the_cpu(data, task, way):
    how = {
        "distilled": {"start": "fast", "recipe": short_recipe(f"{task}-fast", data)},
        "tuned": {"start": "large", "minutes": 0.05},
    }[way]
    mine = aerialscan.train(task, data, data / "mine.onnx", device="cuda", threads=3, **how)
    find = aerialscan.find_cars if task == "cars" else aerialscan.find_surfaces
    after, before = (find(data / "town.tif", model=model) for model in (mine, how["start"]))
    if task == "cars":
        assert agreement(after, before).f1 > 0.9
    else:
        assert class_areas(after)["street"] == pytest.approx(class_areas(before)["street"], rel=0.2)

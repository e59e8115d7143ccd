import re
import shutil
import signal

import geopandas
import numpy as np
import pytest
import shapely
import torch
from rasterio import features
from safetensors.torch import load_file

import aerialscan
from aerialscan import find_cars, find_surfaces
from aerialscan.inference.model import SHIPPED, Model, locate
from aerialscan.training import loop, tuning
from aerialscan.training.export.weights import read_weights
from tests.support import ROOT, agreement, class_areas, layer, picture, run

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


@pytest.mark.parametrize(("task", "name"), [("cars", "alien-paper"), ("segment", "segment-paper")])
def test_a_recipe_gives_a_model_that_scans(data, task, name):
    path = data / "out" / "mine.onnx"
    assert run("train", task, data, "-o", path, "--recipe", short_recipe(name, data)).stdout == f"{path}\n"
    assert sorted(file.name for file in path.parent.iterdir()) == ["mine.onnx", "mine.safetensors"]
    assert Model.load(path, task).metadata.name == "mine"
    run(task, data / "town.tif", "--model", path)
    assert "--overwrite" in run("train", task, data, "-o", path, status=1).stderr


def test_a_resumed_run_ends_as_an_unbroken_one(data, monkeypatch):
    command = ("train", "cars", data, "--recipe", short_recipe("cars-fast", data, 5), "--threads", 1, "-o")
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
    recipe = short_recipe("cars-fast", tmp_path)
    recipe.write_text(re.sub(f"(?m)^{line.split()[0]} = .*", line, recipe.read_text()))
    assert (
        "short.toml"
        in run("train", "cars", tmp_path, "--recipe", recipe, "-o", tmp_path / "m.onnx", status=1).stderr
    )


def test_only_the_same_run_goes_on_from_a_checkpoint(data, monkeypatch):
    command = ("train", "cars", data, "--recipe", short_recipe("cars-fast", data, 5), "-o", data / "m.onnx")
    interrupt_at(monkeypatch, 0)
    run(*command, status=130)
    assert "other data, --from or --recipe" in run(*command, "--from", "default", status=1).stderr
    for content in ((data / "m.checkpoint").read_bytes()[:999], b"", b"some text"):
        (data / "m.checkpoint").write_bytes(content)
        assert "m.checkpoint is damaged" in run(*command, status=1).stderr


def steps(monkeypatch, count):
    monkeypatch.setattr(loop.Progress, "done", lambda self, *_: self.step / count)


@pytest.mark.parametrize(("task", "tier"), [("cars", "fast"), ("cars", "large"), ("segment", "fast")])
def test_a_student_learns_from_a_teacher_on_imagery_without_labels(town, task, tier, monkeypatch):
    recipe = short_recipe(f"{task}-{tier}", town.parent)
    recipe.write_text('teacher = "large"\n' + recipe.read_text().replace('teacher = "large"\n', ""))
    losses = []
    step = loop._step
    monkeypatch.setattr(loop, "_step", lambda *arguments: losses.append(step(*arguments)) or losses[-1])
    run("train", task, town.parent, "--from", tier, "--recipe", recipe, "-o", town.with_name("student.onnx"))
    assert len(losses) == 2 and min(losses) > 0.01
    run(task, town, "--model", town.with_name("student.onnx"))
    assert len(layer(town.with_suffix(".gpkg"), "cars" if task == "cars" else "surfaces")) > 10


@pytest.mark.parametrize("task", ["cars", "segment"])
def test_a_large_model_is_fine_tuned_offline_and_keeps_what_it_knew(data, task, monkeypatch):
    monkeypatch.setattr("aerialscan.training.dino.pretrained_weights", None)
    monkeypatch.setattr(tuning, "_BATCHES", 1)
    monkeypatch.setattr("aerialscan.training.train._CALIBRATION_BATCHES", 2)
    steps(monkeypatch, 2)
    mine = aerialscan.train(task, data, data / "mine.onnx", start="large")
    assert Model.load(mine, task).metadata.terms == Model.load("large", task).metadata.terms != ""
    find = find_cars if task == "cars" else find_surfaces
    tuned, before = (find(data / "town.tif", model=model) for model in (mine, "large"))
    if task == "cars":
        assert agreement(tuned, before).f1 > 0.95
    else:
        assert class_areas(tuned)["street"] == pytest.approx(class_areas(before)["street"], rel=0.1)


@pytest.mark.parametrize("task", ["cars", "segment"])
def test_a_model_of_release_0_2_is_fine_tuned_with_its_own_classes(data, task, monkeypatch):
    steps(monkeypatch, 1)
    old = ROOT / "tests" / "stored" / f"{task}-0.2.0.onnx"
    new = Model.load(aerialscan.train(task, data, data / "mine.onnx", start=old), task).metadata
    assert (new.classes, new.overlays) == (Model.load(old, task).metadata.classes, ())


def with_pools(path, seed):
    """The town with turquoise basins, whose outlines it gives."""
    town, rng = picture(), np.random.default_rng(seed)
    left, bottom, right, top = town.outline.bounds
    x, y = (
        part.ravel()
        for part in np.meshgrid(np.arange(left + 8, right - 16, 27), np.arange(bottom + 8, top - 16, 27))
    )
    x, y = x + rng.uniform(0, 8, len(x)), y + rng.uniform(0, 8, len(x))
    pools = geopandas.GeoDataFrame(
        {"class": "Pool"}, range(len(x)), geometry=shapely.box(x, y, x + 9, y + 6), crs=town.crs
    )
    water = features.geometry_mask(pools.geometry, town.pixels.shape[1:], town.transform, invert=True)
    town.holding(np.where(water, np.uint8([40, 200, 220])[:, None, None], town.pixels)).save(path)
    return pools


def test_a_class_of_ones_own_goes_from_drawn_polygons_to_totals_by_zone(tmp_path, monkeypatch):
    mine, model, scene = tmp_path / "mine", tmp_path / "pools.onnx", tmp_path / "other" / "scene.tif"
    with_pools(mine / "a.tif", seed=0).to_file(mine / "labels.gpkg", layer="surfaces")
    command = ("train", "segment", mine, "--from", "default", "-o", model)
    assert "unknown class 'Pool'" in run(*command, status=1).stderr
    assert "no polygon of the class solar" in run(*command, "--classes", "pool,solar", status=1).stderr
    steps(monkeypatch, 60)
    assert "IoU of pool" in run(*command, "--classes", "pool").stderr

    pools = with_pools(scene, seed=1)
    pools.to_file(scene.with_name("labels.gpkg"), layer="surfaces")
    (row,) = aerialscan.evaluate("segment", scene.parent, model=model)
    assert row["iou"]["pool"] > 0.6
    run("segment", scene, "--model", model, "--preview")
    result = scene.with_suffix(".gpkg")
    run("measure", result, "--grid", 50)
    areas = class_areas(layer(result, "surfaces"))
    assert layer(result, "zones")["pool_m2"].sum() == pytest.approx(areas["pool"], rel=0.02)
    assert areas["street"] == pytest.approx(class_areas(find_surfaces(scene))["street"], rel=0.2)
    before, after = (read_weights(path)[1] for path in (locate("default", "segment"), model))
    assert all(torch.equal(after[name], before[name]) for name in before)  # so nothing is forgotten


@pytest.mark.parametrize("first", ["default", "segment-paper"])
def test_classes_can_be_added_twice(tmp_path, monkeypatch, first):
    mine, models = tmp_path / "mine", [tmp_path / f"{number}.onnx" for number in range(3)]
    pools = with_pools(mine / "a.tif", seed=0)
    steps(monkeypatch, 2)
    if first == "segment-paper":
        pools.assign(**{"class": "street"}).to_file(mine / "labels.gpkg", layer="surfaces")
        first = aerialscan.train("segment", mine, models[0], recipe=first)
    for name, start, model in (("pool", first, models[1]), ("pond", models[1], models[2])):
        pools.assign(**{"class": name}).to_file(mine / "labels.gpkg", layer="surfaces")
        aerialscan.train("segment", mine, model, start=start, classes=[name])
    assert Model.load(models[2], "segment").metadata.classes.names[-2:] == ("pool", "pond")
    before, after = (read_weights(model)[1] for model in models[1:])
    assert all(torch.equal(after[name], before[name]) for name in before) and len(after) > len(before)


@pytest.mark.parametrize("name", ["swimming pool", "paved", "checked", "", "1st"])
def test_a_name_that_no_class_can_have_is_refused(data, name):
    command = ("train", "segment", data, "--from", "default", "-o", data / "m.onnx", "--classes", name)
    assert "--classes cannot have" in run(*command, status=2).stderr


@pytest.mark.parametrize(("task", "name"), [("cars", "orthophotos"), ("segment", "uc-merced")])
@pytest.mark.parametrize("start", [(), ("--from", "default")])
def test_a_folder_named_like_a_data_set_of_ours_has_no_labels(data, tmp_path_factory, task, name, start):
    folder = tmp_path_factory.mktemp("data") / name
    folder.mkdir()
    shutil.copy(data / "town.tif", folder / "buildings.tif")
    message = run("train", task, data, folder, *start, "-o", data / "m.onnx", status=1).stderr
    assert f"{folder} has no labels" in message


def test_a_resumed_fine_tune_keeps_its_best_weights(data, monkeypatch):
    command = ("train", "cars", data, "--from", "default", "-o", data / "m.onnx", "--overwrite")
    # Before the first step, at Ctrl-C and on the way there; then likewise, with a worse end.
    losses = iter([9, 1, 1, 9, 5, 1])
    monkeypatch.setattr(tuning.Best, "_held_back_loss", lambda _: next(losses))
    steps(monkeypatch, 4)
    interrupt_at(monkeypatch, 1)
    run(*command, status=130)
    first, best = (read_weights(path)[1] for path in (locate("default", "cars"), data / "m.onnx"))
    run(*command)
    assert not torch.equal(first["head.1.weight"], best["head.1.weight"])
    torch.testing.assert_close(read_weights(data / "m.onnx")[1], best, rtol=0, atol=0)


@pytest.mark.parametrize(("power", "share"), [(5, 0.25), (2, 0.5), (1, 0.75), (0.5, 1)])
def test_tuned_weights_go_only_as_far_as_most_of_the_gain_needs(monkeypatch, power, share):
    network = torch.nn.ModuleDict({name: torch.nn.PReLU(init=0) for name in ("body", "heads")})
    monkeypatch.setattr(tuning, "_BATCHES", 0)
    monkeypatch.setattr(tuning.Best, "_held_back_loss", lambda _: (1 - network.body.weight.item()) ** power)
    best = tuning.Best(network, None, 1)
    for weight in network.parameters():
        torch.nn.init.ones_(weight)
    best.consider()
    best.settle()
    assert (network.body.weight.item(), network.heads.weight.item()) == (share, 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_not_replaced_by_the_cpu(data):
    assert (
        "finds no GPU"
        in run("train", "cars", data, "--device", "cuda", "-o", data / "m.onnx", status=1).stderr
    )

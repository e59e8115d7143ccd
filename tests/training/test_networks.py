from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from aerialscan.cars import decode
from aerialscan.cars.anchors import EXISTENCE, FIELDS, FRONT, OFFSET
from aerialscan.cars.second_look import cut_chip
from aerialscan.geo.grid import Box
from aerialscan.geo.matching import match
from aerialscan.imagery.mosaic import Pixels
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.inference.windows import Window
from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.masks import UNKNOWN
from aerialscan.results.classes import STANDARD
from aerialscan.training.augment import View
from aerialscan.training.cars.boats import with_boats
from aerialscan.training.cars.images import CarImage
from aerialscan.training.cars.lesson import masked_loss
from aerialscan.training.cars.mistakes import mistakes, proposals
from aerialscan.training.cars.networks import Paper, Strided
from aerialscan.training.export.rounding import round_kernels
from aerialscan.training.layers import standardised
from aerialscan.training.recipe import Recipe
from aerialscan.training.start import starting_point
from aerialscan.training.surfaces.loss import SurfaceLoss
from tests.support import picture

pytestmark = pytest.mark.training
LOT = np.ascontiguousarray(picture().pixels[:, 384:640, 480:800].transpose(1, 2, 0))


def shipped(name, own_classes=()):
    start = starting_point("segment" if name.startswith("segment") else "cars", name, None, own_classes)
    return start.recipe, start.network.eval().requires_grad_(False)


def with_alpha(rgb):
    return np.concatenate([rgb, np.full_like(rgb[..., :1], 255)], -1)


def correlation(exported, floats):
    assert exported.shape == floats.shape
    return np.corrcoef(exported.ravel(), floats.ravel())[0, 1]


def test_the_paper_network_has_the_published_layers():
    x, shapes = torch.zeros(2, 3, 80, 80), []
    for layer in Paper().layers:
        x = layer(x)
        shapes += [tuple(x.shape[1:])] if isinstance(layer, torch.nn.MaxPool2d | torch.nn.Conv2d) else []
    assert shapes == [(16, 38, 38), (16, 14, 14), (32, 4, 4), (32, 1, 1), (45, 1, 1)]


def test_its_convolutional_pass_equals_running_it_chip_by_chip():
    _, network = shipped("alien-paper")
    pixels = standardised(torch.from_numpy(LOT[None, :176, :240]))
    whole = network.layers(pixels)
    assert whole.shape == (1, 45, 4, 6)
    for row, col in np.ndindex(4, 6):
        chip = network.layers(pixels[..., 32 * row : 32 * row + 80, 32 * col : 32 * col + 80])
        torch.testing.assert_close(chip[0, :, 0, 0], whole[0, :, row, col], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.onnx")), ids=lambda path: path.stem)
def test_a_shipped_model_is_its_float_weights_and_recipe(path):
    recipe, network = shipped(path.stem)
    model = Model.load(path, recipe.task)
    assert recipe == Recipe.read(path.with_suffix(".toml"))
    for name in ("threshold", "pixel_m", "terms"):
        assert getattr(model.metadata, name) == getattr(recipe, name)
    assert model.metadata.calibration == tuple(recipe.calibration)
    if recipe.network == "cascade":
        chips = np.stack(
            [LOT[top : top + 72, left : left + 40] for top in (0, 80, 160) for left in range(0, 280, 28)]
        )
        verdicts = network(standardised(torch.from_numpy(chips))).numpy()
        assert correlation(model.judge(with_alpha(chips)), verdicts) > 0.99
        network = network.first
    rgb, exported = LOT, None
    if recipe.network == "informed":  # one tile, which lies half a stride in
        rgb = LOT[:224, :224].copy()
        exported = model.run(np.pad(with_alpha(rgb), ((112, 112), (112, 112), (0, 0))))[:, 28:-28, 28:-28]
    floats = network(standardised(torch.from_numpy(rgb[None])))[0].numpy()
    assert correlation(model.run(with_alpha(rgb)) if exported is None else exported, floats) > 0.99


def test_a_new_class_comes_before_the_crossings_and_changes_nothing_yet():
    pixels = standardised(torch.from_numpy(LOT[None]))
    before, after = (shipped("segment-fast", names)[1](pixels)[0] for names in ((), ("pool", "Solar ")))
    torch.testing.assert_close(after[[0, 1, 2, 3, 4, 5, 8]], before, atol=1e-3, rtol=1e-3)
    assert after[:8].argmax(0).max() < 6


def test_only_existence_is_learnt_where_no_car_is_and_nothing_where_ignored():
    target = torch.full((1, 1, 4, 1, len(FIELDS)), torch.nan)
    target[..., EXISTENCE] = 0
    target[0, 0, :2] = 0.5
    target[0, 0, :2, 0, EXISTENCE] = torch.tensor([1.0, 2])
    target[0, 0, 1, 0, FRONT] = torch.nan
    output = torch.full_like(target, 0.2, requires_grad=True)
    masked_loss(output, target, torch.tensor([1.0, 1, 1, 0]).reshape(1, 1, 4, 1), 1).backward()
    car, no_front, empty, ignored = output.grad[0, 0, :, 0] != 0
    assert car[OFFSET].all() and car[FRONT].all()
    assert no_front[OFFSET].all() and not no_front[FRONT].any()
    assert empty.tolist() == [True] + [False] * (len(FIELDS) - 1)
    assert not ignored.any()


def test_either_of_a_cars_anchors_may_report_it():
    def loss(*logits):
        target = torch.full((1, 1, 3, 1, len(FIELDS)), torch.nan)
        target[0, 0, :, 0, EXISTENCE] = torch.tensor([1.0, 1, 0])
        output = torch.zeros_like(target)
        output[0, 0, :, 0, EXISTENCE] = torch.tensor(logits)
        return float(masked_loss(output, target, torch.ones(1, 1, 3, 1), 1))

    assert max(loss(9, -9, -9), loss(-9, 9, -9), loss(9, 9, -9)) < 1e-3
    assert min(loss(-9, -9, -9), loss(9, -9, 9)) > 2


def test_mistakes_are_missed_cars_and_doubtful_false_alarms():
    class Voter(Strided):
        def forward(self, pixels):
            output = torch.zeros(1, pixels.shape[2] // 8, pixels.shape[3] // 8, 1, len(FIELDS))
            output[..., EXISTENCE] = -9
            # A found car, a false alarm, one on ignored ground, and a certain one.
            output[0, 2, [2, 6, 10, 14], 0, EXISTENCE] = torch.tensor([1.0, 1, 1, 5])
            return output

    ignored = np.zeros((70, 150), np.uint8)
    ignored[:, 80:90] = 1
    labels = SimpleNamespace(rgba=np.zeros((70, 150, 4), np.uint8), xy=np.array([[21.0, 19], [30, 60]]))
    found = mistakes(Voter(), CarImage(labels, ignored))
    np.testing.assert_allclose(found, [[52, 20], [30, 60]])


def test_the_second_look_learns_from_the_proposals_that_a_scan_gives_it(monkeypatch):
    scanned, model, rgba = [], Model.load("large", "cars"), with_alpha(LOT)
    monkeypatch.setattr(decode, "second_look", lambda cars, *_: scanned.append(cars) or cars)
    whole = Box(0, 0, 320, 256)
    decode.decode_cars(model.run(rgba), Pixels(rgba), Window(whole, whole), model, 0)
    inner = scanned[0].where(((scanned[0].xy > 40) & (scanned[0].xy < (280, 216))).all(1))

    def gap(both_ways_up):
        taught = proposals(shipped("cars-large")[1].first, rgba, both_ways_up)
        one, other = match(inner.xy, taught.xy, 4)
        assert len(one) > 10
        return np.median(np.hypot(*(inner.xy[one] - taught.xy[other]).T))

    assert gap(both_ways_up=True) < 0.5 * gap(both_ways_up=False)


def test_rounded_kernels_lie_on_the_grid_and_err_less_than_the_nearest_ones():
    torch.manual_seed(0)
    layer, pixels = torch.nn.Conv2d(3, 8, 5).requires_grad_(False), standardised(torch.from_numpy(LOT[None]))
    exact, step = layer(pixels), layer.weight.abs().amax((1, 2, 3), keepdim=True) / 64
    nearest = torch.nn.functional.conv2d(pixels, (layer.weight / step).round() * step, layer.bias)
    round_kernels(layer, [(pixels,)])
    levels = layer.weight / step
    torch.testing.assert_close(levels, levels.round(), atol=1e-3, rtol=0)
    assert levels.abs().amax((1, 2, 3)).round().tolist() == [64] * 8
    assert (layer(pixels) - exact).std() < 0.5 * (nearest - exact).std()


SETS = ClassSets(STANDARD)


def surface_loss(found, allowed, taught=None):
    def planes(name):
        return torch.eye(6)[STANDARD.value(name)].reshape(1, 6, 1, 1).expand(1, 6, 8, 8)

    allowed = np.full((1, 8, 8), allowed, np.uint8)
    targets = map(torch.from_numpy, (allowed, SETS.stated(allowed), np.full_like(allowed, UNKNOWN)))
    return SurfaceLoss(SETS, 6)(20 * planes(found), *targets, taught and planes(taught)).item()


def test_any_allowed_class_is_right():
    either = SETS.of(["street", "sidewalk"])
    right = [
        surface_loss("street", either),
        surface_loss("sidewalk", either),
        surface_loss("building", SETS.unknown),
    ]
    assert right == pytest.approx([0] * 3, abs=1e-3)
    assert surface_loss("building", either) > 10


def test_paved_ground_is_rather_paving():
    assert surface_loss("paving", SETS.paved) < 1e-3 < 5 < surface_loss("parking", SETS.paved)


def test_a_teacher_decides_what_the_label_leaves_open_and_no_more():
    either = SETS.of(["street", "sidewalk"])
    assert surface_loss("street", either, taught="street") < 0.1
    assert surface_loss("sidewalk", either, taught="street") > 10
    assert surface_loss("sidewalk", SETS.of(["sidewalk"]), taught="street") < 1e-3


def test_training_and_scans_cut_the_same_chip():
    unchanged = SimpleNamespace(uniform=lambda low, high, size=None: np.zeros(size or ()), choice=max)
    seen = View.upright(unchanged, np.array([150.3, 120.7]), 33, 72, zoom=0).picture(LOT)[:, 16:56]
    chip = cut_chip(Image.fromarray(LOT), np.array([150.3, 120.7]), np.radians(33), (72, 40))
    assert np.abs(seen.astype(int) - chip).mean() < 1 < chip.std() / 10


@pytest.mark.parametrize("seed", range(8))
def test_a_view_moves_points_and_headings_with_the_pixels(seed):
    image = np.zeros((200, 200, 3), np.uint8)
    image[88:92, 108:112, 0] = image[68:72, 128:132, 1] = 255  # a car, and a mark north-east of it
    view = View.random(np.random.default_rng(seed), np.array([100, 100]), 160, zoom=0.2)
    seen = view.picture(image)
    car, mark = (
        np.average(np.indices((160, 160)).reshape(2, -1), 1, seen[..., k].ravel())[::-1] + 0.5 for k in (0, 1)
    )
    np.testing.assert_allclose(view.points(np.array([110, 90])), car, atol=0.15)
    (angle,) = view.angles(np.array([45.0]))
    np.testing.assert_allclose(
        (mark - car) / np.hypot(*(mark - car)), (np.sin(angle), -np.cos(angle)), atol=0.02
    )


def test_the_default_takes_drawn_boats_for_no_cars():
    model, rng = Model.load("default", "cars"), np.random.default_rng(10**6)
    marinas = [with_boats(rng, np.full((160, 160, 3), 120, np.uint8), 0.15) for _ in range(8)]
    assert all(marina.std() > 10 for marina in marinas)
    votes = [model.run(np.dstack([marina, marina[..., 0]]))[..., EXISTENCE] > 0 for marina in marinas]
    assert np.sum(votes) <= 5

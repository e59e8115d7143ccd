import numpy as np
import pytest
import torch

from aerialscan.cars.anchors import EXISTENCE, FIELDS, FRONT, OFFSET
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.labels.surfaces import ANY
from aerialscan.results.classes import BUILDING, SIDEWALK, STREET
from aerialscan.training.augment import View
from aerialscan.training.cars.boats import with_boats
from aerialscan.training.cars.mistakes import mistakes
from aerialscan.training.cars.networks import Paper, Strided
from aerialscan.training.cars.task import masked_loss
from aerialscan.training.export import read_weights
from aerialscan.training.layers import standardised
from aerialscan.training.recipe import Recipe
from aerialscan.training.rounding import round_kernels
from aerialscan.training.surfaces.task import SurfaceTask
from aerialscan.training.train import build_network
from tests.support import picture

pytestmark = pytest.mark.training
LOT = np.ascontiguousarray(picture().pixels[:, 384:640, 480:800].transpose(1, 2, 0))


def shipped(name):
    recipe, weights = read_weights(SHIPPED / f"{name}.onnx")
    network = build_network(recipe)
    network.load_state_dict(weights)
    return recipe, network.eval().requires_grad_(False)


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


@pytest.mark.parametrize("name", ["cars", "cars-dota", "alien-paper", "segment"])
def test_a_shipped_model_is_its_float_weights_and_recipe(name):
    recipe, network = shipped(name)
    model = Model.load(name, recipe.task)
    assert recipe == Recipe.read(SHIPPED / f"{name}.toml")
    assert (model.metadata.threshold, model.metadata.pixel_m) == (recipe.threshold, recipe.pixel_m)
    exported = model.run(np.dstack([LOT, np.full(LOT.shape[:2], 255, np.uint8)]))
    floats = network(standardised(torch.from_numpy(LOT[None])))[0].numpy()
    assert np.corrcoef(exported.ravel(), floats.ravel())[0, 1] > 0.99


def test_only_existence_is_learnt_where_no_car_is_and_nothing_where_ignored():
    target = torch.full((1, 1, 4, 1, len(FIELDS)), torch.nan)
    target[..., EXISTENCE] = 0
    target[0, 0, :2] = 0.5
    target[0, 0, 1, 0, FRONT] = torch.nan
    output = torch.full_like(target, 0.2, requires_grad=True)
    masked_loss(output, target, torch.tensor([1.0, 1, 1, 0]).reshape(1, 1, 4, 1), 1).backward()
    car, no_front, empty, ignored = output.grad[0, 0, :, 0] != 0
    assert car[OFFSET].all() and car[FRONT].all()
    assert no_front[OFFSET].all() and not no_front[FRONT].any()
    assert empty.tolist() == [True] + [False] * (len(FIELDS) - 1)
    assert not ignored.any()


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
    found = mistakes(Voter(), np.zeros((70, 150, 3), np.uint8), np.array([[21.0, 19], [30, 60]]), ignored)
    assert found.tolist() == [[52, 20], [30, 60]]


def test_rounded_kernels_lie_on_the_grid_and_err_less_than_the_nearest_ones():
    torch.manual_seed(0)
    layer, pixels = torch.nn.Conv2d(3, 8, 5).requires_grad_(False), standardised(torch.from_numpy(LOT[None]))
    exact, step = layer(pixels), layer.weight.abs().amax((1, 2, 3), keepdim=True) / 64
    nearest = torch.nn.functional.conv2d(pixels, (layer.weight / step).round() * step, layer.bias)
    round_kernels(layer, [pixels])
    levels = layer.weight / step
    torch.testing.assert_close(levels, levels.round(), atol=1e-3, rtol=0)
    assert levels.abs().amax((1, 2, 3)).round().tolist() == [64] * 8
    assert (layer(pixels) - exact).std() < 0.5 * (nearest - exact).std()


def test_any_allowed_class_is_right():
    def loss(found, allowed):
        logits = 20 * torch.eye(5)[found].reshape(1, 5, 1, 1).expand(1, 5, 8, 8)
        return SurfaceTask.loss(logits, torch.full((1, 8, 8), allowed, dtype=torch.uint8)).item()

    either = 1 << STREET | 1 << SIDEWALK
    assert [loss(STREET, either), loss(SIDEWALK, either), loss(BUILDING, ANY)] == pytest.approx(
        [0] * 3, abs=1e-3
    )
    assert loss(BUILDING, either) > 10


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

"""Teaching ALIEN: crops with their anchors' targets, and the masked loss."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional

from aerialscan.cars.anchors import AXIS, EXISTENCE, FRONT, HUE, OFFSET, TONE, Anchors
from aerialscan.cars.color import to_hsv
from aerialscan.errors import DataError
from aerialscan.training.augment import Light, View, cast_shadow, degrade, with_crown
from aerialscan.training.cars.boats import with_boats
from aerialscan.training.cars.images import CarImage, car_images
from aerialscan.training.cars.mistakes import mistakes
from aerialscan.training.data_sets import DataSet, chances
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe
from aerialscan.training.teacher import Teacher

_ON_A_FRONT, _NEAR_A_CAR, _ON_A_MISTAKE = 0.14, 0.42, 0.28
_TREES = 0.2
_BOATS = 0.2
"""Of the crops without a car."""
_ALMOST_PX = 2.5
"""An empty anchor whose cell a car misses by no more than this may report it too."""
_ALMOST_WEIGHT = 0.4


class _Place(NamedTuple):
    image: CarImage
    xy: np.ndarray


class CarLesson:
    def __init__(
        self, data: Sequence[DataSet], recipe: Recipe, network: Network, teacher: Teacher | None = None
    ) -> None:
        self.loss = partial(masked_loss, color_weight=recipe.color_weight)
        self._crop_px, self._pixel_m = recipe.crop_px, recipe.pixel_m
        self._anchors = Anchors(network.cell_px, network.anchors)
        self._cells = recipe.crop_px // network.cell_px
        self._positions = self._anchors.position(
            *np.indices((self._cells, self._cells, len(network.anchors)))
        )
        self.images = [car_images(data_set, recipe.pixel_m, teacher) for data_set in data]
        """For each data set."""
        self._sets = [_Places(images) for images in self.images]
        self._chances = chances(data)
        self._fronts = [place for places in self._sets for place in places.fronts]
        for data_set, images in zip(data, self.images, strict=True):
            if not images or not any(places.cars for places in self._sets):
                raise DataError(
                    f"no labelled car lies on an image in {data_set.folder.path}: check the labels' CRS"
                )

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A crop, its anchors' targets in the layout of the output, and the weight of each anchor."""
        (image, ignored), centre = self._place(rng)
        view = View.random(rng, centre, self._crop_px, zoom=0.2)
        light = Light.random(rng, hue_turn_chance=0.25)
        rgb = cv2.cvtColor(view.picture(image.rgba), cv2.COLOR_RGBA2RGB)
        xy = view.points(image.xy)
        shown = np.flatnonzero(((xy >= 0) & (xy < self._crop_px)).all(1))
        xy, color = xy[shown], light.colors(image.color[shown])
        if not len(xy) and rng.random() < _BOATS:
            rgb = with_boats(rng, rgb, self._pixel_m)
        if rng.random() < _TREES:
            for car in rng.permutation(len(xy))[:2]:
                rgb, color[car] = with_crown(rng, rgb, xy[car]), np.nan
            rgb = with_crown(rng, rgb, rng.uniform(0, self._crop_px, 2))
        if rng.random() < 0.2:
            rgb, shadow = cast_shadow(rng, rgb)
            color[shadow[xy[:, 1].astype(int), xy[:, 0].astype(int)] > 0] = np.nan
        rgb = degrade(rng, light.picture(rgb))

        hue, saturation, value = to_hsv(color)
        hue, axis, front = (
            np.radians(hue),
            view.angles(image.axis_deg[shown]),
            view.angles(image.heading_deg[shown]),
        )
        cars = np.column_stack(
            [1 + np.arange(len(xy)), xy, np.sin(hue), np.cos(hue), saturation, value]
            + [np.sin(2 * axis), np.cos(2 * axis), np.sin(front), np.cos(front)]
        )
        return (rgb, *self._targets(cars, view.labels(ignored, 4, 0)))

    def _targets(self, cars: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unknown targets are NaN. In place of existence stands the car's number, from 1, or else 0.

        `ignored` has a value for every fourth pixel.
        """
        at = (self._positions // 4).astype(int)
        weight = 1 - ignored[at[..., 1], at[..., 0]].astype(np.float32)
        target = np.full((*weight.shape, cars.shape[1]), np.nan, np.float32)
        target[..., EXISTENCE], xy = 0, cars[:, OFFSET]
        if len(self._anchors.points) == 1:
            for nudge in np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * _ALMOST_PX:
                col, row = ((xy + nudge) // self._anchors.cell_px).astype(int).clip(0, self._cells - 1).T
                target[row, col, 0], weight[row, col, 0] = cars, _ALMOST_WEIGHT
        assigned = self._anchors.assign(xy, self._cells, self._cells)
        target[assigned >= 0], weight[assigned >= 0] = cars[assigned[assigned >= 0]], 1
        target[..., OFFSET] -= self._positions
        return target, weight

    def review(self, network: Network) -> None:
        for places in self._sets:
            places.mistakes = [
                _Place(image, xy) for image in places.images for xy in mistakes(network, image)
            ]

    def _place(self, rng: np.random.Generator) -> _Place:
        data_set, kind = self._sets[rng.choice(len(self._sets), p=self._chances)], rng.random()
        places = []
        if kind < _ON_A_FRONT + _NEAR_A_CAR:
            places = self._fronts if kind < _ON_A_FRONT and self._fronts else data_set.cars
        elif kind > 1 - _ON_A_MISTAKE:
            places = data_set.mistakes
        if places:
            image, xy = places[rng.integers(len(places))]
            return _Place(image, xy + rng.uniform(-0.4, 0.4, 2) * self._crop_px)
        image = data_set.images[np.searchsorted(data_set.area_until, rng.random())]
        size = np.array(image.ignored.shape[::-1])
        inset = np.minimum(self._crop_px / 3, size / 2)
        return _Place(image, rng.uniform(inset, size - inset))


def masked_loss(
    output: torch.Tensor, target: torch.Tensor, weight: torch.Tensor, color_weight: float
) -> torch.Tensor:
    """Cross-entropy on existence everywhere; the other terms only where a car is, and is known."""
    total = _existence_loss(output[..., EXISTENCE], target[..., EXISTENCE].long(), weight)
    has_car = ~target[..., OFFSET.start].isnan()
    output, target, weight = output[has_car], target[has_car], weight[has_car]
    known, target = ~target.isnan(), target.nan_to_num()
    error = (output - target) * known

    def robust(part: slice, knee: float) -> torch.Tensor:
        # Squared for small errors and linear for large ones, which wrong labels cause.
        return (error[:, part].square().sum(1) + knee**2).sqrt() - knee

    colorful = (target[:, TONE].prod(1) / 0.25).clamp(max=1) ** 2
    front = functional.softplus(-(output[:, FRONT] * target[:, FRONT]).sum(1)) * known[:, FRONT.start]
    color = colorful * robust(HUE, 0.2) + 2 * robust(TONE, 0.05)
    per_car = 0.3 * robust(OFFSET, 1) + color_weight * color + 1.2 * robust(AXIS, 0.1) + 1.5 * front
    return (total + (per_car * weight).sum()) / (4 * len(has_car))


def _existence_loss(logits: torch.Tensor, car: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """A noisy OR, as the decoder merges votes: a car is found if any of its anchors reports it.

    So the network need not learn on which side of a cell's border a car stands.
    """
    minus_log_absent, car = functional.softplus(logits).flatten(1), car.flatten(1)
    by_car = minus_log_absent.new_zeros(len(car), int(car.max()) + 1)
    is_there = by_car.scatter(1, car, 1)[:, 1:] > 0
    minus_log_missed = by_car.scatter_add(1, car, minus_log_absent)[:, 1:][is_there]
    false_alarms = (minus_log_absent * weight.flatten(1))[car == 0].sum()
    return false_alarms - (1e-6 - torch.expm1(-minus_log_missed)).log().sum()


class _Places:
    """Where to draw crops from one data set."""

    def __init__(self, images: list[CarImage]) -> None:
        self.images = images
        self.cars = [_Place(image, xy) for image in images for xy in image.labels.xy]
        self.fronts = [
            _Place(image, xy)
            for image in images
            for xy in image.labels.xy[~np.isnan(image.labels.heading_deg)]
        ]
        self.mistakes = [_Place(image, xy) for image in images for xy in image.labels.lures_xy]
        areas = np.cumsum([image.ignored.size for image in images])
        self.area_until = areas / areas.max(initial=1)

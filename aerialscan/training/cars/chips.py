"""Teaching the second look: chips around what the first network proposes, and what each really shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from torch.nn import functional

from aerialscan.cars.second_look import CENTRE, FRONT_IS_UP, FURTHEST_M, IS_CAR, VERDICT_FIELDS
from aerialscan.training.augment import Light, View, cast_shadow, degrade, with_crown, with_scene_edge
from aerialscan.training.cars.images import CarImage
from aerialscan.training.cars.lesson import CarLesson
from aerialscan.training.cars.mistakes import LIKELY_UNLABELLED_FROM, proposals
from aerialscan.training.cars.networks import Cascade
from aerialscan.training.data_sets import DataSet, chances
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe
from aerialscan.training.teacher import Teacher

_KINDS = {"front": 0.24, "car": 0.1, "doubtful car": 0.21, "no car": 0.45}
"""How often a chip shows each. A `front` is a car whose front is labelled."""
_DOUBTFUL_BELOW = 0.85
_SURE_FRONT_LOGIT = 2.0
"""Few cars have a labelled front, so the first network gives those that it is this sure of."""
_UNDER_TREES, _IN_SHADOW, _AT_AN_EDGE = 0.14, 0.2, 0.05
"""Most missed cars are one of these."""
_JITTER_PX, _JITTER_DEG = 1.2, 6
_SMOOTHING = 0.02
"""Some labels are wrong, so no target is quite certain."""


@dataclass(frozen=True)
class _Spot:
    image: CarImage
    xy: np.ndarray
    axis_deg: float
    car: int | None
    """The labelled car that it stands for."""
    heading_deg: float = np.nan


class _Pool(NamedTuple):
    spots: list[_Spot]
    weight_until: np.ndarray


class ChipLesson:
    def __init__(
        self, data: Sequence[DataSet], recipe: Recipe, network: Cascade, teacher: Teacher | None = None
    ) -> None:
        self.crops = CarLesson(data, recipe, network.first, teacher)
        """What the first network is used to."""
        self._chip_px = network.chip_px
        found: dict[str, list[tuple[_Spot, float]]] = {kind: [] for kind in _KINDS}
        for images, chance in zip(self.crops.images, chances(data), strict=True):
            spots = [spot for image in images for spot in _spots(image, network.first.eval(), recipe.pixel_m)]
            for kind, weighted in found.items():
                # A set's part grows with the root of its size, so that a few spots are not learnt by heart.
                here = [(spot, weight) for spot_kind, spot, weight in spots if spot_kind == kind]
                total = sum(weight for _, weight in here)
                weighted += [(spot, chance * weight / total**0.5) for spot, weight in here if chance]
        self._pools = {
            kind: _Pool([spot for spot, _ in weighted], np.cumsum([weight for _, weight in weighted]))
            for kind, weighted in found.items()
            if weighted
        }
        shares = np.array([_KINDS[kind] for kind in self._pools])
        self._chances = shares / shares.sum()

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A chip, and its verdict with NaN for what is unknown."""
        pool = list(self._pools.values())[rng.choice(len(self._pools), p=self._chances)]
        spot = pool.spots[np.searchsorted(pool.weight_until, rng.uniform(0, pool.weight_until[-1]))]
        labels, (height, width) = spot.image.labels, self._chip_px
        up_deg = spot.axis_deg + 180 * rng.integers(2) + rng.normal(0, _JITTER_DEG)
        view = View.upright(rng, spot.xy + rng.normal(0, _JITTER_PX, 2), up_deg, height, zoom=0.18)
        rgb = cv2.cvtColor(view.picture(labels.rgba), cv2.COLOR_RGBA2RGB)
        if rng.random() < _UNDER_TREES:
            rgb = with_crown(rng, rgb, np.full(2, height / 2))
        if rng.random() < _IN_SHADOW:
            rgb, _ = cast_shadow(rng, rgb)
        rgb = degrade(rng, Light.random(rng, hue_turn_chance=0.1).picture(rgb))
        if rng.random() < _AT_AN_EDGE:
            rgb = with_scene_edge(rng, rgb)

        verdict = np.full(VERDICT_FIELDS, np.nan, np.float32)
        verdict[IS_CAR] = spot.car is not None
        if spot.car is not None:
            verdict[CENTRE] = view.points(labels.xy[spot.car]) - height / 2
            verdict[FRONT_IS_UP] = (1 + np.sign(np.cos(view.angles(np.array([spot.heading_deg]))[0]))) / 2
        return rgb[:, (height - width) // 2 : (height + width) // 2], verdict

    def review(self, network: Network) -> None:
        """The chips are the first network's hard examples already."""

    @staticmethod
    def loss(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Cross-entropy on the two logits and a Huber loss on the centre, each where it is known."""
        known, target = ~target.isnan(), target.nan_to_num()
        smoothed = target * (1 - 2 * _SMOOTHING) + _SMOOTHING
        entropy = functional.binary_cross_entropy_with_logits(output, smoothed, reduction="none") * known
        distance = functional.smooth_l1_loss(output, target, reduction="none", beta=2) * known
        return (entropy[:, IS_CAR] + entropy[:, FRONT_IS_UP] + 0.08 * distance[:, CENTRE].sum(1)).mean()


def _spots(image: CarImage, first: Network, pixel_m: float) -> list[tuple[str, _Spot, float]]:
    """The kind, place and weight of each proposal, and of the cars and lures that have none."""
    labels, reach_px = image.labels, FURTHEST_M / pixel_m
    found = proposals(first, labels.rgba, both_ways_up=True)
    to_car, nearest_car = KDTree(labels.xy).query(found.xy)
    at_lure = KDTree(labels.lures_xy).query(found.xy)[0] < reach_px
    unknown = image.is_ignored(found.xy) | (found.probability >= LIKELY_UNLABELLED_FROM)
    spots = []
    guessed_deg = np.where(np.abs(found.front_logit) < _SURE_FRONT_LOGIT, np.nan, found.heading_deg)
    for index, (xy, axis_deg, probability) in enumerate(
        zip(found.xy, np.degrees(found.axis_rad), found.probability, strict=True)
    ):
        if to_car[index] < reach_px:
            heading_deg = labels.heading_deg[nearest_car[index]]
            has_front = not np.isnan(heading_deg)
            spot = _Spot(
                image, xy, axis_deg, nearest_car[index], heading_deg if has_front else guessed_deg[index]
            )
            spots.append(("car" if probability >= _DOUBTFUL_BELOW else "doubtful car", spot, 1.0))
            if has_front:
                spots.append(("front", spot, 1.0))
        elif at_lure[index] or not unknown[index]:
            spots.append(("no car", _Spot(image, xy, axis_deg, None), probability**0.5))

    proposed = KDTree(found.xy)
    for car in np.flatnonzero(
        (proposed.query(labels.xy)[0] >= reach_px) & ~np.isnan(labels.axis_deg)
    ).tolist():
        spot = _Spot(image, labels.xy[car], labels.axis_deg[car], car, labels.heading_deg[car])
        spots.append(("doubtful car", spot, 1.0))
    for index, xy in enumerate(labels.lures_xy[proposed.query(labels.lures_xy)[0] >= reach_px]):
        any_axis_deg = index * 137.5
        spots.append(("no car", _Spot(image, xy, any_axis_deg, None), 0.2))
    return spots

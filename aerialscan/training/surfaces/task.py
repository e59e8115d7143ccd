"""Teaching segmentation: crops with the classes that each pixel may have, and the loss on such sets."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch.nn import functional

from aerialscan.errors import DataError
from aerialscan.inference.model import SHIPPED
from aerialscan.labels.folders import Folder, read_whole
from aerialscan.labels.surfaces import ANY, SOLE_CLASS, labelled_surfaces
from aerialscan.results.classes import BACKGROUND, BUILDING, CLASSES, PARKING, SIDEWALK, STREET
from aerialscan.training.augment import Light, View, cast_shadow, degrade
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe

_LABEL_STEP_PX = 2
_PLACE_STEP_PX = 8
_CENTRES = {SIDEWALK: 0.21, STREET: 0.13, PARKING: 0.15, BUILDING: 0.17, BACKGROUND: 0.18, None: 0.16}
"""How often a crop lies on each class. None is any pixel with a label, however partial."""


class SurfaceTask:
    classes = CLASSES

    def __init__(self, folders: Sequence[Folder], recipe: Recipe, network: Network) -> None:
        self._crop_px = recipe.crop_px
        self._images: list[tuple[np.ndarray, np.ndarray]] = []
        self._places = [self._load(folder, recipe.pixel_m) for folder in folders]
        self._chances = recipe.chances([folder.name for folder in folders])

    def _load(self, folder: Folder, pixel_m: float) -> list[np.ndarray]:
        """For each kind of centre, rows of (image, x, y)."""
        found: list[list[np.ndarray]] = [[] for _ in _CENTRES]
        for labels in labelled_surfaces(folder, SHIPPED / "labels" / "surfaces"):
            grid, rgba = read_whole(labels.scene, pixel_m)
            allowed = np.where(rgba[..., 3] > 127, labels.allowed(grid), ANY).astype(np.uint8)
            sparse = allowed[::_PLACE_STEP_PX, ::_PLACE_STEP_PX]
            for places, centre in zip(found, _CENTRES, strict=True):
                row, col = np.nonzero(sparse != ANY if centre is None else SOLE_CLASS[sparse] == centre)
                image = np.full(len(row), len(self._images))
                places.append(np.column_stack([image, col * _PLACE_STEP_PX, row * _PLACE_STEP_PX]))
            self._images.append((rgba, allowed))
        kinds = [np.vstack(places) for places in found]
        if not len(kinds[-1]):
            raise DataError(f"no label lies on an image in {folder.path}: check the labels' CRS")
        return [places if len(places) else kinds[-1] for places in kinds]

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        kinds = self._places[rng.choice(len(self._places), p=self._chances)]
        places = kinds[rng.choice(len(kinds), p=list(_CENTRES.values()))]
        image, *xy = places[rng.integers(len(places))]
        rgba, allowed = self._images[image]
        view = View.random(rng, xy + rng.uniform(-0.25, 0.25, 2) * self._crop_px, self._crop_px, zoom=0.25)
        rgb = cv2.cvtColor(view.picture(rgba), cv2.COLOR_RGBA2RGB)
        if rng.random() < 0.2:
            rgb, _ = cast_shadow(rng, rgb)
        rgb = degrade(rng, Light.random(rng, hue_turn_chance=0).picture(rgb))
        return rgb, view.labels(allowed, _LABEL_STEP_PX, ANY)

    def review(self, network: Network) -> None:
        """Crops are drawn by class alone."""

    @staticmethod
    def loss(logits: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
        """Minus the log of the probability of a pixel's allowed classes, and a Dice term for thin ones."""
        logits = functional.interpolate(logits, allowed.shape[1:], mode="bilinear").contiguous()
        member = (
            (allowed[:, None] >> torch.arange(len(CLASSES), dtype=torch.uint8)[:, None, None]) & 1
        ).float()
        probability = logits.softmax(1)
        right = probability * member
        labelled = (allowed != ANY).sum().clamp(min=1)
        entropy = -(right.sum(1) + 1e-6).log().sum() / labelled
        # A class counts where it is the only one allowed, or is ruled out.
        sole = member.sum(1, keepdim=True) == 1
        hit, truth = (right * sole).sum((0, 2, 3)), (member * sole).sum((0, 2, 3))
        wrong = (probability - right).sum((0, 2, 3))
        dice = 1 - (2 * hit + 50) / (hit + wrong + truth + 50)
        return entropy + dice[1:].mean()

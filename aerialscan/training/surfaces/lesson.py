"""Teaching segmentation: where crops lie, and what they should give."""

from collections.abc import Sequence

import cv2
import numpy as np

from aerialscan.errors import DataError
from aerialscan.labels.class_sets import NO_CLASS, ClassSets
from aerialscan.labels.masks import CROSSING, NO_CROSSING, UNKNOWN
from aerialscan.results.classes import BACKGROUND, STANDARD, Classes, Role
from aerialscan.training.augment import Light, View, cast_shadow, degrade, with_cloud
from aerialscan.training.data_sets import DataSet, chances
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe
from aerialscan.training.surfaces.images import SurfaceImage, surface_images
from aerialscan.training.surfaces.loss import SurfaceLoss
from aerialscan.training.teacher import Teacher

_LABEL_STEP_PX = 2
_PLACE_STEP_PX = 4
_ON_A_CLASS, _ON_A_SIDEWALK, _ON_AN_OWN_CLASS, _ON_A_CROSSING, _ANYWHERE = 0.14, 0.2, 0.4, 0.07, 0.1
"""How often a crop lies on each, against the others that a data set has."""
_CLOUDS = 0.08


class SurfaceLesson:
    def __init__(
        self, data: Sequence[DataSet], recipe: Recipe, classes: Classes, teacher: Teacher | None
    ) -> None:
        self._crop_px, self._sets, self._teacher = recipe.crop_px, ClassSets(classes), teacher
        self.loss = SurfaceLoss(self._sets, len(teacher.model.metadata.classes) if teacher else 0)
        self._images: list[SurfaceImage] = []
        self._places = [self._load(data_set, recipe.pixel_m) for data_set in data]
        self._chances = chances(data)

    def labelled_classes(self) -> set[str]:
        values = {value for image in self._images for value in np.unique(self._sets.stated(image.allowed))}
        return {self._sets.classes.names[value] for value in values - {NO_CLASS}}

    def _load(self, data: DataSet, pixel_m: float) -> list[tuple[float, np.ndarray]]:
        """For each kind of centre that the set has, its share and rows of (image, x, y)."""
        shares = [*map(self._share, range(len(self._sets.classes))), _ON_A_CROSSING, _ANYWHERE]
        found: list[list[np.ndarray]] = [[np.empty((0, 3), int)] for _ in shares]
        for image in surface_images(data, self._sets, pixel_m, self._teacher):
            for places, mask in zip(found, self._kinds_of_centre(image), strict=True):
                row, col = np.nonzero(mask)
                number = np.full(len(row), len(self._images))
                places.append(np.column_stack([number, col * _PLACE_STEP_PX, row * _PLACE_STEP_PX]))
            self._images.append(image)
        kinds = [(share, np.vstack(places)) for share, places in zip(shares, found, strict=True)]
        if not (kinds := [(share, places) for share, places in kinds if len(places)]):
            raise DataError(f"no label lies on an image in {data.folder.path}: check the labels' CRS")
        return kinds

    def _share(self, value: int) -> float:
        member = self._sets.classes.members[value]
        if member.name not in STANDARD.names:
            return _ON_AN_OWN_CLASS
        return _ON_A_SIDEWALK if Role.SIDEWALK in member.roles else _ON_A_CLASS

    def _kinds_of_centre(self, image: SurfaceImage) -> list[np.ndarray]:
        """Coarse masks: one for each class, then crossings, then all that teaches anything."""
        sparse = (slice(None, None, _PLACE_STEP_PX),) * 2
        sets, allowed = self._sets, image.allowed[sparse]
        stated, useful = sets.stated(allowed).copy(), allowed != sets.unknown
        for paving in sets.classes.values_with(Role.PAVING):
            stated[allowed == sets.paved] = paving
        if self._teacher and self._teacher.on_unlabelled_ground and image.soft_labels is not None:
            useful = image.rgba[sparse][..., 3] > 127
            guess = image.soft_labels[..., : self.loss.teacher_classes].argmax(-1)
            rows, cols = (
                np.arange(n) * _PLACE_STEP_PX // self._teacher.model.metadata.cell_px for n in useful.shape
            )
            stated = np.where(useful & (stated == NO_CLASS), guess[np.ix_(rows, cols)], stated)
        return [
            *(stated == value for value in range(len(sets.classes))),
            image.crossings[sparse] == CROSSING,
            useful,
        ]

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A crop, then the targets of `SurfaceLoss`."""
        image, xy = self._place(rng)
        view = View.random(rng, xy + rng.uniform(-0.3, 0.3, 2) * self._crop_px, self._crop_px, zoom=0.22)
        rgba = view.picture(image.rgba)
        allowed = view.labels(image.allowed, _LABEL_STEP_PX, self._sets.unknown)
        crossings = view.labels(image.crossings, _LABEL_STEP_PX, UNKNOWN)
        rgb = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
        if rng.random() < 0.2:
            rgb, _ = cast_shadow(rng, rgb)
        if rng.random() < _CLOUDS:
            rgb, opacity = with_cloud(rng, rgb)
            hidden = opacity[::_LABEL_STEP_PX, ::_LABEL_STEP_PX] > 0.9
            allowed[hidden], crossings[hidden] = 1 << BACKGROUND, NO_CROSSING
        # Beyond the imagery a scan shows the network pure black.
        rgb = degrade(rng, Light.random(rng, hue_turn_chance=0).picture(rgb)) * (rgba[..., 3:] > 127)
        targets = [allowed, self._sets.stated(allowed), crossings]
        if self._teacher and image.soft_labels is not None:
            soft_labels = view.planes(image.soft_labels, self._teacher.model.metadata.cell_px, _LABEL_STEP_PX)
            has_say = rgba[::_LABEL_STEP_PX, ::_LABEL_STEP_PX, 3] > 127
            if not self._teacher.on_unlabelled_ground:
                has_say &= allowed != self._sets.unknown
            targets.append(soft_labels * has_say / np.float32(255))
        return rgb, *targets

    def _place(self, rng: np.random.Generator) -> tuple[SurfaceImage, np.ndarray]:
        kinds = self._places[rng.choice(len(self._places), p=self._chances)]
        shares = np.array([share for share, _ in kinds])
        _, places = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
        number, *xy = places[rng.integers(len(places))]
        return self._images[number], np.array(xy)

    def review(self, network: Network) -> None:
        """Crops are drawn by class alone."""

"""Roofs pasted into an image and painted out of it, at places that its label mask decides."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from rasterio import features
from scipy import ndimage

from aerialscan.results.classes import BACKGROUND, STANDARD, Role
from benchmarks.copies import Photo

(_BUILDING,), (_PARKING,) = STANDARD.values_with(Role.BUILDING), STANDARD.values_with(Role.PARKING)
_PAVED, _UNLABELLED = 253, 255
_PIXEL_M = 0.16
_SMALLEST_M2, _LARGEST_M2 = 50, 250
_APART_PX = 25
_EAVES_PX = 6
"""Painting out reaches this far past a label's outline, over walls and eaves."""
_SHADOW_PX, _FEATHER_PX = 20, 3
_SHADE = (0.42, 0.46, 0.56)
_GROUND_PX = 80
_EACH_KIND = 6
_TRIES = 400


class Edit(NamedTuple):
    kind: str
    change: str
    shape: shapely.Geometry


class Roof(NamedTuple):
    rgb: np.ndarray
    inside: np.ndarray


def read_labels(image: Path) -> np.ndarray:
    with rasterio.open(image.with_suffix(".model.tif")) as file:
        return file.read(1)


def whole_roofs(labels: np.ndarray) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """The window and mask of each house that is labelled all round."""
    numbered = ndimage.label(labels == _BUILDING)[0]
    cut = ndimage.maximum_filter(labels == _UNLABELLED, 3, mode="constant", cval=True)
    for number, window in enumerate(ndimage.find_objects(numbered), 1):
        inside = numbered[window] == number
        if _SMALLEST_M2 <= inside.sum() * _PIXEL_M**2 <= _LARGEST_M2 and not cut[window][inside].any():
            yield window, inside


def roofs_of(images: Sequence[Path]) -> list[Roof]:
    roofs = []
    for image in images:
        rgb = Photo.read(image).rgb
        roofs += [Roof(rgb[window].copy(), inside) for window, inside in whole_roofs(read_labels(image))]
    return roofs


def ground_of(image: Path) -> np.ndarray:
    """The smoothest sunlit square that is labelled as open ground, mirrored to the image's size."""
    rgb = Photo.read(image).rgb
    grey = rgb.mean(2)
    mean = ndimage.uniform_filter(grey, _GROUND_PX)
    variance = ndimage.uniform_filter(grey**2, _GROUND_PX) - mean**2
    is_open = np.isin(read_labels(image), (BACKGROUND, _PAVED))
    usable = ndimage.minimum_filter(is_open, _GROUND_PX, mode="constant") & (mean > 0.8 * np.median(grey))
    middle = np.unravel_index(np.where(usable, variance, np.inf).argmin(), grey.shape)
    square = rgb[*(slice(at - _GROUND_PX // 2, at + _GROUND_PX // 2) for at in middle)]
    return np.pad(square, [(0, size - _GROUND_PX) for size in grey.shape] + [(0, 0)], "symmetric")


class Editor:
    """Makes up to six edits of each kind, which keep 4 m from each other.

    With `shadows`, a pasted roof casts one, and a roof is painted out with its own, in soft edges. Without,
    the edits are bare cut-outs: a dark roof then looks like a shadow, and a patch of paving like a flat roof.
    """

    def __init__(
        self,
        photo: Photo,
        labels: np.ndarray,
        donors: Sequence[Roof],
        grounds: Sequence[np.ndarray],
        seed: int,
        shadows: bool,
    ) -> None:
        self.photo = photo._replace(rgb=photo.rgb.copy())
        self.edits: list[Edit] = []
        self._labels, self._donors, self._random = labels, donors, np.random.default_rng(seed)
        self._roofs = labels == _BUILDING
        self._taken = ndimage.maximum_filter(
            np.zeros_like(self._roofs), 2 * _APART_PX, mode="constant", cval=True
        )
        self._grounds = grounds
        self._shadow_step = self._away_from_sun() if shadows else None

    def edit(self) -> None:
        houses = list(whole_roofs(self._labels))
        self._repeat(lambda: self._paint_out_house(houses), min(_EACH_KIND, len(houses) // 2))
        self._repeat(self._paint_out_wing, _EACH_KIND)
        to_roof_px = ndimage.distance_transform_edt(~self._roofs)
        is_open = np.isin(self._labels, (BACKGROUND, _PARKING, _PAVED))
        self._repeat(lambda: self._paste("extension", is_open, to_roof_px), _EACH_KIND)
        self._repeat(lambda: self._paste("house", is_open, to_roof_px), _EACH_KIND)

    def _repeat(self, attempt, times: int) -> None:
        wanted = len(self.edits) + times
        for _ in range(_TRIES * times):
            if len(self.edits) < wanted:
                attempt()

    def _paint_out_house(self, houses: list) -> None:
        window, inside = houses[self._random.integers(len(houses))]
        if not self._taken[window][inside].any():
            self._paint_out("house", self._on_image(window, inside))

    def _paint_out_wing(self) -> None:
        """The part of a larger roof that lies in a square of 8 to 14 m across its edge."""
        side_px = round(self._random.uniform(8, 14) / _PIXEL_M)
        window = self._somewhere((side_px, side_px))
        inside = self._roofs[window]
        around = tuple(slice(max(part.start - side_px // 2, 0), part.stop + side_px // 2) for part in window)
        if (
            inside.sum() * _PIXEL_M**2 >= _SMALLEST_M2
            and 0.5 < inside.mean() < 0.9
            and self._roofs[around].sum() > 2 * inside.sum()
            and not self._taken[window].any()
            and not (self._labels[window] == _UNLABELLED).any()
            and ndimage.label(inside)[1] == 1
        ):
            self._paint_out("wing", self._on_image(window, inside))

    def _paint_out(self, kind: str, roof: np.ndarray) -> None:
        painted = roof | (ndimage.maximum_filter(roof, 2 * _EAVES_PX + 1) & ~self._roofs)
        opacity = painted.astype(np.float32)
        if self._shadow_step is not None:
            opacity = ndimage.uniform_filter(
                np.float32(painted | self._shadow_of(painted)), 2 * _FEATHER_PX + 1
            )
            opacity[self._roofs] = roof[self._roofs]
        ground, at = self._grounds[len(self.edits) % len(self._grounds)], opacity > 0.001
        self.photo.rgb[at] = (
            opacity[at, None] * ground[at] + (1 - opacity[at, None]) * self.photo.rgb[at]
        ).round()
        self._record(Edit(kind, "demolished", self._outline(roof)), roof)

    def _paste(self, kind: str, is_open: np.ndarray, to_roof_px: np.ndarray) -> None:
        """An extension touches a roof, and a house stands 2 m or more from any."""
        donor = self._donors[self._random.integers(len(self._donors))]
        window = self._somewhere(donor.inside.shape)
        new = donor.inside & ~self._roofs[window]
        gap_m = to_roof_px[window][donor.inside].min() * _PIXEL_M
        is_placed = gap_m >= 2 if kind == "house" else 0.85 < new.sum() / donor.inside.sum() < 0.97
        if (
            is_placed
            and new.sum() * _PIXEL_M**2 >= _SMALLEST_M2
            and is_open[window][new].all()
            and not self._taken[window][new].any()
        ):
            roof = self._on_image(window, new)
            if self._shadow_step is not None:
                shadow = self._shadow_of(roof)
                self.photo.rgb[shadow] = self.photo.rgb[shadow] * _SHADE
            self.photo.rgb[window][new] = donor.rgb[new]
            self._record(Edit(kind, "built", self._outline(roof)), roof)

    def _away_from_sun(self) -> np.ndarray:
        """Rows and columns of a unit step towards the side on which the ground beside roofs is darkest."""
        steps = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(16) * np.pi / 8])
        beside = (np.roll(self._roofs, np.int32(step * _SHADOW_PX), (0, 1)) & ~self._roofs for step in steps)
        return steps[np.argmin([self.photo.rgb[ground].mean() for ground in beside])]

    def _shadow_of(self, roof: np.ndarray) -> np.ndarray:
        swept = [
            np.roll(roof, np.int32(self._shadow_step * px), (0, 1)) for px in range(2, _SHADOW_PX + 1, 2)
        ]
        return np.any(swept, axis=0) & ~self._roofs

    def _somewhere(self, size_px: tuple[int, ...]) -> tuple[slice, ...]:
        corner = self._random.integers(np.subtract(self._roofs.shape, size_px))
        return tuple(slice(start, start + size) for start, size in zip(corner, size_px, strict=True))

    def _on_image(self, window: tuple[slice, ...], inside: np.ndarray) -> np.ndarray:
        mask = np.zeros_like(self._roofs)
        mask[window] = inside
        return mask

    def _outline(self, roof: np.ndarray) -> shapely.Geometry:
        traced = features.shapes(roof.view(np.uint8), roof, transform=self.photo.transform)
        return shapely.union_all([shapely.geometry.shape(shape) for shape, _ in traced])

    def _record(self, edit: Edit, roof: np.ndarray) -> None:
        self.edits.append(edit)
        self._taken |= ndimage.maximum_filter(roof, 2 * _APART_PX + 1)

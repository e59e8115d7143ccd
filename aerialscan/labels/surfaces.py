"""Surface labels, from masks and drawn polygons, as the set of classes that each pixel may have."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio import features

from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.imagery.settings import gdal_settings
from aerialscan.labels.class_sets import NO_CLASS, PAVED, ClassSets, Vocabulary
from aerialscan.labels.files import LAYER_OF_CLASS, Labels, files_by_stem, read_labels
from aerialscan.labels.folders import Folder, Patch, on_grid
from aerialscan.labels.masks import CROSSING, NO_CROSSING, UNKNOWN, ClassMasks, read_crossings
from aerialscan.results.classes import BACKGROUND, STANDARD, Classes, Role
from aerialscan.results.contract import CROSSINGS, SURFACES

RESERVED_NAMES = (PAVED, *LAYER_OF_CLASS)
"""They have a meaning in labels, so no class can have them."""
_MASK_KINDS = ("mask", "model")


@dataclass(frozen=True)
class LabelledSurfaces:
    """The labels of one patch, on its own grid."""

    patch: Patch
    sets: ClassSets
    kinds: dict[str, np.ndarray]
    """Sets of classes by where they come from, in the order `mask`, `model`, `extra`, `drawn`."""
    marked_crossings: np.ndarray
    """CROSSING, NO_CROSSING or UNKNOWN, by the labels of crossings alone."""

    def allowed(self, grid: Grid) -> np.ndarray:
        """All kinds in one, on another grid of the same ground, such as that of `patch.read`."""
        return _resampled(self._merged(), self.patch.grid, grid, self.sets.unknown)

    def crossings(self, grid: Grid) -> np.ndarray:
        """CROSSING, NO_CROSSING or UNKNOWN on such a grid. Ground that cannot be street is no crossing."""
        crossings = np.where(self._merged() & self._streets, self.marked_crossings, np.uint8(NO_CROSSING))
        return _resampled(crossings, self.patch.grid, grid, UNKNOWN)

    def within(self, ground: shapely.Geometry) -> Self:
        """With all else unknown. The ground is in the image's CRS."""
        outside = [self.patch.outside(ground, self.patch.grid)]
        kinds = {
            kind: _painted(plane.copy(), outside, self.sets.unknown) for kind, plane in self.kinds.items()
        }
        return replace(
            self, kinds=kinds, marked_crossings=_painted(self.marked_crossings.copy(), outside, UNKNOWN)
        )

    @property
    def _streets(self) -> int:
        return self.sets.of(self.sets.classes.names_with(Role.STREET))

    def _merged(self) -> np.ndarray:
        """A later kind wins where it names a class. Where it only rules some out, it narrows the others."""
        sets = self.sets
        merged = np.full(self.marked_crossings.shape, sets.unknown, sets.dtype)
        for index, (kind, allowed) in enumerate(self.kinds.items()):
            if index == 0:
                merged = allowed.copy()
                continue
            stated = sets.stated(allowed)
            if kind not in _MASK_KINDS:  # a roof that the masks have need not be drawn again
                roofs = np.isin(sets.stated(merged), sets.classes.values_with(Role.BUILDING))
                allowed = np.where(
                    roofs & (stated == BACKGROUND), merged & (allowed | sets.buildings), allowed
                )
            narrows = (stated == NO_CLASS) & (allowed != sets.paved) & (merged & allowed != 0)
            merged = np.where(narrows, np.where(merged == sets.paved, merged, merged & allowed), allowed)
        if self._streets:
            merged[self.marked_crossings == CROSSING] = self._streets
        return merged


def labelled_surfaces(
    folder: Folder, classes: Classes, extra: Path | None = None
) -> Iterator[LabelledSurfaces]:
    """Each patch of a folder that has labels.

    `extra` is a further label file, or a folder with one for each image that has any, named after the image.
    """
    sets, patches = ClassSets(classes), list(folder.patches(folder.labels))
    images = folder.images()
    masks = {kind: ClassMasks([_mask_path(image, kind) for image in images], sets) for kind in _MASK_KINDS}
    extras = _extra_labels(extra, images)
    _check_drawn(folder.labels, classes, patches)
    for labels in set(extras.values()):
        _check_drawn(labels, classes, [patch for patch in patches if extras.get(patch.image) is labels])

    found = False
    for patch in patches:
        left_out = folder.left_out(patch.grid, folder.labels)
        kinds = {
            kind: _painted(source.read(path, patch), [left_out], sets.unknown)
            for kind, source in masks.items()
            if (path := _mask_path(patch.image, kind)) in source
        }
        crossings = np.full((patch.grid.height, patch.grid.width), UNKNOWN, np.uint8)
        if (path := _mask_path(patch.image, "crossings.mask")).exists():
            crossings = _painted(read_crossings(path, patch), [left_out], UNKNOWN)
        for kind, labels in (("extra", extras.get(patch.image, Labels())), ("drawn", folder.labels)):
            left_out = folder.left_out(patch.grid, labels)
            if SURFACES.name in labels:
                kinds[kind] = _painted(_drawn_surfaces(labels, sets, patch.grid), [left_out], sets.unknown)
            if CROSSINGS.name in labels:
                drawn = _painted(_drawn_crossings(labels, patch.grid), [left_out], UNKNOWN)
                crossings = np.where(drawn == UNKNOWN, crossings, drawn)
        if kinds or (crossings != UNKNOWN).any():
            found = True
            yield LabelledSurfaces(patch, sets, kinds, crossings)
    if not found:
        raise DataError(
            f"{folder.path} has no labels on its images: "
            "add a labels.gpkg with a layer named surfaces, or NAME.mask.tif masks"
        )


def _mask_path(image: Path, kind: str) -> Path:
    return image.with_suffix(f".{kind}.tif")


def _extra_labels(extra: Path | None, images: list[Path]) -> dict[Path, Labels]:
    if extra is None:
        return {}
    if not extra.is_dir():
        return dict.fromkeys(images, read_labels([extra]))
    files = files_by_stem(extra)
    return {image: read_labels(files[stem]) for image in images if (stem := image.stem.lower()) in files}


def _check_drawn(labels: Labels, classes: Classes, patches: list[Patch]) -> None:
    if SURFACES.name in labels:
        known = list(dict.fromkeys([*STANDARD.names, *classes.names, *RESERVED_NAMES]))
        surfaces = labels[SURFACES.name]
        if len(unknown := surfaces["class as written"][~surfaces["class"].isin(known)]):
            raise DataError(
                f"{labels.origins[SURFACES.name]} has the unknown class {unknown.iloc[0]!r}: use one of "
                f"{', '.join(known)}, or teach a model a class of your own with `train --classes`"
            )
    drawn = [name for name in (SURFACES.name, CROSSINGS.name) if name in labels]
    on_an_image = (len(on_grid(labels[name], patch.grid)) for name in drawn for patch in patches)
    if drawn and patches and "checked" not in labels and not any(on_an_image):
        # All ground would count as background.
        raise DataError(f"no label of {labels.origins[drawn[0]]} lies on an image: check the labels' CRS")


def _drawn_surfaces(labels: Labels, sets: ClassSets, grid: Grid) -> np.ndarray:
    vocabulary = Vocabulary(sets, frozenset(labels[SURFACES.name]["class"]))
    allowed = np.full((grid.height, grid.width), vocabulary.unmarked, sets.dtype)
    here = on_grid(labels[SURFACES.name], grid)
    for name in _bottom_to_top(sets.classes):
        shapes = list(here.geometry[here["class"] == name])
        if CROSSINGS.name in labels and name in sets.classes.names_with(Role.STREET):
            shapes += list(on_grid(labels[CROSSINGS.name], grid).geometry)
        _painted(allowed, shapes, vocabulary.meaning(name))
    return allowed


def _bottom_to_top(classes: Classes) -> list[str]:
    lacking = [member for member in STANDARD.outlined if member.name not in classes.names]
    stacked = sorted([*lacking, *classes.outlined], key=lambda member: member.order)
    return [STANDARD.names[BACKGROUND], PAVED, *(member.name for member in stacked)]


def _drawn_crossings(labels: Labels, grid: Grid) -> np.ndarray:
    crossings = np.full((grid.height, grid.width), NO_CROSSING, np.uint8)
    return _painted(crossings, on_grid(labels[CROSSINGS.name], grid).geometry, CROSSING)


def _painted(plane: np.ndarray, shapes: Iterable[shapely.Geometry], value: int) -> np.ndarray:
    """The same array, with `value` inside the shapes."""
    if shapes := [shape for shape in shapes if shape]:
        with gdal_settings():
            features.rasterize(shapes, out=plane, default_value=value)
    return plane


def _resampled(plane: np.ndarray, source: Grid, target: Grid, outside: int) -> np.ndarray:
    """By nearest neighbour, with the affine map that the target's corners give."""
    corners = shapely.points([(0, 0), (target.width, 0), (0, target.height)])
    crs = target.ground.crs
    origin, right, down = shapely.get_coordinates(source.to_pixels(target.to_map(corners, crs), crs))
    (a, d), (b, e) = (right - origin) / target.width, (down - origin) / target.height
    mapping = Affine(a, b, origin[0], d, e, origin[1])
    size = (target.width, target.height)
    return np.array(
        Image.fromarray(plane).transform(size, Image.Transform.AFFINE, mapping[:6], fillcolor=outside)
    )

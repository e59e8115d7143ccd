"""The images that a surface network learns from, with their labels and a teacher's probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.folders import Patch
from aerialscan.labels.masks import UNKNOWN
from aerialscan.labels.surfaces import labelled_surfaces
from aerialscan.results.contract import CROSSINGS, SURFACES
from aerialscan.training.data_sets import DataSet
from aerialscan.training.teacher import Teacher


@dataclass(frozen=True)
class SurfaceImage:
    rgba: np.ndarray
    allowed: np.ndarray
    """The set of classes that each pixel may have."""
    crossings: np.ndarray
    soft_labels: np.ndarray | None
    """As `Teacher.probabilities`."""


def surface_images(
    data: DataSet, sets: ClassSets, pixel_m: float, teacher: Teacher | None
) -> Iterator[SurfaceImage]:
    """The labelled patches and, for a teacher that teaches there too, the images not labelled whole."""
    folder, patches = data.folder, []
    teaches_all = teacher is not None and teacher.on_unlabelled_ground
    if not teaches_all or _has_labels(data):
        for labels in labelled_surfaces(folder, sets.classes, data.extra_labels):
            patches.append(labels.patch)
            grid, rgba = labels.patch.read(pixel_m)
            shown = rgba[..., 3] > 127
            allowed = np.where(shown, labels.allowed(grid), sets.unknown).astype(sets.dtype)
            crossings = np.where(shown, labels.crossings(grid), UNKNOWN).astype(np.uint8)
            yield SurfaceImage(rgba, allowed, crossings, teacher.probabilities(rgba) if teacher else None)
    if teacher and teaches_all:
        whole = {patch.image for patch in patches if patch.box == patch.scene.grid.box}
        yield from (_unlabelled(p, sets, pixel_m, teacher) for p in folder.patches() if p.image not in whole)


def _unlabelled(patch: Patch, sets: ClassSets, pixel_m: float, teacher: Teacher) -> SurfaceImage:
    _, rgba = patch.read(pixel_m)
    size = rgba.shape[:2]
    allowed, crossings = np.full(size, sets.unknown, sets.dtype), np.full(size, UNKNOWN, np.uint8)
    return SurfaceImage(rgba, allowed, crossings, teacher.probabilities(rgba))


def _has_labels(data: DataSet) -> bool:
    folder = data.folder
    masks = [path for kind in ("mask", "model") for path in folder.path.glob(f"*.{kind}.tif")]
    return bool(data.extra_labels or masks) or any(
        str(layer) in folder.labels for layer in (SURFACES, CROSSINGS)
    )

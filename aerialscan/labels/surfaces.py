"""Surface labels as the set of classes that each pixel may have, one bit a class."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from PIL import Image
from rasterio import features

from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.scene import Scene
from aerialscan.labels.files import DRAWN_CLASSES, Labels, read_labels
from aerialscan.labels.folders import Folder, Patch, on_grid
from aerialscan.results.classes import BACKGROUND, BUILDING, CLASSES

ANY = (1 << len(CLASSES)) - 1
_PAVED = ANY & ~(1 << BUILDING)
_MASK_PAVED, _MASK_OTHER, _MASK_UNKNOWN = 253, 254, 255
SOLE_CLASS = np.full(256, _MASK_UNKNOWN, np.uint8)
"""From a set of classes to its only member, or 255."""
SOLE_CLASS[1 << np.arange(len(CLASSES))] = np.arange(len(CLASSES))


@dataclass(frozen=True)
class LabelledSurfaces:
    """One image's labels on its own grid, by kind: `mask`, `model` or `drawn`."""

    scene: Scene
    kinds: dict[str, np.ndarray]

    def allowed(self, grid: Grid) -> np.ndarray:
        """All kinds in one, on a scaled grid of the scene. A later kind wins where it knows anything."""
        merged = np.full((self.scene.grid.height, self.scene.grid.width), ANY, np.uint8)
        for kind, allowed in self.kinds.items():
            known = allowed != ANY
            if kind == "drawn":  # a roof that the masks have need not be drawn again
                known &= (merged != 1 << BUILDING) | (allowed != 1 << BACKGROUND)
            merged[known] = allowed[known]
        t = ~self.scene.grid.transform @ grid.transform
        size = (grid.width, grid.height)
        return np.asarray(
            Image.fromarray(merged).transform(size, Image.Transform.AFFINE, t[:6], fillcolor=ANY)
        )


def labelled_surfaces(folder: Folder, extra: Path | None = None) -> Iterator[LabelledSurfaces]:
    """`extra` holds further labels as `SET/IMAGE.geojson`."""
    found, patches, drawn = False, list(folder.patches()), folder.labels.get("surfaces")
    # All ground would count as background.
    if (
        drawn is not None
        and "checked" not in folder.labels
        and all(on_grid(drawn, patch.scene.grid).empty for patch in patches)
    ):
        raise DataError(f"no label lies on an image in {folder.path}: check the labels' CRS")
    for patch in patches:
        image, grid, labels = patch.image, patch.scene.grid, folder.labels
        paths = {kind: image.with_suffix(f".{kind}.tif") for kind in ("mask", "model")}
        kinds = {kind: _read_mask(path, patch) for kind, path in paths.items() if path.exists()}
        left_out = folder.left_out(grid, labels)
        for allowed in kinds.values():
            _paint(allowed, [left_out], ANY)
        if not labels and extra and (path := extra / folder.name / f"{image.stem}.geojson").exists():
            labels = read_labels([path])
            left_out = folder.left_out(grid, labels)
        if "surfaces" in labels:
            kinds["drawn"] = _draw(labels, grid)
            _paint(kinds["drawn"], [left_out], ANY)
        if kinds:
            found = True
            yield LabelledSurfaces(patch.scene, kinds)
    if not found:
        raise DataError(
            f"{folder.path} has no labels on its images: "
            "add a labels.gpkg with a layer named surfaces, or NAME.mask.tif masks"
        )


def _read_mask(path: Path, patch: Patch) -> np.ndarray:
    allowed = np.full(256, ANY, np.uint8)
    allowed[: len(CLASSES)] = 1 << np.arange(len(CLASSES))
    allowed[_MASK_PAVED] = _PAVED
    try:
        with rasterio.open(path) as dataset:
            if dataset.shape != (patch.whole.height, patch.whole.width) or dataset.dtypes[0] != "uint8":
                raise DataError(
                    f"{path} is not an 8-bit mask of its image's size: export it on the image's grid"
                )
            labelled = [int(text) for text in dataset.tags().get("LABELLED_CLASSES", "").split(",") if text]
            allowed[_MASK_OTHER] = ANY & ~sum(1 << value for value in labelled)
            return allowed[dataset.read(1, window=patch.box.within(patch.whole))]
    except (*GDAL_ERRORS, ValueError) as error:
        raise DataError(f"{path} cannot be read as a mask ({error}): export it again") from None


def _draw(labels: Labels, grid: Grid) -> np.ndarray:
    allowed = np.full((grid.height, grid.width), 1 << BACKGROUND, np.uint8)
    here = on_grid(labels["surfaces"], grid)
    for name in DRAWN_CLASSES:
        _paint(
            allowed,
            here.geometry[here["class"] == name],
            _PAVED if name == "paved" else 1 << CLASSES.index(name),
        )
    if "ignore" in labels:
        _paint(allowed, on_grid(labels["ignore"], grid).geometry, ANY)
    return allowed


def _paint(allowed: np.ndarray, shapes: Iterable[shapely.Geometry], classes: int) -> None:
    if shapes := [shape for shape in shapes if shape]:
        features.rasterize(shapes, out=allowed, default_value=classes)

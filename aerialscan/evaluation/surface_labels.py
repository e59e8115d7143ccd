"""Surface labels as the set of classes that each pixel may have, one bit a class."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import rasterio
from PIL import Image
from rasterio import features

from aerialscan.errors import DataError
from aerialscan.evaluation.folders import Folder, on_grid
from aerialscan.imagery.grid import Grid
from aerialscan.imagery.scene import Scene
from aerialscan.surfaces.classes import BACKGROUND, BUILDING, CLASSES, PARKING, SIDEWALK, STREET
from aerialscan.vectors import layer_names, read_layer

ANY = (1 << len(CLASSES)) - 1
_PAVED = ANY & ~(1 << BUILDING)
_MASK_PAVED, _MASK_OTHER, _MASK_UNKNOWN = 253, 254, 255
_DRAWN = {  # later ones are drawn over earlier ones
    "checked": 1 << BACKGROUND,
    "background": 1 << BACKGROUND,
    "paved": _PAVED,
    "parking": 1 << PARKING,
    "street": 1 << STREET,
    "sidewalk": 1 << SIDEWALK,
    "building": 1 << BUILDING,
    "ignore": ANY,
}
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
    scenes, layers, found = folder.scenes(), folder.label_layers(), False
    for scene in scenes:
        image = Path(scene.source.address)
        paths = {kind: image.with_suffix(f".{kind}.tif") for kind in ("mask", "model")}
        kinds = {kind: _read_mask(path, scene.grid) for kind, path in paths.items() if path.exists()}
        if "surfaces" in layers:
            kinds["drawn"] = _draw(layers, scene.grid, folder.path / "labels.gpkg")
        elif extra and (path := extra / folder.name / f"{image.stem}.geojson").exists():
            kinds["drawn"] = _draw({"surfaces": read_layer(path, layer_names(path)[0])}, scene.grid, path)
        if kinds:
            found = True
            yield LabelledSurfaces(scene, kinds)
    if not found:
        raise DataError(
            f"{folder.path} has no labels: add a labels.gpkg with a layer named surfaces, or NAME.mask.tif masks"
        )


def _read_mask(path: Path, grid: Grid) -> np.ndarray:
    with rasterio.open(path) as dataset:
        if dataset.shape != (grid.height, grid.width) or dataset.dtypes[0] != "uint8":
            raise DataError(f"{path} is not an 8-bit mask of its image's size: export it on the image's grid")
        labelled = [int(text) for text in dataset.tags().get("LABELLED_CLASSES", "").split(",") if text]
        allowed = np.full(256, ANY, np.uint8)
        allowed[: len(CLASSES)] = 1 << np.arange(len(CLASSES))
        allowed[_MASK_PAVED] = _PAVED
        allowed[_MASK_OTHER] = ANY & ~sum(1 << value for value in labelled)
        return allowed[dataset.read(1)]


def _draw(layers: dict[str, geopandas.GeoDataFrame], grid: Grid, path: Path) -> np.ndarray:
    surfaces = layers["surfaces"]
    if "class" not in surfaces:
        raise DataError(
            f"{path} has no field named class in its surfaces: add one, with {', '.join(CLASSES[1:])}"
        )
    surfaces = surfaces.assign(name=surfaces["class"].fillna("").astype(str).str.strip().str.lower())
    if unknown := sorted(set(surfaces["name"]) - set(_DRAWN)):
        raise DataError(f"{path} has the unknown class {unknown[0]!r}: use one of {', '.join(_DRAWN)}")
    here = on_grid(surfaces, grid)
    shapes = {name: list(here.geometry[here["name"] == name]) for name in _DRAWN}
    for name in layers.keys() & {"checked", "ignore"}:
        shapes[name] += list(on_grid(layers[name], grid).geometry)
    allowed = np.full((grid.height, grid.width), 1 << BACKGROUND, np.uint8)
    for name, bits in _DRAWN.items():
        if shapes[name]:
            features.rasterize(shapes[name], out=allowed, default_value=bits)
    if "checked" in layers or (surfaces["name"] == "checked").any():
        allowed[
            features.geometry_mask(shapes["checked"], allowed.shape, rasterio.Affine.identity())
            if shapes["checked"]
            else ...
        ] = ANY
    return allowed

"""Figures beyond `aerialscan evaluate`: python -m benchmarks.accuracy [cars] [segment] [squaring] [float]"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import shapely
from geopandas import GeoDataFrame

from aerialscan import find_cars, find_surfaces
from aerialscan.evaluation import cars, surfaces
from aerialscan.imagery.scene import Scene
from aerialscan.inference.model import SHIPPED, Model
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.labels.surfaces import LabelledSurfaces, labelled_surfaces
from aerialscan.options import ScanOptions
from aerialscan.surfaces import polygons
from benchmarks.scenes import DATA


def resampled(scene: Scene, pixel_m: float) -> str:
    """The scene with pixels of another size. Smaller ones add no detail, so they only test the way back."""
    size = scene.grid.transform.a * pixel_m / scene.pixel_m
    method = "average" if pixel_m > scene.pixel_m else "lanczos"
    options = f"?tr={size},{size}&r={method}" if abs(pixel_m / scene.pixel_m - 1) > 0.05 else ""
    return f"vrt://{scene.source.gdal_path}{options}"


def cars_by_pixel_size() -> None:
    folders = [Folder(path) for path in sorted(DATA.glob("cars/*/val"))]
    images = [i for f in folders for i in labelled_cars(f, cars.REFERENCE_PIXEL_M) if i.scene.pixel_m < 0.18]
    for pixel_m in (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6):
        found = (find_cars(resampled(image.scene, pixel_m), allow_coarse=True) for image in images)
        print(pixel_m, cars.summarise(list(map(cars.compare, found, images))))


def _score(images: list[LabelledSurfaces], kind: str, scan: Callable[[Scene], GeoDataFrame]) -> dict:
    pixels = [surfaces.tally(i.kinds[kind], surfaces.as_raster(scan(i.scene), i.scene.grid)) for i in images]
    figures = surfaces.summarise(np.sum(pixels, 0))
    return {
        name: float(value)
        for name, value in (figures["iou"] | {"accuracy": figures["accuracy"]}).items()
        if value
    }


def _labelled(kind: str, *sets: str) -> list[LabelledSurfaces]:
    folders = (Folder(DATA / "surfaces" / name / "val") for name in sets)
    return [image for folder in folders for image in labelled_surfaces(folder) if kind in image.kinds]


def surfaces_by_pixel_size() -> None:
    images = _labelled("model", "dota", "tartu-buildings", "tyrol-buildings", "vegas-parking-boxes")
    for pixel_m in (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8):
        print(
            pixel_m,
            _score(images, "model", lambda s, m=pixel_m: find_surfaces(resampled(s, m), allow_coarse=True)),
        )


def cost_of_squaring() -> None:
    for name in ("tyrol-buildings", "tartu-buildings", "cambridge-harvard", "oam-fair-buildings"):
        images, ious = _labelled("mask", name), []
        for outline in (polygons.squared, lambda rings, _: shapely.simplify(rings, 0)):
            with mock.patch.object(polygons, "squared", outline):
                ious.append(_score(images, "mask", lambda s: find_surfaces(s.source.address))["building"])
        print(f"{name}: building IoU {ious[0]:.3f} squared, {ious[1]:.3f} as traced")


def in_float() -> None:
    """The default models' weights without the rounding to 8 bits. This needs the train extra."""
    from aerialscan.training.export import export, read_weights
    from aerialscan.training.train import build_network

    for task, data, scoring in (("cars", "cars", cars), ("segment", "surfaces", surfaces)):
        recipe, weights = read_weights(SHIPPED / f"{task}.onnx")
        network = build_network(recipe)
        network.load_state_dict(weights)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "float.onnx")
            export(network, Model.load(task, task).metadata, path, None)
            folders = [Folder(val) for val in sorted(DATA.glob(f"{data}/*/val"))]
            print(scoring.table(scoring.evaluate(folders, ScanOptions(model=str(path)))))


if __name__ == "__main__":
    parts = {
        "cars": cars_by_pixel_size,
        "segment": surfaces_by_pixel_size,
        "squaring": cost_of_squaring,
        "float": in_float,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()

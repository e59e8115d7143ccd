"""Figures beyond `aerialscan evaluate`: python -m benchmarks.accuracy [cars] [segment] [shift] [--model M]"""

import argparse

import numpy as np
import shapely

from aerialscan import find_cars, find_surface_layers
from aerialscan.evaluation import cars, surfaces
from aerialscan.geo.matching import match
from aerialscan.imagery.scene import Scene
from aerialscan.inference.model import Model
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.labels.surfaces import labelled_surfaces
from benchmarks.scenes import DATA

_SHIFT_PX = (3, 5)


def resampled(scene: Scene, pixel_m: float) -> str:
    """The scene with larger pixels, as the averages of its own."""
    size = scene.grid.transform.a * pixel_m / scene.pixel_m
    options = f"?tr={size},{size}&r=average" if pixel_m > 1.05 * scene.pixel_m else ""
    return f"vrt://{scene.source.gdal_path}{options}"


def cars_by_pixel_size(model: str) -> None:
    folders = [Folder(DATA / "cars" / name / "val") for name in ("towns", "orthophotos")]
    images = [image for folder in folders for image in labelled_cars(folder, cars.REFERENCE_PIXEL_M)]
    scenes = {image.patch.image: image.patch.scene for image in images}
    for pixel_m in (0.15, 0.25, 0.35, 0.5):
        found = {
            path: find_cars(resampled(scene, pixel_m), model=model, allow_coarse=True)
            for path, scene in scenes.items()
        }
        figures = cars.summarise([cars.compare(found[image.patch.image], image) for image in images])
        print(f"{pixel_m} m: F1 {figures['f1']:.3f}")


def surfaces_by_pixel_size(model: str) -> None:
    classes = Model.load(model, "segment").metadata.classes
    images = list(labelled_surfaces(Folder(DATA / "surfaces/sweden/val"), classes))
    for pixel_m in (0.15, 0.5, 0.8):
        total = surfaces.Compared()
        for labels in images:
            layers = find_surface_layers(
                resampled(labels.patch.scene, pixel_m), model=model, allow_coarse=True
            )
            total += surfaces.compare(layers, labels)["model"]
        print(f"{pixel_m} m: pixel accuracy {surfaces.summarise(total, images[0].sets)['accuracy']:.3f}")


def after_a_shift(model: str) -> None:
    """Cutting a few pixels off a scene's corner moves its cars against the network's cells."""
    matched = total = 0
    for name in ("towns", "orthophotos"):
        for patch in Folder(DATA / "cars" / name / "val").patches():
            (left, top), grid = _SHIFT_PX, patch.scene.grid
            cut = f"vrt://{patch.image}?srcwin={left},{top},{grid.width - left},{grid.height - top}"
            one, other = (
                shapely.get_coordinates(find_cars(s, model=model).geometry) for s in (patch.image, cut)
            )
            matched += len(match(one, other, cars.MATCH_M)[0])
            total += len(one) + len(other)
    print(f"the same cars after a shift: F1 {np.round(2 * matched / total, 3)}")


if __name__ == "__main__":
    parts = {"cars": cars_by_pixel_size, "segment": surfaces_by_pixel_size, "shift": after_a_shift}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--model", default="default")
    given = parser.parse_args()
    for part in given.parts or parts:
        parts[part](given.model)

"""The images that a car network learns from, with their labels and a teacher's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from rasterio import features
from scipy.spatial import KDTree

from aerialscan.cars.color import body_color
from aerialscan.geo.matching import match
from aerialscan.labels.cars import LabelledCars, labelled_cars
from aerialscan.results.contract import CARS
from aerialscan.training.data_sets import DataSet
from aerialscan.training.teacher import Teacher

_DOUBTFUL, _SURE, _SURE_OF_FRONT = 0.25, 0.65, 0.85
_CAR_RADIUS_M = 1.5


class CarImage(NamedTuple):
    labels: LabelledCars
    ignored: np.ndarray
    """1 for each pixel where a car is neither to be found nor a false alarm."""

    def is_ignored(self, xy: np.ndarray) -> np.ndarray:
        col, row = xy.astype(int).clip(0, np.array(self.ignored.shape[::-1]) - 1).T
        return self.ignored[row, col] > 0


def car_images(data: DataSet, pixel_m: float, teacher: Teacher | None) -> list[CarImage]:
    labelled = []
    if not teacher or data.extra_labels or CARS.name in data.folder.labels:
        labelled = list(labelled_cars(data.folder, pixel_m, data.extra_labels))
    if teacher:
        labelled = [*(_completed(image, teacher) for image in labelled), *_others(data, labelled, teacher)]
    return [CarImage(image, _ignored(image)) for image in labelled]


def _ignored(image: LabelledCars) -> np.ndarray:
    mask = np.zeros(image.rgba.shape[:2], np.uint8)
    return mask if image.ignore.is_empty else features.rasterize([image.ignore], out=mask)


def _completed(image: LabelledCars, teacher: Teacher) -> LabelledCars:
    """Labels say best where the cars are. The teacher adds the angles that they lack.

    Where it is sure of a car that is neither labelled nor a lure, nothing is taught.
    """
    cars = teacher.cars(image.rgba, _DOUBTFUL)
    radius_px = _CAR_RADIUS_M / teacher.model.metadata.pixel_m
    found, true = match(_xy(cars), image.xy, radius_px)
    heading_deg, axis_deg = image.heading_deg.copy(), image.axis_deg.copy()
    for angles, guessed in ((heading_deg, _sure_headings(cars)), (axis_deg, cars["angle_deg"] % 180)):
        angles[true] = np.where(np.isnan(angles[true]), guessed[found], angles[true])
    sure = _xy(cars[cars["score"] >= _SURE])
    unlabelled = sure[KDTree(np.vstack([image.xy, image.lures_xy])).query(sure)[0] > radius_px]
    ignore = image.ignore | shapely.multipoints(unlabelled).buffer(radius_px)
    return replace(image, heading_deg=heading_deg, axis_deg=axis_deg, ignore=ignore)


def _others(data: DataSet, labelled: list[LabelledCars], teacher: Teacher) -> Iterator[LabelledCars]:
    """Pseudo-labels for the images not labelled whole. Where the teacher doubts, nothing is taught."""
    pixel_m = teacher.model.metadata.pixel_m
    whole = {image.patch.image for image in labelled if image.patch.box == image.patch.scene.grid.box}
    for patch in data.folder.patches():
        if patch.image not in whole:
            grid, rgba = patch.read(pixel_m)
            cars = teacher.cars(rgba, _DOUBTFUL)
            doubts = shapely.multipoints(_xy(cars[cars["score"] < _SURE])).buffer(_CAR_RADIUS_M / pixel_m)
            cars = cars[cars["score"] >= _SURE]
            xy, axis_deg = _xy(cars), cars["angle_deg"] % 180
            color = body_color(rgba[..., :3], xy, axis_deg, pixel_m)
            yield LabelledCars(patch, grid, rgba, xy, axis_deg, _sure_headings(cars), color, doubts, xy[:0])


def _xy(cars: np.ndarray) -> np.ndarray:
    return np.column_stack([cars["x"], cars["y"]])


def _sure_headings(cars: np.ndarray) -> np.ndarray:
    return np.where(cars["front_score"] >= _SURE_OF_FRONT, cars["angle_deg"], np.nan)

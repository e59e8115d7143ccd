"""Labelled cars, on each image's grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.cars.color import body_color
from aerialscan.errors import DataError
from aerialscan.evaluation.folders import Folder, on_grid, read_whole
from aerialscan.imagery.grid import Grid
from aerialscan.imagery.scene import Scene


@dataclass(frozen=True)
class LabelledCars:
    """One image. Positions are pixels of `grid`; angles run clockwise from its up, NaN if unknown."""

    scene: Scene
    grid: Grid
    rgba: np.ndarray
    xy: np.ndarray
    axis_deg: np.ndarray
    heading_deg: np.ndarray
    color: np.ndarray
    ignore: shapely.Geometry


def labelled_cars(folder: Folder, pixel_m: float) -> Iterator[LabelledCars]:
    scenes, layers = folder.scenes(), folder.label_layers()
    if "cars" not in layers:
        raise DataError(f"{folder.path} has no labels.gpkg with a layer named cars: add one, a point a car")
    for scene in scenes:
        grid, rgba = read_whole(scene, pixel_m)
        cars = on_grid(layers["cars"], grid)
        xy = shapely.get_coordinates(shapely.centroid(cars.geometry.to_numpy()))
        # `orientation` is the field of a corrected scan.
        angles = cars.reindex(columns=["heading_deg", "orientation", "axis_deg"]).astype(float)
        heading = angles["heading_deg"].fillna(angles["orientation"])
        heading, axis = (from_up(a.to_numpy(), grid) for a in (heading, heading.fillna(angles["axis_deg"])))
        ignore = on_grid(layers["ignore"], grid).union_all() if "ignore" in layers else shapely.Polygon()
        if "checked" in layers:
            ignore |= grid.box.polygon - on_grid(layers["checked"], grid).union_all()
        color = body_color(rgba[..., :3], xy, axis, pixel_m)
        yield LabelledCars(scene, grid, rgba, xy, axis % 180, heading, color, ignore)


def from_up(azimuth_deg: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn angles from true north into angles from the grid's up."""
    east_north = np.stack([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))], -1)
    right, down = (east_north @ np.linalg.inv(grid.axes_m)).T
    return np.degrees(np.arctan2(right, -down)) % 360

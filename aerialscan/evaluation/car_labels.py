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

_CAR_RADIUS_M = 1.5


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
    scenes, layers = list(folder.scenes()), folder.labels
    if "cars" not in layers:
        raise DataError(f"{folder.path} has no labels.gpkg with a layer named cars: add one, a point a car")
    fields = layers["cars"].reindex(columns=["heading_deg", "orientation", "axis_deg"])
    try:
        angles = fields.replace("", np.nan).astype(float)
    except ValueError as error:
        raise DataError(
            f"{folder.path} has an angle that is no number ({error}): correct or clear it"
        ) from None
    # `orientation` is the field of a corrected scan.
    heading = angles["heading_deg"].fillna(angles["orientation"])
    all_cars = layers["cars"].assign(heading_deg=heading, axis_deg=heading.fillna(angles["axis_deg"]))
    for scene in scenes:
        grid, rgba = read_whole(scene, pixel_m)
        cars, ignore = on_grid(all_cars, grid), folder.left_out(grid, layers)
        points = shapely.centroid(cars.geometry.to_numpy())
        out = shapely.intersects(ignore, points)
        # A car just beyond the border is neither to be found nor a false alarm.
        near = shapely.buffer(points[out], _CAR_RADIUS_M / pixel_m, quad_segs=2)
        drawn = on_grid(layers["ignore"], grid).geometry if "ignore" in layers else []
        ignore = shapely.union_all([ignore, *near, *drawn])
        xy = shapely.get_coordinates(points[~out])
        heading, axis = (from_up(cars[name].to_numpy()[~out], grid) for name in ("heading_deg", "axis_deg"))
        color = body_color(rgba[..., :3], xy, axis, pixel_m)
        yield LabelledCars(scene, grid, rgba, xy, axis % 180, heading, color, ignore)


def from_up(azimuth_deg: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn angles from true north into angles from the grid's up."""
    east_north = np.stack([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))], -1)
    right, down = (east_north @ np.linalg.inv(grid.axes_m)).T
    return np.degrees(np.arctan2(right, -down)) % 360

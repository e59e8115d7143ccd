"""Labelled cars, on each image's grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from aerialscan.cars.color import body_color
from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.geo.matching import match
from aerialscan.imagery.scene import Scene
from aerialscan.labels.files import read_labels
from aerialscan.labels.folders import Folder, on_grid, read_whole

_CAR_RADIUS_M = 1.5
_ANGLES = ["heading_deg", "axis_deg"]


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


def labelled_cars(folder: Folder, pixel_m: float, extra: Path | None = None) -> Iterator[LabelledCars]:
    """`extra` holds `SET.geojson`: labels for a set without any, or else more angles and ignored ground."""
    scenes, layers = [patch.scene for patch in folder.patches()], folder.labels
    own = read_labels([path]) if extra and (path := extra / f"{folder.name}.geojson").exists() else {}
    if not layers:
        layers, own = own, {}
    if "cars" not in layers:
        raise DataError(f"{folder.path} has no labels.gpkg with a layer named cars: add one, a point a car")
    all_cars = _with_angles(layers["cars"], folder)
    lenders = _with_angles(own["cars"], folder) if own else all_cars[:0]
    for scene in scenes:
        grid, rgba = read_whole(scene, pixel_m)
        cars, ignore = on_grid(all_cars, grid), folder.left_out(grid, layers)
        points = shapely.centroid(cars.geometry.to_numpy())
        out = shapely.intersects(ignore, points)
        # A car just beyond the border is neither to be found nor a false alarm.
        near = shapely.buffer(points[out], _CAR_RADIUS_M / pixel_m, quad_segs=2)
        drawn = [on_grid(some["ignore"], grid).union_all() for some in (layers, own) if "ignore" in some]
        ignore = shapely.union_all([ignore, *near, *drawn])
        xy = shapely.get_coordinates(points[~out])
        angles, near_by = cars[_ANGLES].to_numpy()[~out], on_grid(lenders, grid)
        lender, car = match(near_by.get_coordinates().to_numpy(), xy, _CAR_RADIUS_M / pixel_m)
        angles[car] = np.where(np.isnan(angles[car]), near_by[_ANGLES].to_numpy()[lender], angles[car])
        heading, axis = (from_up(column, grid) for column in angles.T)
        color = body_color(rgba[..., :3], xy, axis, pixel_m)
        yield LabelledCars(scene, grid, rgba, xy, axis % 180, heading, color, ignore)


def _with_angles(cars: GeoDataFrame, folder: Folder) -> GeoDataFrame:
    try:
        angles = cars.reindex(columns=[*_ANGLES, "orientation"]).replace("", np.nan).astype(float)
    except ValueError as error:
        raise DataError(
            f"{folder.path} has an angle that is no number ({error}): correct or clear it"
        ) from None
    # `orientation` is the field of a corrected scan.
    heading = angles["heading_deg"].fillna(angles["orientation"])
    return cars.assign(heading_deg=heading, axis_deg=heading.fillna(angles["axis_deg"]))


def from_up(azimuth_deg: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn angles from true north into angles from the grid's up."""
    east_north = np.stack([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))], -1)
    right, down = (east_north @ np.linalg.inv(grid.axes_m)).T
    return np.degrees(np.arctan2(right, -down)) % 360

"""Labelled cars, on each image's grid."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import shapely
from geopandas import GeoDataFrame

from aerialscan.cars.color import body_color
from aerialscan.errors import DataError
from aerialscan.geo.grid import Grid
from aerialscan.geo.matching import match
from aerialscan.labels.files import Labels, labels_in, read_labels
from aerialscan.labels.folders import Folder, Patch, ground_of, on_grid
from aerialscan.results.contract import CARS, SURFACES

_CAR_RADIUS_M = 1.5


@dataclass(frozen=True)
class LabelledCars:
    """One patch. Positions are pixels of `grid`; angles run clockwise from its up, NaN if unknown."""

    patch: Patch
    grid: Grid
    rgba: np.ndarray
    xy: np.ndarray
    axis_deg: np.ndarray
    heading_deg: np.ndarray
    color: np.ndarray
    ignore: shapely.Geometry
    """The ground where a car is neither to be found nor a false alarm."""
    lures_xy: np.ndarray
    """Hard negatives: things that look like a car and are none."""

    def within(self, ground: shapely.Geometry) -> Self:
        """With all else ignored. The ground is in the image's CRS."""
        outside = self.patch.outside(ground, self.grid)
        kept = ~shapely.intersects_xy(outside, *self.xy.T)
        cars = {name: getattr(self, name)[kept] for name in ("xy", "axis_deg", "heading_deg", "color")}
        return replace(self, ignore=self.ignore | outside, **cars)


class _Cars(NamedTuple):
    """Positions in a grid's pixels, and angles from true north."""

    xy: np.ndarray
    heading_deg: np.ndarray
    axis_deg: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Cars":
        return _Cars(*(values[chosen] for values in self))


def labelled_cars(folder: Folder, pixel_m: float, extra: Path | None = None) -> Iterator[LabelledCars]:
    """Each patch of a folder, at this pixel size.

    `extra` is a further label file, or a folder of label files. If the folder has no cars of its own, those
    are its labels. Otherwise they add angles that its cars lack, ground to ignore, and lures.
    """
    labels, supplement = _labels_and_supplement(folder, extra)
    radius_px = _CAR_RADIUS_M / pixel_m
    all_cars = _with_angles(labels)
    lenders = _with_angles(supplement) if CARS.name in supplement else all_cars[:0]
    for patch in folder.patches(labels):
        grid, rgba = patch.read(pixel_m)
        cars = _with_borrowed_angles(_placed(all_cars, grid), _placed(lenders, grid), radius_px)

        unchecked = folder.unchecked(grid, labels)
        outside = shapely.intersects_xy(unchecked, *cars.xy.T)
        # A car just beyond the border may be found just within it.
        beyond_border = shapely.buffer(shapely.points(cars.xy[outside]), radius_px, quad_segs=2)
        drawn = [ground_of(source, "ignore", grid) for source in (labels, supplement)]
        ignore = shapely.union_all([unchecked, *beyond_border, *drawn])
        cars = cars.where(~outside)

        lures_xy = np.vstack([_lures(source, grid) for source in (labels, supplement)])
        lures_xy = lures_xy[~shapely.intersects_xy(unchecked, *lures_xy.T)]
        heading_deg, axis_deg = from_up(cars.heading_deg, grid), from_up(cars.axis_deg, grid)
        color = body_color(rgba[..., :3], cars.xy, axis_deg, pixel_m)
        yield LabelledCars(patch, grid, rgba, cars.xy, axis_deg % 180, heading_deg, color, ignore, lures_xy)


def from_up(azimuth_deg: np.ndarray, grid: Grid) -> np.ndarray:
    """Turn angles from true north into angles from the grid's up."""
    east_north = np.stack([np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))], -1)
    right, down = (east_north @ np.linalg.inv(grid.axes_m)).T
    return np.degrees(np.arctan2(right, -down)) % 360


def _labels_and_supplement(folder: Folder, extra: Path | None) -> tuple[Labels, Labels]:
    folder.images()  # a folder without any is refused for that, not for its labels
    labels, supplement = folder.labels, Labels()
    if extra:
        supplement = labels_in(extra) if extra.is_dir() else read_labels([extra])
    if CARS.name not in labels:
        labels, supplement = supplement, Labels()
    if CARS.name not in labels:
        raise DataError(f"{folder.path} has no labels.gpkg with a layer named cars: add one, a point a car")
    _refuse_misspelt_ground(labels)
    return labels, supplement


def _refuse_misspelt_ground(labels: Labels) -> None:
    """Surfaces may have any class here, but a misspelt `checked` would make all of the ground count."""
    for name in labels[SURFACES.name]["class"].unique() if SURFACES.name in labels else ():
        for meant in difflib.get_close_matches(name, ("checked", "ignore"), cutoff=0.7):
            raise DataError(f"{labels.origins[SURFACES.name]} has the unknown class {name!r}: write {meant}")


def _with_angles(labels: Labels) -> GeoDataFrame:
    """The cars, with the numeric fields `heading_deg` and `axis_deg`."""
    cars = labels[CARS.name]
    try:
        angles = (
            cars.reindex(columns=["heading_deg", "axis_deg", "orientation"]).replace("", np.nan).astype(float)
        )
    except ValueError as error:
        raise DataError(
            f"{labels.origins[CARS.name]} has an angle that is no number ({error}): correct or clear it"
        ) from None
    # `orientation` is the field of a corrected scan.
    heading_deg = angles["heading_deg"].fillna(angles["orientation"])
    return cars.assign(heading_deg=heading_deg, axis_deg=heading_deg.fillna(angles["axis_deg"]))


def _centres(features: GeoDataFrame) -> np.ndarray:
    return shapely.get_coordinates(shapely.centroid(features.geometry.to_numpy()))


def _placed(cars: GeoDataFrame, grid: Grid) -> _Cars:
    here = on_grid(cars, grid)
    return _Cars(_centres(here), here["heading_deg"].to_numpy(), here["axis_deg"].to_numpy())


def _lures(labels: Labels, grid: Grid) -> np.ndarray:
    return _centres(on_grid(labels["lures"], grid)) if "lures" in labels else np.empty((0, 2))


def _with_borrowed_angles(cars: _Cars, lenders: _Cars, radius_px: float) -> _Cars:
    """Unknown angles are taken from the lender at the same place, if there is one."""
    lender, car = match(lenders.xy, cars.xy, radius_px)

    def filled(own_deg: np.ndarray, lent_deg: np.ndarray) -> np.ndarray:
        angles = own_deg.copy()
        angles[car] = np.where(np.isnan(own_deg[car]), lent_deg[lender], own_deg[car])
        return angles

    return _Cars(
        cars.xy, filled(cars.heading_deg, lenders.heading_deg), filled(cars.axis_deg, lenders.axis_deg)
    )

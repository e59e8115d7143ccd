"""Scoring the `cars` layer against labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner
from aerialscan.cars.color import to_hsv
from aerialscan.cars.task import CarScan
from aerialscan.errors import DataError
from aerialscan.geo.ground import angle_between
from aerialscan.geo.matching import match
from aerialscan.inference.model import Model
from aerialscan.labels.cars import LabelledCars, from_up, labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions

MATCH_M = 1.5
REFERENCE_PIXEL_M = 0.15
"""Position errors count pixels of this size, and reference colours are measured at it."""
_FINE_M = 0.205
_CLEAR_SATURATION, _CLEAR_CHROMA = 0.35, 0.2
_COUNTED_FROM, _COUNT_TOLERANCE = 50, 0.05


@dataclass(frozen=True)
class Compared:
    """One image. Positions are pixels of the labels' grid."""

    place: str
    pixel_m: float
    missed_xy: np.ndarray
    false_xy: np.ndarray
    errors: pandas.DataFrame
    """A row for each match, with NaN where the label does not say."""


def compare(cars: GeoDataFrame, labels: LabelledCars) -> Compared:
    grid = labels.grid
    xy = shapely.get_coordinates(grid.to_pixels(cars.geometry.to_numpy(), grid.ground.crs))
    found, true = match(xy * grid.pixel_m, labels.xy * grid.pixel_m, MATCH_M)
    false_xy = np.delete(xy, found, 0)
    heading = from_up(cars["orientation"].to_numpy()[found], grid)
    hue, saturation, value = to_hsv(labels.color[true])
    clear = (saturation >= _CLEAR_SATURATION) & (saturation * value >= _CLEAR_CHROMA)
    turned = angle_between(heading, labels.heading_deg[true])
    errors = {
        "position_px": np.hypot(*((xy[found] - labels.xy[true]) * grid.pixel_m).T) / REFERENCE_PIXEL_M,
        "axis_deg": angle_between(heading, labels.axis_deg[true], 180),
        "front_right": np.where(np.isnan(turned), np.nan, turned < 90),
        # Calling a coloured car grey counts as a guess would.
        "hue_deg": np.where(
            clear, np.nan_to_num(angle_between(cars["hue"].to_numpy()[found], hue), nan=90), np.nan
        ),
    }
    return Compared(
        labels.patch.scene.source.name.partition("__")[0],
        labels.patch.scene.pixel_m,
        np.delete(labels.xy, true, 0),
        false_xy[~shapely.intersects_xy(labels.ignore, *false_xy.T)],
        pandas.DataFrame(errors),
    )


def evaluate(folders: Sequence[Folder], options: ScanOptions) -> list[dict]:
    """A row for each folder, and for its fine and coarse images apart if it has both."""
    rows = []
    with Scanner(CarScan(Model.load(options.model, "cars"), options.threshold), options) as scanner:
        for folder in folders:
            images = [
                compare(scanner.scan([labels.patch.scene]).frame(), labels)
                for labels in labelled_cars(folder, REFERENCE_PIXEL_M)
            ]
            if not images:
                raise DataError(f"no checked ground lies on an image in {folder.path}: check its CRS")
            groups = {"all": images}
            fine, coarse = ([i for i in images if (i.pixel_m <= _FINE_M) == side] for side in (True, False))
            if fine and coarse:
                groups |= {"<=20cm": fine, ">20cm": coarse}
            rows += [
                {"data": folder.name, "pixels": name, **summarise(group)} for name, group in groups.items()
            ]
    return rows


def summarise(images: Sequence[Compared]) -> dict:
    errors = pandas.concat([image.errors for image in images])
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3, int))
    for image in images:
        counts[image.place] += (len(image.errors), len(image.missed_xy), len(image.false_xy))
    right, missed, false = np.sum(list(counts.values()), 0).tolist()
    counted = [
        abs(f - m) <= _COUNT_TOLERANCE * (r + m) for r, m, f in counts.values() if r + m >= _COUNTED_FROM
    ]
    figures = {
        "precision": right / (right + false) if right + false else np.nan,
        "recall": right / (right + missed) if right + missed else np.nan,
        "f1": 2 * right / (2 * right + missed + false) if right + missed + false else np.nan,
        "position_px": (errors["position_px"] ** 2).mean() ** 0.5,
        **errors[["axis_deg", "front_right", "hue_deg"]].mean(),
        "counts_right": np.mean(counted) if counted else np.nan,
    }
    rounded = {name: None if np.isnan(value) else round(float(value), 4) for name, value in figures.items()}
    return {"cars": right + missed, "missed": missed, "false": false, **rounded}


def table(rows: list[dict]) -> str:
    frame = pandas.DataFrame(rows).replace({None: np.nan}).infer_objects()
    return frame.to_string(index=False, na_rep="-", float_format="{:.3f}".format)

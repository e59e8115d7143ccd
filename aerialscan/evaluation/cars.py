"""Scoring the `cars` layer against labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner
from aerialscan.cars.color import to_hsv
from aerialscan.cars.task import CarScan
from aerialscan.errors import DataError
from aerialscan.evaluation.figures import as_table, rounded, share
from aerialscan.evaluation.scanning import with_scans
from aerialscan.geo.ground import angle_between
from aerialscan.geo.matching import match
from aerialscan.inference.model import Model
from aerialscan.labels.cars import LabelledCars, from_up, labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.results.contract import CARS

MATCH_M = 1.5
REFERENCE_PIXEL_M = 0.15
"""Position errors count pixels of this size, and reference colours are measured at it."""
_FINE_M = 0.205
_CLEAR_SATURATION, _CLEAR_CHROMA = 0.35, 0.2
_COUNTED_FROM, _COUNT_TOLERANCE = 50, 0.05


class CarFigures(TypedDict):
    cars: int
    missed: int
    false: int
    precision: float | None
    recall: float | None
    f1: float | None
    position_px: float | None
    axis_deg: float | None
    front_right: float | None
    hue_deg: float | None
    counts_right: float | None


class CarRow(CarFigures):
    data: str
    pixels: str


@dataclass(frozen=True)
class Compared:
    """One patch. `found` and `false` are positions among the scan's cars, the others among the labels."""

    place: str
    pixel_m: float
    found: np.ndarray
    true: np.ndarray
    """`found[i]` matches `true[i]`."""
    false: np.ndarray
    missed: np.ndarray
    errors: pandas.DataFrame
    """A row for each match, with NaN where the label does not say."""


def evaluate(folders: Sequence[Folder], options: ScanOptions) -> list[CarRow]:
    """A row for each folder, and for its fine and coarse images apart if it has both."""
    rows: list[CarRow] = []
    model = Model.load(options.model, "cars", options.device)
    with Scanner(CarScan(model, options.threshold), options) as scanner:
        for folder in folders:
            scans = with_scans(scanner, labelled_cars(folder, REFERENCE_PIXEL_M), reach_m=0)
            patches = [compare(layers[CARS.name], labels) for labels, layers in scans]
            if not patches:
                raise DataError(f"no checked ground lies on an image in {folder.path}: check its CRS")
            groups = {"all": patches}
            fine = [patch for patch in patches if patch.pixel_m <= _FINE_M]
            coarse = [patch for patch in patches if patch.pixel_m > _FINE_M]
            if fine and coarse:
                groups |= {"<=20cm": fine, ">20cm": coarse}
            rows += [
                {"data": folder.name, "pixels": name, **summarise(group)} for name, group in groups.items()
            ]
    return rows


def compare(cars: GeoDataFrame, labels: LabelledCars) -> Compared:
    """Match a scan's cars with a patch's labels. None is false beyond it, or on ignored ground."""
    grid, scene = labels.grid, labels.patch.scene
    xy = shapely.get_coordinates(grid.to_pixels(cars.geometry.to_numpy(), grid.ground.crs))
    found, true = match(xy * grid.pixel_m, labels.xy * grid.pixel_m, MATCH_M)
    counts = shapely.intersects_xy(grid.box.polygon, *xy.T) & ~shapely.intersects_xy(labels.ignore, *xy.T)
    return Compared(
        place=scene.source.name.partition("__")[0],
        pixel_m=scene.pixel_m,
        found=found,
        true=true,
        false=np.setdiff1d(np.flatnonzero(counts), found),
        missed=np.setdiff1d(np.arange(len(labels.xy)), true),
        errors=_errors(cars.iloc[found], xy[found], labels, true),
    )


def _errors(cars: GeoDataFrame, xy: np.ndarray, labels: LabelledCars, true: np.ndarray) -> pandas.DataFrame:
    heading_deg = from_up(cars["orientation"].to_numpy(), labels.grid)
    turned_deg = angle_between(heading_deg, labels.heading_deg[true])
    hue, saturation, value = to_hsv(labels.color[true])
    is_colorful = (saturation >= _CLEAR_SATURATION) & (saturation * value >= _CLEAR_CHROMA)
    # Calling a coloured car grey counts as a guess would.
    hue_deg = np.nan_to_num(angle_between(cars["hue"].to_numpy(), hue), nan=90)
    return pandas.DataFrame(
        {
            "position_px": np.hypot(*((xy - labels.xy[true]) * labels.grid.pixel_m).T) / REFERENCE_PIXEL_M,
            "axis_deg": angle_between(heading_deg, labels.axis_deg[true], 180),
            "front_right": np.where(np.isnan(turned_deg), np.nan, turned_deg < 90),
            "hue_deg": np.where(is_colorful, hue_deg, np.nan),
        }
    )


def summarise(patches: Sequence[Compared]) -> CarFigures:
    errors = pandas.concat([patch.errors for patch in patches])
    right, missed, false = (
        len(errors),
        sum(len(p.missed) for p in patches),
        sum(len(p.false) for p in patches),
    )
    return {
        "cars": right + missed,
        "missed": missed,
        "false": false,
        "precision": share(right, right + false),
        "recall": share(right, right + missed),
        "f1": share(2 * right, 2 * right + missed + false),
        "position_px": rounded((errors["position_px"] ** 2).mean() ** 0.5),
        "axis_deg": rounded(errors["axis_deg"].mean()),
        "front_right": rounded(errors["front_right"].mean()),
        "hue_deg": rounded(errors["hue_deg"].mean()),
        "counts_right": _counts_right(patches),
    }


def _counts_right(patches: Sequence[Compared]) -> float | None:
    """The share of the places with many cars whose count is nearly right."""
    labelled: dict[str, int] = defaultdict(int)
    surplus: dict[str, int] = defaultdict(int)
    for patch in patches:
        labelled[patch.place] += len(patch.true) + len(patch.missed)
        surplus[patch.place] += len(patch.false) - len(patch.missed)
    places = [place for place, count in labelled.items() if count >= _COUNTED_FROM]
    return share(sum(abs(surplus[p]) <= _COUNT_TOLERANCE * labelled[p] for p in places), len(places))


def table(rows: Sequence[CarRow]) -> str:
    return as_table(rows)

"""Scoring the `surfaces` layer, as polygons, against labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner
from aerialscan.geo.grid import Grid
from aerialscan.inference.model import Model
from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.folders import Folder
from aerialscan.labels.surfaces import labelled_surfaces
from aerialscan.options import ScanOptions
from aerialscan.results.classes import FORMAT_1
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.task import SurfaceScan

CLASSES, ANY = FORMAT_1.names, ClassSets(FORMAT_1).unknown
_SETS = np.arange(ANY + 1)
SOLE_CLASS = ClassSets(FORMAT_1).stated(_SETS)
_ALLOWS = (_SETS[:, None] >> np.arange(len(CLASSES))) & 1 == 1


def evaluate(folders: Sequence[Folder], options: ScanOptions) -> list[dict]:
    """A row for each folder and kind of label, and one for each kind over all folders that have it."""
    counts: dict[str, dict[Folder, np.ndarray]] = defaultdict(dict)
    with Scanner(SurfaceScan(Model.load(options.model, "segment"), options.threshold), options) as scanner:
        for folder in folders:
            for labels in labelled_surfaces(folder, FORMAT_1):
                found = as_raster(scanner.scan([labels.patch.scene]).frame(), labels.patch.grid)
                for kind, allowed in labels.kinds.items():
                    counts[kind][folder] = counts[kind].get(folder, 0) + tally(allowed, found)
    rows = []
    for kind, by_folder in counts.items():
        named = [(folder.name, pixels) for folder, pixels in by_folder.items()]
        named += [("all", np.sum(list(by_folder.values()), 0))] if len(named) > 1 else []
        rows += [{"data": name, "labels": kind, **summarise(pixels)} for name, pixels in named]
    return rows


def as_raster(surfaces: GeoDataFrame, grid: Grid) -> np.ndarray:
    shapes = grid.to_pixels(surfaces.geometry.to_numpy(), grid.ground.crs)
    return rasterize(
        shapely.STRtree(shapes), np.array([CLASSES.index(c) for c in surfaces["class"]], np.uint8), grid.box
    )


def tally(allowed: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Pixels by (set of allowed classes, class found), without those that have no label."""
    known = allowed != ANY
    pairs = (allowed[known] & ANY).astype(int) * len(CLASSES) + found[known]
    return np.bincount(pairs, minlength=_ALLOWS.size).reshape(_ALLOWS.shape)


def summarise(pixels: np.ndarray) -> dict:
    """Accuracy and the confusion table are over pixels with one class.

    A pixel that allows several still counts against the IoU of a class that it rules out.
    """
    confusion = pixels[SOLE_CLASS[_SETS] < len(CLASSES)]
    right, labelled, wrong = confusion.diagonal(), confusion.sum(1), (pixels * ~_ALLOWS).sum(0)
    iou = {
        name: round(r / (n + w), 4) if n else None
        for name, r, n, w in zip(CLASSES, right, labelled, wrong, strict=True)
    }
    accuracy = round(right.sum() / labelled.sum(), 4) if labelled.any() else None
    return {"pixels": int(labelled.sum()), "accuracy": accuracy, "iou": iou, "confusion": confusion.tolist()}


def table(rows: list[dict]) -> str:
    figures = pandas.DataFrame(
        [{key: row[key] for key in ("data", "labels", "accuracy")} | row["iou"] for row in rows]
    )
    figures = figures.replace({None: np.nan}).infer_objects()
    parts = [
        "Pixel accuracy, and IoU by class\n"
        + figures.to_string(index=False, na_rep="-", float_format="{:.3f}".format)
    ]
    for row in {row["labels"]: row for row in rows if row["pixels"]}.values():
        percent = pandas.DataFrame(100 * np.array(row["confusion"]) / row["pixels"], CLASSES, CLASSES)
        title = f"Confusion in % of pixels ({row['data']}, {row['labels']}): labelled down, found across"
        parts.append(f"{title}\n{percent.to_string(float_format='{:.1f}'.format)}")
    return "\n\n".join(parts)

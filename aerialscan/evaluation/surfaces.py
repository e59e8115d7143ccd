"""Scoring the layers `surfaces` and `crossings`, as polygons, against labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner
from aerialscan.evaluation.figures import as_table, share
from aerialscan.evaluation.objects import Judged, judge, objects_in
from aerialscan.evaluation.pixels import Outcome, PixelFigures, pixel_figures, tally
from aerialscan.evaluation.scanning import with_scans
from aerialscan.geo.grid import Grid
from aerialscan.inference.model import Model
from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.folders import Folder
from aerialscan.labels.masks import CROSSING, UNKNOWN
from aerialscan.labels.surfaces import LabelledSurfaces, labelled_surfaces
from aerialscan.options import ScanOptions
from aerialscan.results.classes import Role
from aerialscan.results.contract import CROSSINGS, SURFACES
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.task import SurfaceScan

_REACH_M = 200
_OBJECT_COLUMNS = ("lots", "lots_real", "crossings", "crossings_found", "crossings_right")


class SurfaceFigures(PixelFigures):
    lots: int | None
    lots_real: float | None
    crossings: int | None
    crossings_found: float | None
    crossings_right: float | None


class SurfaceRow(SurfaceFigures):
    data: str
    labels: str


@dataclass(frozen=True)
class Compared:
    """Counts that add up over images."""

    pixels: Counter[Outcome] = field(default_factory=Counter)
    found_lots: Judged = Judged()
    true_crossings: Judged = Judged()
    found_crossings: Judged = Judged()
    has_crossings: bool = False
    """Whether both the model and the labels know them."""

    def __add__(self, other: "Compared") -> "Compared":
        return Compared(
            self.pixels + other.pixels,
            self.found_lots + other.found_lots,
            self.true_crossings + other.true_crossings,
            self.found_crossings + other.found_crossings,
            self.has_crossings or other.has_crossings,
        )


def evaluate(folders: Sequence[Folder], options: ScanOptions) -> list[SurfaceRow]:
    """A row for each folder and kind of label, and one for each kind over all folders that have it."""
    model = Model.load(options.model, "segment", options.device)
    classes = model.metadata.classes
    totals: dict[str, dict[Folder, Compared]] = defaultdict(lambda: defaultdict(Compared))
    with Scanner(SurfaceScan(model, options.threshold), options) as scanner:
        for folder in folders:
            for labels, layers in with_scans(scanner, labelled_surfaces(folder, classes), _REACH_M):
                for kind, compared in compare(layers, labels).items():
                    totals[kind][folder] += compared
    rows: list[SurfaceRow] = []
    for kind, by_folder in totals.items():
        named = [(folder.name, compared) for folder, compared in by_folder.items()]
        if len(named) > 1:
            named.append(("all", sum(by_folder.values(), Compared())))
        rows += [
            {"data": name, "labels": kind, **summarise(total, ClassSets(classes))} for name, total in named
        ]
    return rows


def compare(layers: Mapping[str, GeoDataFrame], labels: LabelledSurfaces) -> dict[str, Compared]:
    """A scan's layers against each kind of one patch's labels."""
    grid, sets, surfaces = labels.patch.grid, labels.sets, layers[SURFACES.name]
    shapes = _in_pixels(surfaces, grid)
    values = np.array([sets.classes.value(name) for name in surfaces["class"]], np.uint8)
    found = rasterize(shapely.STRtree(shapes), values, grid.box)
    lots = shapes[np.isin(values, sets.classes.values_with(Role.PARKING))]
    crossings = Compared()
    if CROSSINGS.name in layers:
        crossings = _compare_crossings(_in_pixels(layers[CROSSINGS.name], grid), labels)
    by_kind = {
        kind: Compared(tally(allowed, found, sets), _judge_lots(lots, allowed, sets, grid)) + crossings
        for kind, allowed in labels.kinds.items()
    }
    return by_kind or {CROSSINGS.name: crossings}


def _in_pixels(layer: GeoDataFrame, grid: Grid) -> np.ndarray:
    return grid.to_pixels(layer.geometry.to_numpy(), grid.ground.crs)


def _judge_lots(lots: np.ndarray, allowed: np.ndarray, sets: ClassSets, grid: Grid) -> Judged:
    """Ground labelled `paved` speaks against a lot, since yards and squares are what is mistaken for one."""
    parking = sets.of(sets.classes.names_with(Role.PARKING))
    is_parking = allowed & (sets.unknown & ~parking) == 0
    return judge(lots, is_parking, is_parking | (allowed & parking == 0) | (allowed == sets.paved), grid)


def _compare_crossings(found: np.ndarray, labels: LabelledSurfaces) -> Compared:
    grid = labels.patch.grid
    is_known, is_true = labels.marked_crossings != UNKNOWN, labels.marked_crossings == CROSSING
    if not is_known.any():
        return Compared()
    is_found = rasterize(shapely.STRtree(found), np.ones(len(found), np.uint8), grid.box) > 0
    return Compared(
        true_crossings=judge(objects_in(is_true), is_found, is_known, grid),
        found_crossings=judge(found, is_true, is_known, grid),
        has_crossings=True,
    )


def summarise(compared: Compared, sets: ClassSets) -> SurfaceFigures:
    figures = pixel_figures(compared.pixels, sets)
    # Labels without a single lot may not set them apart, or may call them paved.
    has_lots = any(figures["iou"][name] is not None for name in sets.classes.names_with(Role.PARKING))
    lots, true, found = compared.found_lots, compared.true_crossings, compared.found_crossings
    return {
        **figures,
        "lots": lots.count if has_lots else None,
        "lots_real": share(lots.confirmed, lots.count) if has_lots else None,
        "crossings": true.count if compared.has_crossings else None,
        "crossings_found": share(true.confirmed, true.count),
        "crossings_right": share(found.confirmed, found.count),
    }


def table(rows: Sequence[SurfaceRow]) -> str:
    ious, objects = [], []
    for row in rows:
        names = {"data": row["data"], "labels": row["labels"]}
        ious.append({**names, "accuracy": row["accuracy"], **row["iou"]})
        if row["lots"] is not None or row["crossings"] is not None:
            objects.append({**names, **{column: row.get(column) for column in _OBJECT_COLUMNS}})
    parts = [f"Pixel accuracy, and IoU by class\n{as_table(ious)}"]
    if objects:
        parts.append(f"Lots and crossings, by object\n{as_table(objects)}")
    last_of_each_kind = {row["labels"]: row for row in rows if row["pixels"]}
    return "\n\n".join([*parts, *map(_confusion_table, last_of_each_kind.values())])


def _confusion_table(row: SurfaceRow) -> str:
    percent = pandas.DataFrame(
        100 * np.array(row["confusion"]) / row["pixels"], row["classes"], row["classes"]
    )
    title = f"Confusion in % of pixels ({row['data']}, {row['labels']}): labelled down, found across"
    return f"{title}\n{percent.to_string(float_format='{:.1f}'.format)}"

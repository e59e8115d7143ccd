"""Drawing the layers other than `cars`, in the colours of their QGIS styles, and totalling them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import shapely

from aerialscan.pictures import text
from aerialscan.pictures.cars import draw_cars
from aerialscan.pictures.changes import draw_changes
from aerialscan.pictures.footways import draw_footways
from aerialscan.pictures.kerbs import draw_kerbs
from aerialscan.pictures.legend import Entry, Section
from aerialscan.pictures.pen import LINES, POINTS, POLYGONS, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.tally import Tally
from aerialscan.results import contract
from aerialscan.results.classes import Classes
from aerialscan.results.contract import LayerSpec
from aerialscan.results.styles import palette
from aerialscan.results.styles.palette import INK, PAPER, UNKNOWN

_MOST_OTHER_CLASSES = 4


def draw_surfaces(pen: Pen, batches: Iterable[Features], classes: Classes) -> list[Section]:
    colors = {one.name: one.color for one in classes.outlined}
    areas_m2: dict[str, float] = defaultdict(float)
    for batch in batches:
        polygons, names = pen.parts(batch.geometry, POLYGONS), batch.texts("class")
        for (index, polygon), area_m2 in zip(polygons, pen.areas_m2(polygons), strict=True):
            color = colors.get(names[index], UNKNOWN)
            pen.sheet.area(polygon, rgba(color, palette.SURFACE_OPACITY))
            pen.sheet.outline(polygon, rgba(color), 0.2 * pen.mm_px)
            areas_m2[names[index]] += area_m2
    total = text.area(sum(areas_m2.values()))
    entries = [Entry(name, color, text.area(areas_m2.pop(name, 0))) for name, color in colors.items()]
    largest = sorted(filter(None, areas_m2), key=lambda name: -areas_m2[name])[:_MOST_OTHER_CLASSES]
    entries += [Entry(name, UNKNOWN, text.area(areas_m2.pop(name))) for name in largest]
    if areas_m2:
        entries.append(Entry("other", UNKNOWN, text.area(sum(areas_m2.values()))))
    return [Section("Surfaces", total, "area", entries)]


def draw_crossings(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    crossings, area_m2 = 0, 0.0
    for batch in batches:
        polygons = pen.parts(batch.geometry, POLYGONS)
        crossings += len(set(polygons.feature))
        area_m2 += pen.areas_m2(polygons).sum()
        for _, polygon in polygons:
            pen.sheet.area(polygon, rgba(palette.CROSSING, palette.CROSSING_OPACITY))
            pen.sheet.outline(polygon, rgba(PAPER), 0.2 * pen.mm_px)
    marked = Entry("marked", palette.CROSSING, text.area(area_m2))
    return [Section("Crossings", text.count(crossings), "area", [marked])]


def draw_parking(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    lots = Tally(palette.OCCUPANCY, palette.UNKNOWN_OCCUPANCY)
    for batch in batches:
        _draw_lots(pen, batch.geometry, batch.numbers("occupancy"), lots)
    return [Section("Lots by occupancy", text.count(lots.total), "area", lots.entries(text.count))]


def draw_usage(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    """A place has a row for each date. It is drawn and counted once, by what those have in common."""
    places, seen = Tally(palette.OCCUPANCY, palette.UNKNOWN_OCCUPANCY), set()
    for batch in batches:
        geometry, capacity = batch.geometry.copy(), batch.numbers("capacity")
        for index, key in enumerate(map(hash, geometry)):
            if key in seen:
                geometry[index] = None
            seen.add(key)
        _draw_lots(
            pen, geometry, batch.numbers("mean_cars") / np.where(capacity > 0, capacity, np.nan), places
        )
    return [Section("Mean occupancy", text.count(places.total), "area", places.entries(text.count))]


def draw_streets(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    streets = Tally(palette.WIDTH_M)
    for batch in batches:
        lines, width_m = pen.parts(batch.geometry, LINES), batch.numbers("width_m")
        steps = list(map(streets.add, width_m[lines.feature], pen.lengths_m(lines)))
        for casing in (True, False):  # all casings first, so that streets merge at junctions
            for line, step in zip(lines.in_pixels, steps, strict=True):
                color, size_mm = (PAPER, step.size_mm + 0.4) if casing else (step.color, step.size_mm)
                pen.sheet.line(shapely.get_coordinates(line), rgba(color), size_mm * pen.mm_px)
    return [Section("Streets by width", text.length(streets.total), "line", streets.entries(text.length))]


def draw_zones(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    zones = 0
    for batch in batches:
        polygons = pen.parts(batch.geometry, POLYGONS)
        zones += len(set(polygons.feature))
        for color, size_mm in ((rgba(PAPER, 0.6), 0.8), (rgba(palette.ZONE), 0.4)):
            for _, polygon in polygons:
                pen.sheet.outline(polygon, color, size_mm * pen.mm_px)
    return [Section("Zones", text.count(zones), "outline", [Entry("boundary", palette.ZONE, "")])]


def draw_stays(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    stays = Tally(palette.DATES)
    for batch in batches:
        points, dates = pen.parts(batch.geometry, POINTS), batch.numbers("dates")
        for centre, number in zip(
            shapely.get_coordinates(points.in_pixels), dates[points.feature], strict=True
        ):
            step = stays.add(number, 1)
            diameter_px = max(step.size_mm, 1.8) * pen.mm_px
            pen.sheet.dot(centre, rgba(INK), diameter_px)
            pen.sheet.dot(centre, rgba(step.color), 0.8 * diameter_px)
    return [Section("Cars that stayed", text.count(stays.total), "dot", stays.entries(text.count))]


def _draw_lots(pen: Pen, geometry: np.ndarray, occupancy: np.ndarray, tally: Tally) -> None:
    polygons = pen.parts(geometry, POLYGONS)
    steps = {index: tally.add(occupancy[index], 1) for index in set(polygons.feature.tolist())}
    for index, polygon in polygons:
        pen.sheet.area(polygon, rgba(steps[index].color, steps[index].opacity))
        pen.sheet.outline(polygon, rgba(INK), 0.25 * pen.mm_px)


def painters(classes: Classes) -> dict[LayerSpec, Callable[[Pen, Iterable[Features]], list[Section]]]:
    return {
        contract.SURFACES: partial(draw_surfaces, classes=classes),
        contract.CROSSINGS: draw_crossings,
        contract.PARKING: draw_parking,
        contract.USAGE: draw_usage,
        contract.STREETS: draw_streets,
        contract.FOOTWAYS: draw_footways,
        contract.KERBS: draw_kerbs,
        contract.ZONES: draw_zones,
        contract.CARS: draw_cars,
        contract.STAYS: draw_stays,
        contract.CHANGES: draw_changes,
    }

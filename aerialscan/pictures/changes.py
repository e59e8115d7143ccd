"""Drawing `changes`, as its QGIS style does, and totalling it."""

from collections.abc import Iterable

from aerialscan.pictures import text
from aerialscan.pictures.legend import Entry, Section
from aerialscan.pictures.pen import POLYGONS, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import rgba
from aerialscan.results.styles.changes import CASING_MM, COLORS, OPACITY, OUTLINE_MM
from aerialscan.results.styles.palette import PAPER, UNKNOWN


def draw_changes(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    count, areas_m2 = 0, dict.fromkeys(COLORS, 0.0)
    for batch in batches:
        polygons, names = pen.parts(batch.geometry, POLYGONS), batch.texts("change")
        count += len(set(polygons.feature))
        for (index, polygon), area_m2 in zip(polygons, pen.areas_m2(polygons), strict=True):
            name = names[index] if names[index] in COLORS else "other"
            areas_m2[name] = areas_m2.get(name, 0) + area_m2
            color = COLORS.get(name, UNKNOWN)
            pen.sheet.area(polygon, rgba(color, OPACITY))
            pen.sheet.outline(polygon, rgba(PAPER), CASING_MM * pen.mm_px)
            pen.sheet.outline(polygon, rgba(color), OUTLINE_MM * pen.mm_px)
    entries = [
        Entry(name, COLORS.get(name, UNKNOWN), text.area(area_m2)) for name, area_m2 in areas_m2.items()
    ]
    return [Section("Building changes", text.count(count), "area", entries)]

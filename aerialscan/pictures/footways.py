"""Drawing `footways`, in the colours of its QGIS style."""

from collections.abc import Iterable

import shapely

from aerialscan.pictures import text
from aerialscan.pictures.legend import Section
from aerialscan.pictures.pen import LINES, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.tally import Tally
from aerialscan.results.styles import footways as style
from aerialscan.results.styles.palette import PAPER


def draw_footways(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    sidewalks = Tally(style.SIDEWALK_WIDTH_M, style.UNKNOWN_WIDTH)
    crossings = Tally([style.MARKED_CROSSING])
    for batch in batches:
        lines, kinds, width_m = (
            pen.parts(batch.geometry, LINES),
            batch.texts("kind"),
            batch.numbers("width_m"),
        )
        steps = [
            crossings.add(0, length_m)
            if kinds[row] == style.CROSSING_KIND
            else sidewalks.add(width_m[row], length_m)
            for row, length_m in zip(lines.feature, pen.lengths_m(lines), strict=True)
        ]
        points = [shapely.get_coordinates(line) for line in lines.in_pixels]
        for xy, step in zip(points, steps, strict=True):  # all casings first, so that lines merge at nodes
            pen.sheet.line(xy, rgba(PAPER), (step.size_mm + style.CASING_MM) * pen.mm_px)
        for xy, step in zip(points, steps, strict=True):
            pen.sheet.line(xy, rgba(step.color), step.size_mm * pen.mm_px)
    entries = sidewalks.entries(text.length) + (crossings.entries(text.length) if crossings.total else [])
    return [Section("Footways by width", text.length(sidewalks.total + crossings.total), "line", entries)]

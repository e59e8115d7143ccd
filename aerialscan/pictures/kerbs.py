"""Drawing `kerbs` as their QGIS style does."""

from collections.abc import Iterable

import numpy as np
import shapely

from aerialscan.pictures import text
from aerialscan.pictures.legend import Section
from aerialscan.pictures.pen import LINES, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.tally import Tally
from aerialscan.results.styles.kerbs import CASING_MM, KERB_OCCUPANCY, NO_OCCUPANCY
from aerialscan.results.styles.palette import INK


def draw_kerbs(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    kerbs = Tally(KERB_OCCUPANCY, NO_OCCUPANCY)
    # Thinner from afar, or the two sides of a street would cover each other.
    mm_px = min(pen.mm_px, max(2.5 / float(np.max(pen.view.pixel_m)), 1.2))
    for batch in batches:
        lines, occupancy = pen.parts(batch.geometry, LINES), batch.numbers("occupancy")
        steps = map(kerbs.add, occupancy[lines.feature], pen.lengths_m(lines))
        for line, step in zip(lines.in_pixels, steps, strict=True):
            for color, size_mm in ((INK, step.size_mm + CASING_MM), (step.color, step.size_mm)):
                pen.sheet.line(shapely.get_coordinates(line), rgba(color), size_mm * mm_px)
    return [Section("Kerbs by use", text.length(kerbs.total), "line", kerbs.entries(text.length))]

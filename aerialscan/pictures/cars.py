"""Drawing `cars` as their QGIS style does: dots from afar, and from near true in size and heading."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import shapely

from aerialscan.pictures import text
from aerialscan.pictures.legend import Entry, Section
from aerialscan.pictures.pen import POINTS, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import Rgba, rgba
from aerialscan.pictures.view import metres_per_pixel
from aerialscan.results.styles import palette

_COARSEST_PIXEL_M = 0.6
"""Beyond this a car is too few pixels for its shape to show."""
_MOST_COLORS = 7
_INK = rgba(palette.INK)
_BODY_M, _WINDSCREEN_M = np.array(palette.CAR_BODY), np.array(palette.CAR_WINDSCREEN)


def draw_cars(pen: Pen, batches: Iterable[Features]) -> list[Section]:
    counts: Counter[str] = Counter()
    paint_sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for batch in batches:
        cars = pen.parts(batch.geometry, POINTS)
        codes, names = batch.texts("rgb"), batch.texts("color")
        paints = [_paint(codes[index]) for index in cars.feature]
        frames = _frames_px(pen, cars.on_map, batch.numbers("orientation")[cars.feature])
        for centre, frame, paint in zip(shapely.get_coordinates(cars.in_pixels), frames, paints, strict=True):
            _draw(pen, centre, frame, paint)
        for index, paint in zip(cars.feature, paints, strict=True):
            counts[names[index]] += 1
            paint_sums[names[index]] += paint[:3]

    named = [(name, count) for name, count in counts.most_common() if name][:_MOST_COLORS]
    entries = [
        Entry(name, "#" + (paint_sums[name] / count).astype(np.uint8).tobytes().hex(), text.count(count))
        for name, count in named
    ]
    if rest := counts.total() - sum(count for _, count in named):
        entries.append(Entry("other", palette.UNKNOWN, text.count(rest)))
    total = Section("Cars", text.count(counts.total()), "dot", [])
    return [total, Section("Car colours", "", "dot", entries, is_detail=True)] if named else [total]


def _frames_px(pen: Pen, points: np.ndarray, orientation_deg: np.ndarray) -> np.ndarray:
    """For each car, a metre to its right and a metre ahead, in pixels. Not a number for a dot."""
    if pen.view.pixel_m.max() > _COARSEST_PIXEL_M or not len(points):
        return np.full((len(points), 2, 2), np.nan)
    sin, cos = np.sin(np.radians(orientation_deg)), np.cos(np.radians(orientation_deg))
    on_ground = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    return on_ground @ np.linalg.inv(metres_per_pixel(pen.view, shapely.get_coordinates(points)))


def _draw(pen: Pen, centre: np.ndarray, frame: np.ndarray, paint: Rgba) -> None:
    if np.isnan(frame[0, 0]):
        # Smaller from afar, or a city's cars would hide the city.
        diameter_px = np.clip(3.5 / pen.view.pixel_m[0], 0.6 * pen.mm_px, 1.4 * pen.mm_px)
        pen.sheet.dot(centre, _INK, diameter_px)
        pen.sheet.dot(centre, paint, 0.72 * diameter_px)
        return
    body = centre + _BODY_M @ frame
    dark = max(paint[:3]) < 255 * palette.DARK_PAINT
    pen.sheet.shape(body, paint)
    pen.sheet.shape(centre + _WINDSCREEN_M @ frame, rgba(palette.PALE_GLASS if dark else palette.DARK_GLASS))
    edge = rgba(palette.PAPER) if dark and pen.over_imagery else _INK
    pen.sheet.line(np.vstack([body, body[0]]), edge, 0.15 * pen.mm_px)


@lru_cache(maxsize=4096)
def _paint(code: str) -> Rgba:
    return rgba(code if re.fullmatch(palette.PAINT_PATTERN, code) else palette.UNKNOWN)

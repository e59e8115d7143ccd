"""Names on a map, as SVG text, so that the browser's fonts show any script, and sharply in print.

Placing is greedy: the most important name comes first, and takes the first free place among its candidates.
"""

import math
import unicodedata
from collections.abc import Iterator

import numpy as np
import shapely
from shapely import affinity

from aerialscan.pages.study.markup import Markup, tag
from aerialscan.pages.study.names import shortened

SIZE_PX = 27
"""As in the style sheet."""
_MOST_STREETS, _MOST_NAMES, _MOST_TRIED = 25, 70, 300
_LONGEST_NAME = 36
_SMALLEST_AREA_PX = 150
_PLACES_ALONG = (0.5, 0.35, 0.65, 0.2, 0.8)
_SHORTEST_LINE = 0.6
"""As a share of its name's length."""


class Lettering:
    """Everything is in the map's pixels."""

    def __init__(self, width: int, height: int) -> None:
        self._frame = shapely.box(0, 0, width, height)
        self._taken: list[shapely.Geometry] = []
        self.texts: list[Markup] = []

    def along_lines(self, names: np.ndarray, lines: np.ndarray) -> None:
        """Each name once, on the longest run of its lines that has room. Long streets come first."""
        distinct, street = np.unique(names, return_inverse=True)
        lengths = np.bincount(street, shapely.length(lines), len(distinct))
        for index in np.argsort(-lengths, kind="stable")[:_MOST_TRIED]:
            if len(self.texts) >= _MOST_STREETS:
                return
            if name := shortened(distinct[index], _LONGEST_NAME):
                runs = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines[street == index])))
                self._place(name, _places_along(runs, _length_px(name)), "street")

    def on_areas(self, names: np.ndarray, polygons: np.ndarray) -> None:
        """Each name once, the largest area first. A speck gets none."""
        area_px, seen = shapely.area(polygons), set()
        for index in np.argsort(-area_px, kind="stable")[:_MOST_TRIED]:
            name = shortened(names[index], _LONGEST_NAME)
            if name and name not in seen and area_px[index] >= _SMALLEST_AREA_PX:
                seen.add(name)
                x, y = polygons[index].representative_point().coords[0]
                offsets = ((0, 0), (0, -1), (0, 1), (-2, 0), (2, 0))
                self._place(name, ((x + dx * SIZE_PX, y + dy * SIZE_PX, 0) for dx, dy in offsets), "place")

    def _place(self, name: str, candidates: Iterator[tuple[float, float, float]], style: str) -> None:
        if len(self.texts) >= _MOST_NAMES:
            return
        half_length, half_height = _length_px(name) / 2 + 4, 0.6 * SIZE_PX
        for x, y, degrees in candidates:
            upright = shapely.box(x - half_length, y - half_height, x + half_length, y + half_height)
            outline = affinity.rotate(upright, degrees)
            if self._frame.covers(outline) and not any(map(outline.intersects, self._taken)):
                self._taken.append(outline)
                transform = f"translate({x:.0f} {y:.0f}) rotate({degrees:.0f})"
                self.texts.append(tag("text", name, transform=transform, class_=style))
                return


def _places_along(runs: np.ndarray, length_px: float) -> Iterator[tuple[float, float, float]]:
    """The middle and the angle of chords as long as the name, where the line is nearly straight."""
    for run in sorted(runs, key=lambda run: -run.length):
        span_px = min(length_px, run.length)
        if span_px < _SHORTEST_LINE * length_px:
            return
        for share in _PLACES_ALONG:
            steps_px = share * (run.length - span_px) + np.array([0, span_px / 2, span_px])
            start, middle, end = shapely.get_coordinates(shapely.line_interpolate_point(run, steps_px))
            if math.dist(middle, (start + end) / 2) < SIZE_PX / 2 and math.dist(start, end) > 0.9 * span_px:
                right, down = end - start
                x, y = (start + 2 * middle + end) / 4
                yield x, y, (math.degrees(math.atan2(down, right)) + 90) % 180 - 90


def _length_px(name: str) -> float:
    """An estimate, since the font is the reader's."""
    ems = (
        1 if unicodedata.east_asian_width(letter) in "WF" else 0.72 if letter.isupper() else 0.56
        for letter in name
    )
    return SIZE_PX * sum(ems)

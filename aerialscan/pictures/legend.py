"""The panel beside the map: title, legend with totals, scale bar and north arrow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely
from PIL import Image, ImageDraw

from aerialscan.geo.grid import Grid
from aerialscan.pictures.sheet import Sheet, rgba
from aerialscan.pictures.text import Font
from aerialscan.pictures.view import north_px
from aerialscan.results.styles.palette import INK, PAPER

Mark = Literal["area", "outline", "line", "dot"]

_FAINT, _RULE = "#5f6773", "#d5d9df"
# The layout is in ems, the height of the lettering.
_WIDTH, _MARGIN, _TITLE, _HEADING, _ROW, _FOOT = 19.0, 1.5, 3.6, 3.2, 1.6, 6.0
_LONGEST_BAR = 11


@dataclass(frozen=True)
class Entry:
    label: str
    color: str
    total: str
    opacity: float = 1


@dataclass(frozen=True)
class Section:
    heading: str
    total: str
    mark: Mark
    entries: Sequence[Entry]
    is_detail: bool = False
    """Details come after all that a study is about."""


def em_px(view: Grid) -> float:
    """The size of lettering and of lines, which grow with the picture."""
    return max(12, max(view.width, view.height) / 75)


def scale_bar_m(longest_m: float) -> float:
    power = 10.0 ** math.floor(math.log10(longest_m))
    return next(step * power for step in (5, 2, 1) if step * power <= longest_m)


def with_legend(map_picture: Image.Image, view: Grid, title: str, sections: Sequence[Section]) -> Image.Image:
    """The map keeps the top left corner, so its pixels are those of `view`."""
    em = em_px(view)
    needed = _TITLE + sum(_HEADING + _ROW * len(section.entries) for section in sections) + _FOOT
    panel = _Panel(em, max(view.height, math.ceil(needed * em)))
    panel.title(title)
    for section in sections:
        panel.section(section)
    panel.scale_bar(float(view.pixel_m[0]))
    if (north := north_px(view)) is not None:
        panel.north_arrow(north)
    panel.marks.paste_on(panel.image)
    picture = Image.new("RGB", (view.width + panel.image.width, panel.image.height), PAPER)
    picture.paste(map_picture)
    picture.paste(panel.image, (view.width, 0))
    return picture


class _Panel:
    def __init__(self, em: float, height_px: int) -> None:
        self.image = Image.new("RGB", (round(_WIDTH * em), height_px), PAPER)
        self.marks = Sheet(*self.image.size)
        self._draw = ImageDraw.Draw(self.image)
        self._em, self._y = em, _TITLE * em
        self._left, self._right = round(_MARGIN * em), round((_WIDTH - _MARGIN) * em)
        self._regular, self._bold = Font(em), Font(em, bold=True)
        self._draw.line([0, 0, 0, height_px], _RULE)

    def title(self, title: str) -> None:
        width = self._right - self._left
        fonts = [Font(scale * self._em, bold=True) for scale in (1.35, 1.15, 1)]
        font = next((f for f in fonts if not f.fitted(title, width).endswith("…")), fonts[-1])
        self._draw.text((self._left, 2.8 * self._em), font.fitted(title, width), INK, font.face, "ls")

    def section(self, section: Section) -> None:
        self._y += _HEADING * self._em
        self._row(self._left, self._y - 0.9 * self._em, section.heading, section.total, self._bold, INK)
        rule_y = round(self._y - 0.35 * self._em)
        self._draw.line([self._left, rule_y, self._right, rule_y], _RULE)
        for entry in section.entries:
            self._y += _ROW * self._em
            baseline = self._y - 0.4 * self._em
            self._mark(section.mark, entry, np.array([self._left + self._em / 2, baseline - 0.36 * self._em]))
            self._row(self._left + 1.7 * self._em, baseline, entry.label, entry.total, self._regular, _FAINT)

    def scale_bar(self, pixel_m: float) -> None:
        length_m = scale_bar_m(_LONGEST_BAR * self._em * pixel_m)
        left, right = self._left, self._left + round(length_m / pixel_m) - 1
        bottom = round(self.image.height - 1.8 * self._em)
        top = bottom - round(0.4 * self._em)
        self._draw.rectangle([left, top, right, bottom], PAPER, INK)
        self._draw.rectangle([left, top, (left + right) // 2, bottom], INK)
        label = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:,.0f} km"
        self._draw.text((left, top - 0.5 * self._em), label, INK, self._regular.face, "ls")

    def north_arrow(self, north: np.ndarray) -> None:
        centre = np.array([self._right - 1.2 * self._em, self.image.height - 2.8 * self._em])
        axes = self._em * np.array([[-north[1], north[0]], north])
        corners = np.array([(0, 0.7), (0.55, -1), (0, -0.6), (-0.55, -1)])
        self.marks.shape(centre + corners @ axes, rgba(INK))
        self._draw.text((centre + 1.4 * axes[1]).tolist(), "N", INK, self._bold.face, "mm")

    def _row(
        self, left: float, baseline: float, label: str, total: str, font: Font, total_color: str
    ) -> None:
        total = font.fitted(total, self._right - left)
        room = self._right - left - font.face.getlength(total) - self._em / 2
        self._draw.text((left, baseline), font.fitted(label, room), INK, font.face, "ls")
        self._draw.text((self._right, baseline), total, total_color, font.face, "rs")

    def _mark(self, mark: Mark, entry: Entry, centre: np.ndarray) -> None:
        em, color = self._em, entry.color
        square = shapely.box(*(centre - em / 2), *(centre + em / 2))
        if mark == "dot":
            self.marks.dot(centre, rgba(INK), 0.85 * em)
            self.marks.dot(centre, rgba(color), 0.75 * em)
        elif mark == "line":
            self.marks.line(centre + [(-0.4 * em, 0), (0.4 * em, 0)], rgba(color), 0.3 * em)
        elif mark == "outline":
            self.marks.outline(square, rgba(color), 0.1 * em)
        else:
            self.marks.area(square, rgba(color, entry.opacity))

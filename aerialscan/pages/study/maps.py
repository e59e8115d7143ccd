"""A study's maps: a picture of a fixed size, however large the result, with names, scale and legend."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas
import shapely
from affine import Affine
from PIL import Image

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid, transformed
from aerialscan.geo.ground import reproject
from aerialscan.pages.embedding import picture_url
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.imagery import Imagery
from aerialscan.pages.study.lettering import Lettering
from aerialscan.pages.study.markup import Markup, joined, tag
from aerialscan.pages.study.request import StudyRequest
from aerialscan.pictures import scenes
from aerialscan.pictures.legend import Section, scale_bar_m
from aerialscan.pictures.pen import LINES, POLYGONS, Pen
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult, Features
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.view import choose_view, north_px
from aerialscan.results.contract import KERBS, STREETS, LayerSpec
from aerialscan.results.styles.palette import INK, Step

Painter = Callable[[Pen], list[Section]]

_SIZE_PX, _LEAST_SIDE_PX = 1500, 500
_TALL = 0.8
"""A map that is narrower than this share of its height has its legend beside it."""
_CLOSE_UP_M = 400
_CLOSE_UP_FROM_M = 1200
"""In a wider map, the two kerbs of a street run together."""
_SCALE_BAR_PX, _FOOT_PX = 260, 76


class _Base(NamedTuple):
    view: Grid
    picture: Image.Image


class Atlas:
    """Makes maps of one extent.

    `basis` is the result whose imagery and street names they show, and `scanned` is how it is drawn. That is
    the result itself or, for a comparison, that of its last date.
    """

    def __init__(
        self, contents: Contents, basis: Contents, scanned: DrawnResult, request: StudyRequest
    ) -> None:
        self._contents, self._basis, self._scanned, self._credit = contents, basis, scanned, request.credit
        self.ground = scanned.ground
        self.imagery = Imagery(scanned, request.image, not request.no_imagery)
        self._features: dict[LayerSpec, Features] = {}
        if request.image and self._view and not scenes.in_view(self.imagery.scenes, self._view):
            raise SceneError(
                f"{request.image[0]} does not show the ground of {contents.file.path}: "
                "name the right scene with --image, or use --no-imagery"
            )

    @property
    def is_on_last_date(self) -> bool:
        return self._basis is not self._contents and bool(self.imagery.scenes) and not self.imagery.are_given

    def features(self, layer: LayerSpec, **fields: object) -> Features:
        """A layer in the maps' CRS, with these fields in place of its own."""
        if layer not in self._features:
            holder = self._contents if self._contents.has(layer) else self._basis
            rows, crs = holder.rows(layer), holder.file.crs(layer)
            moved = reproject(rows.geometry.to_numpy(), crs or self.ground.crs, self.ground.crs)
            shapes = shapely.make_valid(moved, method="structure", keep_collapsed=False)
            self._features[layer] = Features(shapes, pandas.DataFrame(rows))
        features = self._features[layer]
        return replace(features, fields=features.fields.assign(**fields))

    def maps(
        self,
        caption: str,
        painters: Sequence[Painter],
        named: tuple[LayerSpec, pandas.Series] | None = None,
        close_up: LayerSpec | None = None,
    ) -> Markup:
        """The whole ground and, if that is large, the part where the layer `close_up` is densest.

        `named` gives names to write on the areas of a layer.
        """
        if not self._view:
            return Markup()
        figures = [self._figure(self._whole, caption, painters, named)]
        if close_up and (view := self._densest_view(close_up)):
            part = _Base(view, self.imagery.picture(view))
            figures.append(self._figure(part, f"{caption}: a closer look at one busy part", painters, named))
        return joined(figures)

    @cached_property
    def _view(self) -> Grid | None:
        """None if nothing has a place. A corridor gets margins, or it would have no room for a scale."""
        if not self._scanned.extent():
            return None
        view = choose_view(self._scanned, Request(size=_SIZE_PX))
        width, height = max(view.width, _LEAST_SIDE_PX), max(view.height, _LEAST_SIDE_PX)
        margins = Affine.translation((view.width - width) / 2, (view.height - height) / 2)
        return Grid(width, height, view.transform @ margins, view.ground)

    @cached_property
    def _whole(self) -> _Base:
        assert self._view
        return _Base(self._view, self.imagery.picture(self._view))

    def _densest_view(self, layer: LayerSpec) -> Grid | None:
        assert self._view
        pixel_m = float(self._view.pixel_m.max())
        middles = shapely.centroid(self.features(layer).geometry)
        xy = shapely.get_coordinates(transformed(middles, ~self._view.transform))
        xy = xy[((xy >= 0) & (xy <= (self._view.width, self._view.height))).all(1)]
        if pixel_m * _SIZE_PX < _CLOSE_UP_FROM_M or not len(xy):
            return None
        side_px = _CLOSE_UP_M / pixel_m
        cell = np.unique(xy // side_px, axis=0, return_inverse=True)[1].ravel()
        x, y = xy[cell == np.bincount(cell).argmax()].mean(0)
        width, height = _SIZE_PX, round(0.7 * _SIZE_PX)
        zoom = (
            Affine.translation(x, y)
            @ Affine.scale(side_px / width)
            @ Affine.translation(-width / 2, -height / 2)
        )
        return Grid(width, height, self._view.transform @ zoom, self.ground)

    def _figure(
        self,
        base: _Base,
        caption: str,
        painters: Sequence[Painter],
        named: tuple[LayerSpec, pandas.Series] | None,
    ) -> Markup:
        view, picture, sections = base.view, base.picture.copy(), []
        for paint in painters:
            pen = Pen(view, over_imagery=bool(self.imagery.scenes))
            sections += paint(pen)
            pen.sheet.paste_on(picture)
        drawing = tag(
            "svg",
            tag("image", href=picture_url(picture), width=view.width, height=view.height),
            *self._names(pen, named),
            _scale_and_north(view),
            viewBox=f"0 0 {view.width} {view.height + _FOOT_PX}",
            role="img",
            aria_label=caption,
        )
        credit = [tag("p", self._credit, class_="credit")] if self._credit else []
        key = tag("div", *_legend(sections), *credit, class_="legend")
        return tag(
            "figure",
            tag("figcaption", caption),
            drawing,
            key,
            class_="tall" if view.width < _TALL * _SIZE_PX else "wide",
            style=f"--width: {view.width / _SIZE_PX:.3f}; --height: {view.height / _SIZE_PX:.3f}",
        )

    def _names(self, pen: Pen, named: tuple[LayerSpec, pandas.Series] | None) -> list[Markup]:
        lettering = Lettering(pen.view.width, pen.view.height)
        streets = next(filter(self._basis.has, (STREETS, KERBS)), None)
        # The numbers of another result's streets would match none of this study's tables.
        if streets and (self._basis is self._contents or self._basis.has_names(streets)):
            lines = pen.parts(self.features(streets).geometry, LINES)
            lettering.along_lines(self._basis.names(streets).to_numpy()[lines.feature], lines.in_pixels)
        if named:
            layer, names = named
            areas = pen.parts(self.features(layer).geometry, POLYGONS)
            lettering.on_areas(names.to_numpy()[areas.feature], areas.in_pixels)
        return lettering.texts


def draw_lines(pen: Pen, geometry: np.ndarray, steps: Sequence[Step]) -> None:
    """Each in its step's colour, and thinner from afar, or a city's lines would hide the city."""
    lines = pen.parts(geometry, LINES)
    mm_px = pen.mm_px * float(np.clip(0.5 / pen.view.pixel_m.max(), 0.4, 1.4))
    drawn = [(shapely.get_coordinates(line), steps[row]) for row, line in lines]
    drawn.sort(key=lambda line: line[1].size_mm)
    for points, step in drawn:  # all casings first, so that lines merge where they meet
        pen.sheet.line(points, rgba(INK), (step.size_mm + 0.3) * mm_px)
    for points, step in drawn:
        pen.sheet.line(points, rgba(step.color), step.size_mm * mm_px)


def _scale_and_north(view: Grid) -> Markup:
    pixel_m = float(view.pixel_m[0])
    length_m = scale_bar_m(_SCALE_BAR_PX * pixel_m)
    bar_px, north = length_m / pixel_m, north_px(view)
    label = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:,.0f} km"
    marks = [
        tag("path", d=f"M2 46v12h{bar_px:.1f}v-12", class_="bar"),
        tag("text", label, x=f"{bar_px / 2:.0f}", y=32),
    ]
    if north is not None:
        turn = f"translate({view.width - 36} 42) rotate({math.degrees(math.atan2(north[0], -north[1])):.0f})"
        arrow = tag("path", d="M0 -4l11 32l-11 -9l-11 9z"), tag("text", "N", y=-18)
        marks.append(tag("g", *arrow, transform=turn))
    return tag("g", *marks, transform=f"translate(0 {view.height})")


def _legend(sections: Iterable[Section]) -> list[Markup]:
    """Swatches are SVG, since browsers print no background colours by default."""

    def swatch(section: Section, color: str, opacity: float) -> Markup:
        shapes = {
            "dot": tag("circle", cx=9, cy=6, r=4.5, fill=color),
            "line": tag("rect", x=0.5, y=3.5, width=17, height=5, rx=2.5, fill=color),
            "area": tag("rect", x=2, y=0.5, width=14, height=11, fill=color, fill_opacity=opacity),
            "outline": tag("rect", x=2, y=1, width=14, height=10, fill="none", style=f"stroke: {color}"),
        }
        return tag("svg", shapes[section.mark], viewBox="0 0 18 12", aria_hidden="true")

    return [
        tag(
            "p",
            tag("b", section.heading),
            *(tag("span", swatch(section, one.color, one.opacity), one.label) for one in section.entries),
        )
        for section in sections
        if section.entries
    ]

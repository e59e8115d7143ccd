"""From a result file to the finished picture."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from aerialscan.errors import SceneError, UsageError
from aerialscan.geo.grid import Grid
from aerialscan.imagery.scene import Scene
from aerialscan.pictures import backdrop, png, scenes
from aerialscan.pictures.layers import painters
from aerialscan.pictures.legend import Section, with_legend
from aerialscan.pictures.pen import POLYGONS, Pen
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.view import choose_view
from aerialscan.results.files import check_new
from aerialscan.results.styles.palette import PAPER

log = logging.getLogger(__name__)

LAND = "#f1efe8"
"""Ground that was scanned, where no imagery is drawn. The rest is left white."""


def draw_preview(path: Path, output: Path | None, request: Request, overwrite: bool = False) -> Image.Image:
    if output and output.suffix.lower() != ".png":
        raise UsageError(f"-o {output} is not a PNG: give a name that ends in .png")
    result, images = DrawnResult(path, request), request.image
    if output:
        if output.is_file():
            png.refuse_scenes(output, scenes.inputs(result, request))
        check_new(output, overwrite)
    if images:
        view, shown = _view_with(
            [scenes.open_like(image, result, request) for image in images], result, request
        )
    else:
        view = choose_view(result, request)
        recorded = [] if request.no_imagery else scenes.open_recorded(result, view, request)
        shown = _checked(recorded, result, view)
        if len(shown) < len(recorded):
            astray = next(scene for scene in recorded if scene not in shown)
            log.warning("%s is not where %s has it: if it lacks a CRS, give --crs", astray.source, path)
    with backdrop.block_cache(shown):
        picture = _draw(result, view, shown, request.title)
    if output:
        png.save(picture, output)
    return picture


def draw_scanned(path: Path, scanned: Sequence[Scene]) -> Image.Image:
    """The whole of a file that these scenes were just scanned into."""
    result = DrawnResult(path, Request())
    view, shown = _view_with(scanned, result, Request())
    return _draw(
        result, view, [*shown, *scenes.in_view(list(scenes.open_others(result, view, scanned)), view)]
    )


def draw_map(result: DrawnResult, view: Grid, shown: Sequence[Scene]) -> tuple[Image.Image, list[Section]]:
    """The map alone, and the legend's sections with the totals of what is in view."""
    picture = _land(result, view)
    sections: list[Section] = []
    backdrop.paste_imagery(picture, view, shown)
    for layer in result.layers:
        pen = Pen(view, over_imagery=bool(shown))
        sections[:0] = painters(result.classes)[layer](pen, result.batches(layer, view))
        pen.sheet.paste_on(picture)
        del pen  # or two sheets would be in memory at once
    return picture, sorted(sections, key=lambda section: section.is_detail)


def _draw(result: DrawnResult, view: Grid, shown: Sequence[Scene], title: str | None = None) -> Image.Image:
    picture, sections = draw_map(result, view, shown)
    return with_legend(picture, view, result.path.stem if title is None else title, sections)


def _view_with(given: Sequence[Scene], result: DrawnResult, request: Request) -> tuple[Grid, list[Scene]]:
    """A file that does not say what it covers counts as covering these scenes."""
    if any(row.geometry for row in result.coverage):
        view = choose_view(result, request)
    else:
        # Checked before the scenes widen the view, which would then always hold them.
        if result.extent() and not request.bbox:
            _checked(given, result, choose_view(result, request))
        outlines = [shape for scene in given if (shape := scenes.outline(scene, result.ground))]
        view = choose_view(result, request, tuple(shapely.total_bounds(outlines)) if outlines else None)
    return view, _checked(given, result, view)


def _checked(given: Sequence[Scene], result: DrawnResult, view: Grid) -> list[Scene]:
    shown = scenes.in_view(given, view)
    if given and not shown:
        raise SceneError(
            f"{given[0].source} does not show the ground that is drawn of {result.path}: "
            "name the right scene with --image, or its CRS with --crs, or draw with --no-imagery"
        )
    return shown


def _land(result: DrawnResult, view: Grid) -> Image.Image:
    covered = [row.geometry for row in result.coverage if row.geometry]
    picture = Image.new("RGB", (view.width, view.height), PAPER if covered else LAND)
    if covered:
        pen = Pen(view, over_imagery=False)
        for _, polygon in pen.parts(np.array(covered), POLYGONS):
            pen.sheet.area(polygon, rgba(LAND))
        pen.sheet.paste_on(picture)
    return picture

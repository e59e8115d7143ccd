"""Finding and opening the scenes that a result was made from."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import shapely

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground
from aerialscan.imagery.scene import ReadOptions, Scene, checked_crs, open_scene
from aerialscan.imagery.sources import Source
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import Result

log = logging.getLogger(__name__)


def recorded_sources(result: Result, view: Grid | None = None) -> list[Source]:
    """The scenes that `coverage` names, or those of them that are in view."""
    seen = view and view.outline(view.ground.crs)
    rows = (row for row in result.coverage if not seen or not row.geometry or seen.intersects(row.geometry))
    return [_located(name, result.path) for name in dict.fromkeys(row.source for row in rows) if name]


def open_recorded(result: Result, view: Grid, request: Request) -> list[Scene]:
    if not any(row.source for row in result.coverage):
        log.warning("%s names no scene, so its layers are drawn alone: name one with --image", result.path)
    try:
        return [open_like(source, result, request) for source in recorded_sources(result, view)]
    except SceneError as error:
        raise SceneError(
            f"{error}. {result.path} was made from that scene: "
            "--image names another place for it, and --no-imagery draws without it"
        ) from None


def open_others(result: Result, view: Grid, scenes: Sequence[Scene]) -> Iterator[Scene]:
    """What earlier runs scanned into the same file. The present run does not fail for them."""
    present = {scene.source.relative_to(result.path.parent) for scene in scenes}
    for source in recorded_sources(result, view):
        if source.relative_to(result.path.parent) not in present:
            try:
                yield open_like(source, result, Request())
            except SceneError as error:
                log.warning("The preview of %s lacks some imagery: %s", result.path, error)


def open_like(source: Source, result: Result, request: Request) -> Scene:
    """Open a scene as the scan did. The result shows which --crs or --gsd that had."""
    ground = result.ground
    if not ground.crs:
        return open_scene(source, ReadOptions(None, ground.flat_unit_m, request.bands))
    try:
        return open_scene(source, ReadOptions(checked_crs(request.crs), request.gsd, request.bands))
    except SceneError as error:
        if request.crs or "--crs" not in str(error):
            raise
    return open_scene(source, ReadOptions(ground.crs, None, request.bands))


def outline(scene: Scene, ground: Ground) -> shapely.Polygon | None:
    """In the result's coordinates, or None if the scene cannot be placed in them."""
    own = scene.grid.ground
    if own.flat_unit_m or ground.flat_unit_m:
        alike = own.flat_unit_m and ground.flat_unit_m and bool(own.crs) == bool(ground.crs)
        return scene.grid.outline(own.crs) if alike else None
    shape = scene.grid.outline(ground.crs)
    return shape if shape.is_valid else None


def in_view(scenes: Sequence[Scene], view: Grid) -> list[Scene]:
    seen = view.outline(view.ground.crs)
    return [scene for scene in scenes if seen.intersects(outline(scene, view.ground))]


def _located(name: str, result: Path) -> Source:
    """Where the file says, or else beside it, since people move a result together with its scene."""
    if Source(name).is_url:
        return Source(name)
    folder = result.resolve().parent
    places = (result.parent.resolve() / name, folder / name, folder / Path(name).name)
    sources = [Source(os.path.normpath(place)) for place in places]
    return next((s for s in sources if s.archive or os.path.exists(s.address)), sources[0])

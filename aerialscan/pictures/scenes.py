"""Finding and opening the scenes that a result was made from."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import shapely

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground
from aerialscan.imagery.area import PlacedArea
from aerialscan.imagery.placing import MissingCRSError
from aerialscan.imagery.scene import ReadOptions, Scene, checked_crs, open_scene
from aerialscan.imagery.sources import Source
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult

log = logging.getLogger(__name__)


def recorded_sources(result: DrawnResult, view: Grid | None = None) -> dict[Source, tuple[int, ...] | None]:
    """The scenes that `coverage` names, or those of them that are in view, each with its scanned bands."""
    seen = view and view.outline(view.ground.crs)
    rows = (row for row in result.coverage if not seen or not row.geometry or seen.intersects(row.geometry))
    bands_by_name = {row.source: row.provenance.bands for row in rows if row.source}
    return {_located(name, result.path): _as_rgb(bands) for name, bands in bands_by_name.items()}


def _as_rgb(bands: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """A scan of one band records it once."""
    if not bands or len(bands) not in (1, 3) or min(bands) < 1:
        return None
    return bands if len(bands) == 3 else bands * 3


def open_recorded(result: DrawnResult, view: Grid, request: Request) -> list[Scene]:
    if not any(row.source for row in result.coverage):
        log.warning("%s names no scene, so its layers are drawn alone: name one with --image", result.path)
    try:
        return [
            open_like(source, result, request, bands)
            for source, bands in recorded_sources(result, view).items()
        ]
    except SceneError as error:
        raise SceneError(
            f"{error}. {result.path} was made from that scene: "
            "--image names another place for it, and --no-imagery draws without it"
        ) from None


def open_others(result: DrawnResult, view: Grid, scenes: Sequence[Scene]) -> Iterator[Scene]:
    """What earlier runs scanned into the same file. The present run does not fail for them."""
    present = {scene.source.relative_to(result.path.parent) for scene in scenes}
    for source, bands in recorded_sources(result, view).items():
        if source.relative_to(result.path.parent) not in present:
            try:
                yield open_like(source, result, Request(), bands)
            except SceneError as error:
                log.warning("The preview of %s lacks some imagery: %s", result.path, error)


def inputs(result: DrawnResult, request: Request) -> list[Source]:
    """All the imagery that the result or the request names, and the files behind a VRT."""
    sources = [*request.image, *recorded_sources(result)]
    for source in [source for source in sources if source.name.lower().endswith(".vrt") and source.file]:
        with suppress(SceneError):
            sources += [Source(str(file)) for file in open_like(source, result, request).files]
    return sources


def open_like(
    source: Source, result: DrawnResult, request: Request, scanned_bands: tuple[int, ...] | None = None
) -> Scene:
    """Open a scene as the scan did. The result shows which --crs or --gsd that had."""
    ground, bands = result.ground, request.bands or scanned_bands
    if ground.crs and source.service and (covered := [r.geometry for r in result.coverage if r.geometry]):
        pixel_m = min(row.pixel_m or ReadOptions.pixel_m for row in result.coverage)
        area = PlacedArea(covered, ground.crs)
        return open_scene(source, ReadOptions(ground.crs, None, bands, area=area, pixel_m=pixel_m))
    if not ground.crs:
        return open_scene(source, ReadOptions(None, ground.flat_unit_m, bands))
    with suppress(MissingCRSError):
        scene = open_scene(source, ReadOptions(checked_crs(request.crs), request.gsd, bands))
        if ground.flat_unit_m or not scene.grid.ground.flat_unit_m:
            return scene
    return open_scene(source, ReadOptions(ground.crs, None, bands))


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
    recorded, folder = Source(name), result.resolve().parent
    places = (
        recorded.resolved_from(result.parent.resolve()),
        recorded.resolved_from(folder),
        recorded.with_path(lambda path: str(folder / Path(path).name)),
    )
    return next((source for source in places if not source.missing), places[0])

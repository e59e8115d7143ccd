"""The scanned imagery at any place of a result, as small pictures with nothing drawn on them."""

from collections.abc import Sequence

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio.transform import from_bounds

from aerialscan.analysis.review.subject import Subject
from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.pictures import backdrop, scenes
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult
from aerialscan.results.contract import CARS

_USUAL_PIXEL_M = 0.15


class Views:
    """Scenes are opened when first seen. `images` stand in for those that the result names."""

    def __init__(self, subject: Subject, images: Sequence[Source] = ()) -> None:
        self._subject, self._request = subject, Request(image=tuple(images), layers=(CARS.name,))
        self._result = DrawnResult(subject.file.path, self._request)
        rows = subject.file.coverage(CARS)
        # A result may also name the scenes of another layer, which can be of another date.
        of_cars = {row.source for row in rows}
        self._result.coverage = [row for row in self._result.coverage if row.source in of_cars]
        self._scanned = {row.provenance.imagery for row in rows}
        self._bands = next(iter(scenes.recorded_sources(self._result).values()), None)
        self.pixel_m = min(row.pixel_m or _USUAL_PIXEL_M for row in rows)
        """Of the finest scene."""
        self._opened: dict[Source, Scene] = {}

    def picture(self, area: shapely.Polygon, pixel_m: float) -> Image.Image:
        """Of an upright box on the plane, as RGBA. Scanned ground may have gaps, so it can be blank."""
        view = self._view(area, pixel_m)
        shown = self._scenes_in(view)
        picture = Image.new("RGBA", (view.width, view.height))
        with backdrop.block_cache(shown):
            backdrop.paste_imagery(picture, view, shown)
        if not shown and self._subject.scanned_part(area).area:
            raise SceneError(
                f"no imagery shows a place that {self._result.path} was scanned at: "
                "name all of its scenes with --image"
            )
        return picture

    def _view(self, area: shapely.Polygon, pixel_m: float) -> Grid:
        left, bottom, right, top = area.bounds
        size = round((right - left) / pixel_m), round((top - bottom) / pixel_m)
        plane, transform = self._subject.plane, from_bounds(*area.bounds, *size)
        if unit_m := plane.ground.flat_unit_m:
            return Grid(*size, Affine.scale(1 / unit_m) @ transform, plane.ground)
        return Grid(*size, transform, Ground(plane.local_crs))

    def _scenes_in(self, view: Grid) -> list[Scene]:
        ground = self._result.ground
        outline = self._subject.plane.to_map(np.array([view.outline(view.ground.crs)]), view.ground)[0]
        left, bottom, right, top = outline.bounds
        on_map = Grid(1, 1, Affine(right - left, 0, left, 0, bottom - top, top), ground)
        sources = dict.fromkeys(self._request.image, self._bands) or scenes.recorded_sources(
            self._result, on_map
        )
        return scenes.in_view([self._scene(*source) for source in sources.items()], on_map)

    def _scene(self, source: Source, bands: tuple[int, ...] | None) -> Scene:
        if source not in self._opened:
            path = self._result.path
            try:
                scene = scenes.open_like(source, self._result, self._request, bands)
            except SceneError as error:
                raise SceneError(f"{error}. {path} was made from that scene: name it with --image") from None
            if not (self._request.image or scene.extract or self._scanned & {scene.identity, None}):
                raise SceneError(
                    f"{source} has changed since {path} was made from it: scan it again or, if it "
                    "still shows the same picture, name it with --image"
                )
            self._opened[source] = scene
        return self._opened[source]

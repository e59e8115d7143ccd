"""The imagery beneath a study's maps. The figures do not depend on it, so a study can do without."""

import logging
from collections.abc import Sequence

from PIL import Image, ImageEnhance

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.pictures import backdrop, scenes
from aerialscan.pictures.picture import LAND
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult
from aerialscan.results.styles.palette import PAPER

log = logging.getLogger(__name__)

_SATURATION, _VEIL = 0.6, 0.22
"""Imagery is paled, so that what is drawn on it stands out, and a print takes less ink."""


class Imagery:
    """`is_whole` is false if some was wanted and could not be shown."""

    def __init__(self, result: DrawnResult, given: Sequence[Source], is_wanted: bool) -> None:
        self._result, self.are_given = result, bool(given)
        self.is_whole = True
        self.scenes: list[Scene] = []
        if given:
            self.scenes = [scenes.open_like(source, result, Request()) for source in given]
        elif is_wanted:
            self.scenes = self._recorded()

    def picture(self, view: Grid) -> Image.Image:
        picture, shown = Image.new("RGB", (view.width, view.height), LAND), scenes.in_view(self.scenes, view)
        try:
            with backdrop.block_cache(shown):
                backdrop.paste_imagery(picture, view, shown)
        except SceneError as error:
            if self.are_given:
                raise
            self._do_without([str(error)])
        paled = ImageEnhance.Color(picture).enhance(_SATURATION)
        return Image.blend(paled, Image.new("RGB", picture.size, PAPER), _VEIL)

    def _recorded(self) -> list[Scene]:
        """Only what is still as it was scanned, since a later flight would show other cars."""
        result, opened, failures = self._result, [], []
        scanned = {row.provenance.imagery for row in result.coverage}
        for source, bands in scenes.recorded_sources(result).items():
            try:
                scene = scenes.open_like(source, result, Request(), bands)
            except SceneError as error:
                failures.append(str(error))
                continue
            # The identity of a service depends on the area that is asked of it.
            if scene.extract or scanned & {scene.identity, None}:
                opened.append(scene)
            else:
                failures.append(f"{source} has changed since it was scanned")
        if failures or not opened:
            self._do_without(failures or ["it names no scene"])
        return opened

    def _do_without(self, failures: Sequence[str]) -> None:
        self.is_whole = False
        others = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        log.warning(
            "The maps of %s lack imagery, which --image can name: %s%s",
            self._result.path,
            failures[0],
            others,
        )

"""From a box of an open dataset to 8-bit RGB that is shrunk by a whole factor, by the cheapest right way.

1. Overviews, where the file has them and they agree with its pixels.
2. JPEG tiles, shrunk while they are decoded (`jpeg_tiles`). For one halving this beats overviews.
3. All of GDAL's pixels, averaged a chunk at a time.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader

from aerialscan.geo.grid import Box, ceil_div, transformed
from aerialscan.imagery.averaging import average, average_imagery
from aerialscan.imagery.bands import any_of, masked_out
from aerialscan.imagery.datasets import GDAL_ERRORS, Datasets, forget_last_error
from aerialscan.imagery.jpeg_tiles import LARGEST_STEP, JpegTiles
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.services.tiles import Tiles

_CHUNK_PX = 1024
_USUAL_TILE_PX = 256
_PROBE_PX = 192
_PROBE_CELL_PX = 4
"""Overviews are compared in cells of this many pixels, which evens out how they were resampled."""
_MOST_MEAN_DIFFERENCE, _MOST_DIFFERENCE = 8, 60


class Decoded(NamedTuple):
    rgba: np.ndarray
    """(row, column, 4), with 255 in the fourth channel."""
    gaps: np.ndarray | None
    """Where the file says, or its values show, that it has no imagery. None for nowhere."""


class SceneDecoder:
    """Its methods take any thread's dataset of the scene."""

    def __init__(self, scene: Scene, datasets: Datasets, dataset: DatasetReader) -> None:
        self._scene = scene
        self._datasets = datasets
        self._jpeg = JpegTiles.of(dataset, scene)
        self._sound_overviews: dict[int, bool] = {}

    def decode(self, dataset: DatasetReader, box: Box, shrink: int) -> Decoded:
        """A pixel for each block of `shrink` pixels a side, from the box's corner on."""
        if shrink == 1:
            return self._at_step(dataset, box, 1)
        if not (self._jpeg and shrink == 2) and self._has_sound_overviews(dataset, shrink):
            return self._from_gdal(dataset, box, shrink)
        return self._averaged(dataset, box, shrink)

    def _averaged(self, dataset: DatasetReader, box: Box, shrink: int) -> Decoded:
        shape = ceil_div(box.height, shrink), ceil_div(box.width, shrink)
        rgba, gaps = np.zeros((*shape, 4), np.uint8), np.zeros(shape, bool)
        step = math.gcd(shrink, box.left, box.top, LARGEST_STEP) if self._jpeg else 1
        for chunk in _chunks(box, shrink):
            target = chunk.moved(-box.left, -box.top).shrunk(shrink).slices
            if self._scene.storage.stored is not None and not self._scene.stored.intersects(chunk.polygon):
                gaps[target] = True
                continue
            rgba[target], chunk_gaps = average_imagery(*self._at_step(dataset, chunk, step), shrink // step)
            if chunk_gaps is not None:
                gaps[target] = chunk_gaps
        return Decoded(rgba, gaps)

    def _at_step(self, dataset: DatasetReader, box: Box, step: int) -> Decoded:
        """Without overviews. `step` is 1 but for JPEG tiles."""
        if not self._jpeg:
            return self._from_gdal(dataset, box, 1)
        rgba = self._jpeg.read(dataset, box, step, self._datasets.kept_tiles)
        hidden = masked_out(dataset, self._scene.bands, window=box.ranges)
        if hidden is not None and step > 1:
            hidden = average(hidden * np.uint8(255), step) > 128
        return self._with_gaps(rgba, rgba.transpose(2, 0, 1)[:3], hidden, box)

    def _from_gdal(self, dataset: DatasetReader, box: Box, shrink: int) -> Decoded:
        bands, shape = self._scene.bands, (ceil_div(box.height, shrink), ceil_div(box.width, shrink))
        rgba = np.full((*shape, 4), 255, np.uint8)
        rgb = rgba.transpose(2, 0, 1)[:3]
        # GDAL would average palette indices, and weigh by an "alpha" that is infrared.
        misled = bands.palette or (ColorInterp.alpha in dataset.colorinterp and not bands.alpha)
        where = {"window": box.ranges, "resampling": Resampling.nearest if misled else Resampling.average}
        if len(bands.indexes) == 3 and not (bands.stretch or bands.nodata):
            values = dataset.read(bands.indexes, out=rgb, **where)
        else:
            values = dataset.read(bands.indexes, out_shape=shape, **where)
            for channel, band in zip(rgb, np.broadcast_to(bands.to_rgb(values), rgb.shape), strict=True):
                channel[:] = band
        return self._with_gaps(
            rgba, values, masked_out(dataset, bands, window=box.ranges, out_shape=shape), box
        )

    def _with_gaps(
        self, rgba: np.ndarray, values: np.ndarray, hidden: np.ndarray | None, box: Box
    ) -> Decoded:
        gaps = [hidden, self._scene.bands.gaps(values)]
        if self._scene.storage.stored is not None and not self._scene.stored.covers(box.polygon):
            gaps.append(~inside(self._scene.stored, box, rgba.shape[:2]))
        return Decoded(rgba, any_of(gaps))

    def _has_sound_overviews(self, dataset: DatasetReader, shrink: int) -> bool:
        if shrink not in self._sound_overviews:
            scene = self._scene
            # The levels of a JPEG or a JPEG 2000 are the file's own pixels, decoded in part.
            inherent = dataset.driver in ("JPEG", "JP2OpenJPEG") and not any(
                file.suffix.lower() in (".ovr", ".aux") for file in scene.files
            )
            self._sound_overviews[shrink] = bool(scene.storage.with_overviews) and (
                inherent or all(self._agree(dataset, probe, shrink) for probe in self._probes(shrink))
            )
        return self._sound_overviews[shrink]

    def _probes(self, shrink: int) -> Iterator[Box]:
        """Nine small boxes in each file that has overviews, or one in each where there are many files."""
        grid, areas = self._scene.grid, self._scene.storage.with_overviews
        cell_px = _PROBE_CELL_PX * shrink
        side_px = cell_px * max(2, _PROBE_PX // cell_px)
        shares = (1 / 6, 1 / 2, 5 / 6) if len(areas) < 9 else (1 / 2,)
        for area in transformed(np.array(areas), ~grid.transform):
            around = Box.around(area)
            for down in shares:
                for across in shares:
                    left = int(around.left + across * around.width) // side_px * side_px
                    top = int(around.top + down * around.height) // side_px * side_px
                    probe = Box(left, top, left + side_px, top + side_px) & grid.box
                    if not probe.empty:
                        yield probe

    def _agree(self, dataset: DatasetReader, probe: Box, shrink: int) -> bool:
        """Whether the overviews show what the pixels do. They can be blank, or an earlier picture's."""
        try:
            overview = self._from_gdal(dataset, probe, shrink)
        except GDAL_ERRORS:
            forget_last_error(dataset)
            return False
        ours, theirs = (
            average(rgba if gaps is None else rgba * ~gaps[..., None], _PROBE_CELL_PX)[..., :3].astype(int)
            for rgba, gaps in (self._averaged(dataset, probe, shrink), overview)
        )
        difference = np.abs(ours - theirs)
        return bool(difference.mean() < _MOST_MEAN_DIFFERENCE and difference.max() < _MOST_DIFFERENCE)


def decode_tiles(scene: Scene, tiles: Tiles, datasets: Datasets, box: Box, shrink: int) -> Decoded:
    """As `SceneDecoder.decode`, for a service."""
    shape = ceil_div(box.height, shrink), ceil_div(box.width, shrink)
    rgba, gaps = np.zeros((*shape, 4), np.uint8), np.zeros(shape, bool)
    datasets.on_close.add(tiles.tell_of_empty)
    for chunk in _chunks(box, shrink):
        stored = [t for t in tiles.under(chunk) if scene.stored.intersects(tiles.box_of(t).grown(-1).polygon)]
        pixels = tiles.read(chunk, stored, datasets.users_settings)
        if scene.bands.indexes != (1, 2, 3):
            pixels[..., :3] = pixels[..., np.subtract(scene.bands.indexes, 1)]
        empty = pixels[..., 3] == 0
        if not scene.stored.covers(chunk.polygon):
            empty |= ~inside(scene.stored, chunk, empty.shape)
        pixels[..., 3] = 255
        target = chunk.moved(-box.left, -box.top).shrunk(shrink).slices
        rgba[target], chunk_gaps = average_imagery(pixels, empty, shrink)
        if chunk_gaps is not None:
            gaps[target] = chunk_gaps
    return Decoded(rgba, gaps)


def inside(region: shapely.Geometry, box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Which pixels of an array that spans `box` have their centres in `region`."""
    near = shapely.clip_by_rect(region, *box.grown(1).polygon.bounds)
    if near.is_empty:
        return np.zeros(shape, bool)
    to_scene = Affine.translation(box.left, box.top) @ Affine.scale(
        box.width / shape[1], box.height / shape[0]
    )
    return features.geometry_mask([near], shape, to_scene, invert=True)


def _chunks(box: Box, shrink: int) -> Iterator[Box]:
    """Parts of a box that hold whole blocks of `shrink`, and end where a file's tiles do if they can."""
    side_px = math.lcm(shrink, _USUAL_TILE_PX) if shrink <= LARGEST_STEP else shrink
    side_px *= max(1, _CHUNK_PX // side_px)

    def spans(start: int, end: int) -> Iterator[tuple[int, int]]:
        cuts = range(start // side_px * side_px + side_px + start % shrink, end, side_px)
        return zip([start, *cuts], [*cuts, end], strict=True)

    for top, bottom in spans(box.top, box.bottom):
        for left, right in spans(box.left, box.right):
            yield Box(left, top, right, bottom)

"""One scene's pixels as 8-bit RGB with their validity."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely

from aerialscan.geo.grid import Box, ceil_div
from aerialscan.imagery import collar
from aerialscan.imagery.blank import EDGE_NOISE, dilate, is_blank
from aerialscan.imagery.collar import Decode
from aerialscan.imagery.datasets import Datasets, ReadError, with_retries
from aerialscan.imagery.decoding import SceneDecoder, decode_tiles, inside
from aerialscan.imagery.holes import in_holes
from aerialscan.imagery.jpeg_damage import JpegWatch
from aerialscan.imagery.scene import Scene

_SPECK_RADIUS_PX = 4
_SPECK_REACH_PX = 3 * _SPECK_RADIUS_PX
"""From how far away a pixel can decide whether another is part of a speck."""
_MARGIN_PIECE_PX = 256


class SceneReader:
    """Reads boxes of one scene from any thread."""

    def __init__(self, scene: Scene, datasets: Datasets) -> None:
        self.scene = scene
        self._datasets = datasets
        self._decoder: SceneDecoder | None = None
        self._jpeg_watch = JpegWatch(scene)
        self._given_up: str | None = None
        self._collars: dict[bool, shapely.Geometry] = {}

    def read(self, box: Box, shrink: int = 1) -> np.ndarray:
        """(row, column, 4) uint8, for blocks of `shrink` pixels: RGB and 255, or zeros without imagery."""
        if self._given_up:
            raise ReadError(self._given_up)
        if self.scene.extract:
            decode = partial(decode_tiles, self.scene, self.scene.extract.tiles, self._datasets)
            rgba, gaps = decode(box, shrink)
            return self._without_holes(decode, box, shrink, _emptied(rgba, [gaps]))
        remote = self.scene.storage.remote
        try:
            return with_retries(partial(self._read, box, shrink), remote, self._datasets.retry_delays_s)
        except ReadError as error:
            if remote:  # Or each of the scene's other windows would wait for the same server.
                self._given_up = str(error)
            raise

    def _read(self, box: Box, shrink: int) -> np.ndarray:
        scene = self.scene
        borrowed = self._datasets.borrow(scene.source, scene.settings, exclusive=scene.row_bytes > 0)
        with borrowed as dataset, self._jpeg_watch.reading():
            self._decoder = self._decoder or SceneDecoder(scene, self._datasets, dataset)
            decode = partial(self._decoder.decode, dataset)
            rgba, gaps = decode(box, shrink)
            empty = [self._in_collar(decode, box, rgba, white) for white in (False, True)]
            if gaps is not None and gaps.any():
                # Three bands of many bits do not reach their nodata value by chance.
                is_exact = scene.bands.stretch and len(scene.bands.indexes) == 3
                empty.append(gaps if is_exact else self._without_specks(decode, box, shrink, gaps))
            return self._without_holes(decode, box, shrink, _emptied(rgba, empty))

    def _without_holes(self, decode: Decode, box: Box, shrink: int, rgba: np.ndarray) -> np.ndarray:
        return _emptied(
            rgba, [in_holes(decode, self.scene, box, shrink, rgba, white) for white in (False, True)]
        )

    def _in_collar(self, decode: Decode, box: Box, rgba: np.ndarray, white: bool) -> np.ndarray | None:
        if not collar.may_hold_collar(rgba, white):
            return None
        if white not in self._collars:
            self._collars[white] = collar.find_collar(decode, self.scene, white)
        if not self._collars[white].intersects(box.polygon):
            return None
        return inside(self._collars[white], box, rgba.shape[:2]) & is_blank(rgba, white, EDGE_NOISE)

    def _without_specks(self, decode: Decode, box: Box, shrink: int, gaps: np.ndarray) -> np.ndarray:
        """Shadows and black cars reach the nodata value too, and so get into masks made from it.

        This is a morphological opening, dilated further so that what it leaves keeps its outline. Beyond the
        scene's border all is gap, so a strip along it stays, however thin.
        """
        if gaps.all():
            return gaps
        padded = self._with_surroundings(decode, box, shrink, gaps)
        wide = ~dilate(~padded, _SPECK_RADIUS_PX)
        if not wide.any():
            return wide[: gaps.shape[0], : gaps.shape[1]]
        inner = slice(_SPECK_REACH_PX, -_SPECK_REACH_PX)
        return gaps & dilate(wide, _SPECK_REACH_PX - _SPECK_RADIUS_PX)[inner, inner]

    def _with_surroundings(self, decode: Decode, box: Box, shrink: int, gaps: np.ndarray) -> np.ndarray:
        """`gaps` with a margin, so that a pixel's validity does not depend on the box that it is read in.

        The margin is read only where a gap lies near it, since elsewhere it decides nothing.
        """
        own = Box(0, 0, gaps.shape[1], gaps.shape[0])
        whole = own.grown(_SPECK_REACH_PX)
        padded = np.pad(gaps, _SPECK_REACH_PX)
        width, height = self.scene.grid.width, self.scene.grid.height
        left, top = -(box.left // shrink), -(box.top // shrink)
        in_scene = Box(left, top, ceil_div(width - box.left, shrink), ceil_div(height - box.top, shrink))
        for piece in _margin_pieces(own):
            if not gaps[(piece.grown(_SPECK_REACH_PX) & own).slices].any():
                continue
            padded[piece.within(whole)] = True
            if not (part := piece & in_scene).empty:
                source = part.scaled(shrink).moved(box.left, box.top) & self.scene.grid.box
                found = decode(source, shrink).gaps
                padded[part.within(whole)] = False if found is None else found
        return padded


def _emptied(rgba: np.ndarray, masks: list[np.ndarray | None]) -> np.ndarray:
    for mask in masks:
        if mask is not None:
            rgba.view(np.uint32)[..., 0][mask] = 0
    return rgba


def _margin_pieces(box: Box) -> Iterator[Box]:
    whole = box.grown(_SPECK_REACH_PX)
    for left in range(whole.left, whole.right, _MARGIN_PIECE_PX):
        right = min(left + _MARGIN_PIECE_PX, whole.right)
        yield Box(left, whole.top, right, box.top)
        yield Box(left, box.bottom, right, whole.bottom)
    for top in range(box.top, box.bottom, _MARGIN_PIECE_PX):
        bottom = min(top + _MARGIN_PIECE_PX, box.bottom)
        yield Box(whole.left, top, box.left, bottom)
        yield Box(box.right, top, whole.right, bottom)

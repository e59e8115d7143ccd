"""The one read path: one scene, or many that touch, as an RGB grid at a model's pixel size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio import warp
from rasterio.windows import Window

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid, ceil_div, transformed
from aerialscan.imagery.bands import Stretch
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.pixels import SceneReader
from aerialscan.imagery.scene import Scene

_SAME_SIZE = 0.02
_SCALE_STEP = 1 / 256
"""Scales are multiples of this, so window offsets are exact in floating point, and a pixel gets the
same value whichever window it is read in."""
_STRIP_PX = 256
_MOST_SHEAR = math.sin(math.radians(3))


@dataclass
class Pixels:
    """A box of the model's grid."""

    rgba: np.ndarray
    """(row, column, 4) uint8. The fourth channel is the validity, and RGB is black without it."""
    failures: dict[int, str] = field(default_factory=dict)
    """Why scenes, by their index in the mosaic, could not be read here."""

    def valid(self, step: int = 1) -> np.ndarray:
        """Whether there is imagery, at the middle of each block of `step` pixels."""
        return self.rgba[step // 2 :: step, step // 2 :: step, 3] > 127


class Mosaic:
    """Scenes are laid on a canvas, the finest one's own pixel grid, which is then scaled to `grid`.

    Tiles of one survey therefore give the very pixels that one large file would, but for a halved pixel
    that a border cuts. Where scenes overlap, the first that has imagery is used.
    """

    def __init__(self, scenes: Sequence[Scene], pixel_m: float, datasets: Datasets | None = None) -> None:
        self.scenes = _with_one_stretch(scenes)
        self.datasets = datasets or Datasets()
        self._readers = [SceneReader(scene, self.datasets) for scene in self.scenes]
        self._canvas = _canvas(self.scenes, pixel_m)
        self._scale = [_scale(pixel_m / size_m) for size_m in self._canvas.pixel_m]
        self.grid = Grid(
            math.ceil(self._canvas.width / self._scale[0]),
            math.ceil(self._canvas.height / self._scale[1]),
            self._canvas.transform @ Affine.scale(*self._scale),
            self._canvas.ground,
        )
        crs = self.grid.ground.crs
        self.footprints = self.grid.to_pixels(np.array([s.footprint(crs) for s in self.scenes]), crs)
        """Each scene's outline in the pixels of `grid`."""
        self._on_canvas = shapely.STRtree(transformed(self.footprints, Affine.scale(*self._scale)))

    def bytes_to_keep(self, window_px: int, threads: int) -> int:
        """How much of the wide blocks must stay decoded, for a scan row by row to decode each once."""
        window_m = window_px * self.grid.pixel_m[1]
        rows_in_work = 1.3 + (threads - 1) * min(1, window_px / self.grid.width)

        def needed(scene: Scene) -> float:
            rows, block = rows_in_work * window_m / scene.grid.pixel_m[1], scene.storage.block_rows or 1
            width_m = scene.grid.width * scene.grid.pixel_m[0]
            abreast = min(len(self.scenes), self.grid.width * self.grid.pixel_m[0] / width_m)
            return (
                abreast * scene.row_bytes * block * min(rows // block + 2, ceil_div(scene.grid.height, block))
            )

        return int(max(map(needed, self.scenes)))

    def scene_at(self, points: np.ndarray) -> np.ndarray:
        """The index of the first scene under each point of `grid`, or else of the nearest."""
        first = np.full(len(points), len(self.scenes) - 1)
        if len(self.scenes) > 1:
            point, scene = self._on_canvas.query_nearest(transformed(points, Affine.scale(*self._scale)))
            np.minimum.at(first, point, scene)
        return first

    def read(self, box: Box) -> Pixels:
        """Any box of `grid`, also one that reaches beyond it."""
        if self._scale == [1, 1]:
            return self._compose(box)
        # In strips, so that a window is never whole at the scene's own, finer pixel size.
        pixels = Pixels(np.empty((box.height, box.width, 4), np.uint8))
        for top in range(box.top, box.bottom, _STRIP_PX):
            strip = Box(box.left, top, box.right, top + _STRIP_PX) & box
            pixels.rgba[strip.within(box)], failures = self._scaled(strip)
            pixels.failures |= failures
        return pixels

    def _scaled(self, box: Box) -> tuple[np.ndarray, dict[int, str]]:
        sx, sy = self._scale
        left, top, right, bottom = box.left * sx, box.top * sy, box.right * sx, box.bottom * sy
        reach = math.ceil(2 * max(sx, sy, 1))
        outer = Box(math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)).grown(reach)
        pixels = self._compose(outer)
        # "RGBa" is premultiplied, which is what black outside the imagery amounts to.
        image = Image.frombuffer("RGBa", (outer.width, outer.height), pixels.rgba, "raw", "RGBa", 0, 1)
        method = Image.Resampling.HAMMING if min(sx, sy) > 1 else Image.Resampling.BICUBIC
        left, right, top, bottom = left - outer.left, right - outer.left, top - outer.top, bottom - outer.top
        # An axis at a time: Pillow would choose their order, and so the rounding, by the window's shape.
        image = image.resize((box.width, outer.height), method, (left, 0, right, outer.height))
        image = image.resize((box.width, box.height), method, (0, top, box.width, bottom))
        return np.asarray(image), pixels.failures

    def _compose(self, box: Box) -> Pixels:
        pieces, failures = [], {}
        for index in sorted(self._on_canvas.query(box.polygon).tolist()):
            try:
                pieces.append(self._piece(index, box))
            except SceneError as error:
                failures[index] = str(error)
        if len(pieces) == 1 and pieces[0][0] == box:
            return Pixels(pieces[0][1], failures)
        rgba = np.zeros((box.height, box.width, 4), np.uint8)
        for order, (part, piece) in enumerate(reversed(pieces)):
            if not part.empty:
                packed = piece.view(np.uint32)
                np.copyto(
                    rgba.view(np.uint32)[part.within(box)], packed, where=packed != 0 if order else True
                )
        return Pixels(rgba, failures)

    def _piece(self, index: int, box: Box) -> tuple[Box, np.ndarray]:
        """The part of a box of the canvas that one scene covers, and its pixels."""
        reader, crs = self._readers[index], self._canvas.ground.crs
        grid = reader.scene.grid
        outline = self._canvas.to_pixels(grid.outline(crs), crs)
        t = ~grid.transform @ self._canvas.transform
        shrink = round(abs(t.a))
        drift_px = np.abs([abs(t.a) - shrink, abs(t.e) - shrink, t.b, t.d]).max() * max(
            grid.width, grid.height
        )
        aligned = grid.ground == self._canvas.ground and shrink >= 1 and drift_px < 0.25 * shrink
        # A tile that lies a fraction of a pixel off is snapped, which spares it a blurring warp.
        part = box & (
            Box(*(math.floor(v + 0.501) for v in outline.bounds)) if aligned else Box.around(outline)
        )
        if part.empty:
            return part, np.zeros((0, 0, 4), np.uint8)
        if not aligned:
            return part, self._warp(reader, part)
        col, row = map(round, np.minimum(t @ (part.left, part.top), t @ (part.right, part.bottom)))
        pixels = _read_blocks(reader, col, row, (part.height, part.width), shrink)
        return part, np.ascontiguousarray(pixels[:: 1 if t.e > 0 else -1, :: 1 if t.a > 0 else -1])

    def _warp(self, reader: SceneReader, part: Box) -> np.ndarray:
        grid, crs = reader.scene.grid, self._canvas.ground.crs
        outline = self._canvas.to_map(part.grown(3).polygon.segmentize(256), crs)
        source = Box.around(grid.to_pixels(outline, crs)).grown(3) & grid.box
        warped = np.zeros((4, part.height, part.width), np.uint8)
        if not source.empty:
            shrink = max(1, int(self._canvas.pixel_m.min() / reader.scene.pixel_m))
            shape = (-(-source.height // shrink), -(-source.width // shrink))
            scale = Affine.scale(source.width / shape[1], source.height / shape[0])
            warp.reproject(
                np.ascontiguousarray(reader.read(_window(source), shape).transpose(2, 0, 1)),
                warped,
                src_transform=grid.transform @ Affine.translation(source.left, source.top) @ scale,
                src_crs=grid.ground.crs,
                dst_transform=self._canvas.transform @ Affine.translation(part.left, part.top),
                dst_crs=crs,
                resampling=warp.Resampling.cubic,
            )
        warped *= warped[3] > 240
        return np.ascontiguousarray(warped.transpose(1, 2, 0))


def _read_blocks(reader: SceneReader, col: int, row: int, shape: tuple[int, int], shrink: int) -> np.ndarray:
    """A pixel for each block of `shrink` pixels a side, from this corner on.

    A block that the scene's edge cuts repeats its neighbour. Fitting the rest into the shape instead
    would stretch it by an amount that depends on the window.
    """
    spans, picks, grid = [], [], reader.scene.grid
    for start, count, length in zip((row, col), shape, (grid.height, grid.width), strict=True):
        last = (length - start) // shrink
        first = min(max(0, -(start // shrink)), last - 1)
        end = max(min(count, last), first + 1)
        spans.append((max(0, start + first * shrink), start + end * shrink, end - first))
        picks.append(np.arange(count).clip(first, end - 1) - first)
    (top, bottom, rows), (left, right, cols) = spans
    pixels = reader.read(_window(Box(left, top, right, bottom)), (rows, cols))
    return pixels if (rows, cols) == shape else pixels.take(picks[0], 0).take(picks[1], 1)


def _window(box: Box) -> Window:
    return Window(box.left, box.top, box.width, box.height)


def _scale(ratio: float) -> float:
    return 1.0 if abs(ratio - 1) <= _SAME_SIZE else max(1, round(ratio / _SCALE_STEP)) * _SCALE_STEP


def _canvas(scenes: Sequence[Scene], pixel_m: float) -> Grid:
    finest_m = min(scene.pixel_m for scene in scenes)
    base = next(scene.grid for scene in scenes if scene.pixel_m <= finest_m * (1 + _SAME_SIZE))
    if abs(np.dot(*base.axes_m)) / base.pixel_m.prod() > _MOST_SHEAR and not base.ground.flat_unit_m:
        # Scaling each axis cannot undo a shear, as a sinusoidal map has far from its meridian.
        ground = base.ground.local(*base.transform @ (base.width / 2, base.height / 2))
        base, shrink = Grid(1, 1, Affine.scale(pixel_m, -pixel_m), ground), 1
    else:
        # GDAL does the halvings, from overviews where there are any.
        shrink = 2 ** max(0, math.floor(math.log2(pixel_m * (1 + _SAME_SIZE) / base.pixel_m.max())))
        # A network's doubtful cars differ in a mirror, so south-up scenes are shown north-up.
        east, south = np.where(base.axes_m.diagonal() * (1, -1) < 0, -1, 1)
        base = replace(base, transform=base.transform @ Affine.scale(east, south))
    crs = base.ground.crs
    outlines = base.to_pixels(np.array([scene.grid.outline(crs) for scene in scenes]), crs)
    box = Box.around(shapely.GeometryCollection(list(outlines)))
    # The halved pixels start at the corner of all the scenes, whichever of them comes first.
    transform = base.transform @ Affine.translation(box.left, box.top) @ Affine.scale(shrink)
    return Grid(-(-box.width // shrink), -(-box.height // shrink), transform, base.ground)


def _with_one_stretch(scenes: Sequence[Scene]) -> list[Scene]:
    """Tiles with like value ranges share a stretch, so that no step in brightness shows between them."""
    stretches = np.array([(s.low, s.high, s.gamma) for scene in scenes if (s := scene.bands.stretch)])
    if len(stretches) < 2:
        return list(scenes)
    common = Stretch(*(float(np.quantile(v, q)) for v, q in zip(stretches.T, (0.25, 0.75, 0.5), strict=True)))
    return [
        replace(scene, bands=replace(scene.bands, stretch=common))
        if scene.bands.stretch and 1 / 6 < scene.bands.stretch.high / common.high < 2
        else scene
        for scene in scenes
    ]

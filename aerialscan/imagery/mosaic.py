"""The one read path: one scene, or many that touch, as an RGB grid at a model's pixel size.

It is the painter's algorithm on a canvas, followed by one separable resampling:

      scenes               canvas                        grid
    +----+----+        +---------+--+               +--------+
    | a  | b /\\  place |  a    b  \\ |     scale     |        |
    +----+--/ c\\  -->  |         c /|      -->      +--------+
            \\  /       +------------+
             \\/     the finest scene's pixels,    the model's pixel size
                     shrunk by a whole factor

1. Place. A scene on the canvas's own lattice is copied, and any other is warped.
2. Compose. Where scenes overlap, the first that has imagery is used.
3. Scale, by less than two. Most surveys need none.

Scaling after composing is what GDAL's VRT does not do: it scales each source on its own, which leaves a
seam along every border, and rounds a window's position, so that a pixel depends on the window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio import warp

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid, ceil_div, transformed
from aerialscan.imagery import stretch
from aerialscan.imagery.anchoring import anchored, corner_from_origin
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.pixels import SceneReader
from aerialscan.imagery.scaling import SAME_SIZE, rounded_scale, shrink_factor
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.settings import gdal_settings

_STRIP_PX = 256
_MOST_SHEAR = math.sin(math.radians(3))
_MOST_DRIFT_PX = 0.25
"""How far a scene's pixels may stray from the canvas's, from one side to the other, and still be copied."""
_CUBIC_REACH_PX = 3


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


class _Piece(NamedTuple):
    """What one scene has of a box of the canvas."""

    box: Box
    rgba: np.ndarray


class Mosaic:
    """Tiles of one survey give the very pixels of one large file, but for a shrunk one that a border cuts."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        pixel_m: float,
        datasets: Datasets | None = None,
        anchor_px: int | None = None,
    ) -> None:
        """The grid begins at the scenes' corner. With `anchor_px` it begins before it, at a multiple of that
        many pixels from the CRS's origin, so that its pixels stay where they are when scenes come and go.
        """
        self.scenes = with_shared_stretch(scenes)
        self.datasets = datasets or Datasets()
        self._readers = [SceneReader(scene, self.datasets) for scene in self.scenes]
        self._canvas, shrink = _canvas(self.scenes, pixel_m)
        self._scale = [rounded_scale(pixel_m / size_m) for size_m in self._canvas.pixel_m]
        self.origin_px: tuple[int, int] | None = None
        """Of an anchored grid, its corner in pixels from the CRS's origin."""
        margin_px = np.zeros(2)
        if anchor_px:
            anchoring = anchored(self._canvas, shrink, np.array(self._scale), anchor_px)
            self._canvas, self.origin_px, margin_px = anchoring
        self.grid = Grid(
            math.ceil(self._canvas.width / self._scale[0]),
            math.ceil(self._canvas.height / self._scale[1]),
            self._canvas.transform @ Affine.scale(*self._scale),
            self._canvas.ground,
        )
        self.extent = Box(int(margin_px[0]), int(margin_px[1]), self.grid.width, self.grid.height)
        """The grid without the empty margin that anchoring adds."""
        crs = self.grid.ground.crs
        self.footprints = self.grid.to_pixels(np.array([scene.footprint(crs) for scene in self.scenes]), crs)
        """The ground that each scene stores, in the pixels of `grid`. It can have parts, or be empty."""
        self._on_canvas = shapely.STRtree(transformed(self.footprints, Affine.scale(*self._scale)))

    def scene_at(self, points: np.ndarray) -> np.ndarray:
        """The index of the first scene under each point of `grid`, or else of the nearest."""
        first = np.full(len(points), len(self.scenes) - 1)
        if len(self.scenes) > 1:
            point, scene = self._on_canvas.query_nearest(transformed(points, Affine.scale(*self._scale)))
            np.minimum.at(first, point, scene)
        return first

    def inputs(self, box: Box) -> tuple[list[int], str]:
        """All that the pixels of a box depend on: these scenes in this order, and how it lies on the map."""
        reach = transformed(box.grown(2 * _CUBIC_REACH_PX).polygon, Affine.scale(*self._scale))
        t = self.grid.transform @ Affine.translation(box.left, box.top)
        corner = corner_from_origin(t @ Affine.scale(1 / 100))
        axes = [f"{term + 0.0:.10g}" for term in (t.a, t.b, t.d, t.e)]
        placing = self.grid.ground.crs, axes, corner.tolist(), box.width, box.height, self._scale
        return sorted(self._on_canvas.query(reach, "intersects").tolist()), repr(placing)

    def bytes_to_keep(self, window_px: int, threads: int) -> int:
        """How much of the wide blocks must stay decoded, for a scan row by row to decode each once."""
        width_m, window_m = self.grid.pixel_m * (self.grid.width, window_px)
        window_rows_in_work = 1.3 + (threads - 1) * min(1, window_px / self.grid.width)

        def needed(scene: Scene) -> float:
            grid, block_rows = scene.grid, scene.storage.block_rows or 1
            rows = window_rows_in_work * window_m / grid.pixel_m[1]
            blocks = min(rows // block_rows + 2, ceil_div(grid.height, block_rows))
            scenes_abreast = min(len(self.scenes), width_m / (grid.width * grid.pixel_m[0]))
            return scenes_abreast * blocks * block_rows * scene.row_bytes

        return int(max(map(needed, self.scenes)))

    def read(self, box: Box) -> Pixels:
        """Any box of `grid`, also one that reaches beyond it."""
        if self._scale == [1, 1]:
            return self._compose(box)
        # In strips, so that a window is never whole at the canvas's finer pixel size.
        pixels = Pixels(np.empty((box.height, box.width, 4), np.uint8))
        for top in range(box.top, box.bottom, _STRIP_PX):
            strip = Box(box.left, top, box.right, top + _STRIP_PX) & box
            scaled = self._scaled(strip)
            pixels.rgba[strip.within(box)] = scaled.rgba
            pixels.failures |= scaled.failures
        return pixels

    def _scaled(self, box: Box) -> Pixels:
        """A box of `grid`, from the canvas under it and as far around as the filter reaches."""
        across, down = self._scale
        left, top, right, bottom = box.left * across, box.top * down, box.right * across, box.bottom * down
        reach_px = math.ceil(2 * max(across, down, 1))
        outer = Box(math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)).grown(reach_px)
        canvas = self._compose(outer)
        # "RGBX" filters the channels as they are. That is right for premultiplied colours, which is what
        # black outside the imagery amounts to.
        image = Image.frombuffer("RGBX", (outer.width, outer.height), canvas.rgba, "raw", "RGBX", 0, 1)
        method = Image.Resampling.HAMMING if min(across, down) > 1 else Image.Resampling.BICUBIC
        # An axis at a time: Pillow would choose their order, and so the rounding, by the window's shape.
        columns = (left - outer.left, 0, right - outer.left, outer.height)
        rows = (0, top - outer.top, box.width, bottom - outer.top)
        image = image.resize((box.width, outer.height), method, columns)
        image = image.resize((box.width, box.height), method, rows)
        return Pixels(np.asarray(image), canvas.failures)

    def _compose(self, box: Box) -> Pixels:
        """A box of the canvas."""
        pieces, failures = [], {}
        for index in sorted(self._on_canvas.query(box.polygon, "intersects").tolist()):
            try:
                if piece := _place(self._readers[index], self._canvas, box):
                    pieces.append(piece)
            except SceneError as error:
                failures[index] = str(error)
        return Pixels(_paint(pieces, box), failures)


def with_shared_stretch(scenes: Sequence[Scene]) -> list[Scene]:
    stretches = iter(stretch.shared([scene.bands.stretch for scene in scenes if scene.bands.stretch]))
    return [
        replace(scene, bands=replace(scene.bands, stretch=next(stretches))) if scene.bands.stretch else scene
        for scene in scenes
    ]


def _paint(pieces: list[_Piece], box: Box) -> np.ndarray:
    """From the last piece to the first, each where it has imagery."""
    if len(pieces) == 1 and pieces[0].box == box:
        return pieces[0].rgba
    rgba = np.zeros((box.height, box.width, 4), np.uint8)
    for piece in reversed(pieces):
        packed = piece.rgba.view(np.uint32)
        is_lowest = piece is pieces[-1]
        np.copyto(rgba.view(np.uint32)[piece.box.within(box)], packed, where=is_lowest or packed != 0)
    return rgba


def _place(reader: SceneReader, canvas: Grid, box: Box) -> _Piece | None:
    grid, crs = reader.scene.grid, canvas.ground.crs
    outline = canvas.to_pixels(grid.outline(crs), crs)
    to_scene = ~grid.transform @ canvas.transform
    shrink = round(abs(to_scene.a))
    slips = np.abs([abs(to_scene.a) - shrink, abs(to_scene.e) - shrink, to_scene.b, to_scene.d])
    drift_px = slips.max() * max(grid.width, grid.height)
    if grid.ground == canvas.ground and drift_px < _MOST_DRIFT_PX * shrink:
        # A tile that lies a fraction of a pixel off is snapped, which spares it a blurring warp.
        part = box & Box(*(math.floor(edge + 0.501) for edge in outline.bounds))
        return None if part.empty else _Piece(part, _copy(reader, part, to_scene, shrink))
    part = box & Box.around(outline)
    return None if part.empty else _Piece(part, _warp(reader, canvas, part))


def _copy(reader: SceneReader, part: Box, to_scene: Affine, shrink: int) -> np.ndarray:
    """A scene's pixels for a part of a canvas whose pixels are blocks of `shrink` of them."""
    grid = reader.scene.grid
    corners = to_scene @ (part.left, part.top), to_scene @ (part.right, part.bottom)
    left, top = map(round, np.minimum(*corners))
    columns = _whole_blocks(left, part.width, grid.width, shrink)
    rows = _whole_blocks(top, part.height, grid.height, shrink)
    rgba = reader.read(Box(columns.start, rows.start, columns.end, rows.end), shrink)
    if rgba.shape[:2] != (part.height, part.width):
        rgba = rgba.take(rows.picks, 0).take(columns.picks, 1)
    if to_scene.e < 0:
        rgba = rgba[::-1]
    if to_scene.a < 0:
        rgba = rgba[:, ::-1]
    return np.ascontiguousarray(rgba)


class _Blocks(NamedTuple):
    """Along one axis, the scene's pixels to read, and which of the blocks read stands for each one wanted."""

    start: int
    end: int
    picks: np.ndarray


def _whole_blocks(start: int, count: int, length: int, shrink: int) -> _Blocks:
    """`count` blocks from `start` on, in a scene `length` long. A cut one repeats its neighbour."""
    first_whole, end_of_whole = ceil_div(-start, shrink), (length - start) // shrink
    if first_whole >= end_of_whole:  # The scene is smaller than a block.
        return _Blocks(0, min(length, shrink), np.zeros(count, int))
    blocks = np.arange(count).clip(first_whole, end_of_whole - 1)
    first, last = int(blocks[0]), int(blocks[-1])
    return _Blocks(start + first * shrink, start + (last + 1) * shrink, blocks - first)


def _warp(reader: SceneReader, canvas: Grid, part: Box) -> np.ndarray:
    """A scene's pixels for a part of a canvas in another CRS, or at another angle or size."""
    grid, crs = reader.scene.grid, canvas.ground.crs
    shrink = max(1, int(canvas.pixel_m.min() / reader.scene.pixel_m))
    outline = canvas.to_map(part.grown(_CUBIC_REACH_PX).polygon.segmentize(256), crs)
    blocks = Box.around(grid.to_pixels(outline, crs)).shrunk(shrink).grown(_CUBIC_REACH_PX)
    source = blocks.scaled(shrink) & grid.box
    warped = np.zeros((4, part.height, part.width), np.uint8)
    if not source.empty:
        bands = np.ascontiguousarray(reader.read(source, shrink).transpose(2, 0, 1))
        with gdal_settings():
            warp.reproject(
                bands,
                warped,
                src_transform=grid.transform
                @ Affine.translation(source.left, source.top)
                @ Affine.scale(shrink),
                src_crs=grid.ground.crs,
                dst_transform=canvas.transform @ Affine.translation(part.left, part.top),
                dst_crs=crs,
                resampling=warp.Resampling.cubic,
            )
    # The rim, where the filter reached beyond the imagery, is left to the scenes beneath.
    warped *= warped[3] > 240
    return np.ascontiguousarray(warped.transpose(1, 2, 0))


def _canvas(scenes: Sequence[Scene], pixel_m: float) -> tuple[Grid, int]:
    """A grid around all the scenes, on the lattice of the first of the finest, and how far that is shrunk."""
    finest_m = min(scene.pixel_m for scene in scenes)
    base = next(scene.grid for scene in scenes if scene.pixel_m <= finest_m * (1 + SAME_SIZE))
    if abs(np.dot(*base.axes_m)) / base.pixel_m.prod() > _MOST_SHEAR and not base.ground.flat_unit_m:
        # Scaling each axis cannot undo a shear, as a sinusoidal map has far from its meridian.
        ground = base.ground.local(*base.transform @ (base.width / 2, base.height / 2))
        base, shrink = Grid(1, 1, Affine.scale(pixel_m, -pixel_m), ground), 1
    else:
        shrink = shrink_factor(pixel_m / base.pixel_m.max())
        # A network's doubtful cars differ in a mirror, so south-up scenes are shown north-up.
        east, south = np.where(base.axes_m.diagonal() * (1, -1) < 0, -1, 1)
        base = replace(base, transform=base.transform @ Affine.scale(east, south))
    crs = base.ground.crs
    outlines = base.to_pixels(np.array([scene.grid.outline(crs) for scene in scenes]), crs)
    box = Box.around(shapely.GeometryCollection(list(outlines)))
    # The shrunk pixels start at the corner of all the scenes, whichever of them comes first.
    transform = base.transform @ Affine.translation(box.left, box.top) @ Affine.scale(shrink)
    return Grid(ceil_div(box.width, shrink), ceil_div(box.height, shrink), transform, base.ground), shrink

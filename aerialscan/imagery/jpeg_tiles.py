"""The fast path: a TIFF's JPEG tiles go straight into libjpeg-turbo, which can halve them as it decodes.

GDAL still opens the file, says where each tile lies, and reads any tile that is unusual. rasterio's wheels
bring a libjpeg without SIMD, which takes several times as long. The two interpolate colour differently, so
their pixels differ by a fraction of a level on average.
"""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import simplejpeg
from rasterio.enums import Compression, Interleaving
from rasterio.io import DatasetReader

from aerialscan.geo.grid import Box, ceil_div
from aerialscan.imagery.averaging import average
from aerialscan.imagery.datasets import CorruptTile
from aerialscan.imagery.padding import is_only_padded
from aerialscan.imagery.scene import Scene

LARGEST_STEP = 8
"""libjpeg decodes at a half, a quarter or an eighth of the size."""
FEWEST_PIXELS = 4_000_000
"""A smaller scene gains no time to speak of, and so keeps GDAL's pixels to the bit."""
_LARGEST_TILE_PX = 1024
_MOST_MEAN_DIFFERENCE = 4


@dataclass(frozen=True)
class JpegTiles:
    path: str
    tables: bytes
    """The start marker and the tables that the tiles share."""
    tile: Box

    @staticmethod
    def of(dataset: DatasetReader, scene: Scene) -> "JpegTiles | None":
        """None unless the scene is a large local TIFF in JPEG tiles, and one decodes as it does in GDAL."""
        source, (rows, columns) = scene.source, dataset.block_shapes[0]
        is_usual = (
            dataset.driver == "GTiff"
            and (dataset.compression, dataset.interleaving) == (Compression.jpeg, Interleaving.pixel)
            and dataset.dtypes == ("uint8",) * 3
            and scene.bands.indexes == (1, 2, 3)
            and not (source.is_url or source.is_part or source.archive)
            and dataset.width * dataset.height >= FEWEST_PIXELS
            and columns < dataset.width
            and max(rows, columns) <= _LARGEST_TILE_PX
            and rows % LARGEST_STEP == columns % LARGEST_STEP == 0
        )
        if not is_usual or scene.stored.is_empty:
            return None
        tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1) or "FFD8FFD9")
        tiles = JpegTiles(source.gdal_path, tables[:-2], Box(0, 0, columns, rows))
        inside = scene.stored.point_on_surface()
        column, row = int(inside.x) // columns, int(inside.y) // rows
        with open(tiles.path, "rb", buffering=0) as file:
            ours, gdals = (
                tiles._decode(dataset, file, column, row, 1),
                tiles._from_gdal(dataset, column, row, 1),
            )
        shown = np.s_[: gdals.shape[0], : gdals.shape[1], :3]
        return (
            tiles if np.abs(ours[shown] - gdals[shown].astype(int)).mean() < _MOST_MEAN_DIFFERENCE else None
        )

    def read(self, dataset: DatasetReader, box: Box, step: int, kept: dict[tuple, np.ndarray]) -> np.ndarray:
        """(row, column, 4) pixels of a box whose corner is a multiple of `step`, shrunk by that.

        `kept` holds the tiles that this thread's last read used only in part, and is refilled.
        """
        wanted = box.shrunk(step)
        width, height = self.tile.width // step, self.tile.height // step
        rgba = np.empty((wanted.height, wanted.width, 4), np.uint8)
        earlier = kept.copy()
        kept.clear()
        with open(self.path, "rb", buffering=0) as file:
            for row in range(wanted.top // height, ceil_div(wanted.bottom, height)):
                for column in range(wanted.left // width, ceil_div(wanted.right, width)):
                    key = (self.path, step, column, row)
                    pixels = (
                        earlier[key] if key in earlier else self._decode(dataset, file, column, row, step)
                    )
                    tile = Box(column * width, row * height, (column + 1) * width, (row + 1) * height)
                    part = tile & wanted
                    rgba[part.within(wanted)] = pixels[part.within(tile)]
                    if (part.right, part.bottom) != (tile.right, tile.bottom):
                        kept[key] = pixels
        return rgba

    def _decode(self, dataset: DatasetReader, file: BinaryIO, column: int, row: int, step: int) -> np.ndarray:
        offset, size = (
            int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", bidx=1) or 0)
            for item in ("OFFSET", "SIZE")
        )
        if not size:
            return self._from_gdal(dataset, column, row, step)
        file.seek(offset)
        jpeg = self.tables + file.read(size)[2:]
        height, width = self.tile.height // step, self.tile.width // step
        try:
            # The buffer keeps a header that lies about its size from taking more memory than a tile.
            pixels = simplejpeg.decode_jpeg(
                jpeg,
                "RGBA",
                min_height=height,
                min_width=width,
                buffer=np.empty(height * width * 4, np.uint8),
            )
            if pixels.shape[:2] == (height, width):
                return pixels
        except ValueError as error:
            if not is_only_padded(jpeg):
                raise CorruptTile(f"the tile in column {column}, row {row}: {error}") from None
        return self._from_gdal(dataset, column, row, step)

    def _from_gdal(self, dataset: DatasetReader, column: int, row: int, step: int) -> np.ndarray:
        left, top = column * self.tile.width, row * self.tile.height
        box = Box(
            left, top, min(left + self.tile.width, dataset.width), min(top + self.tile.height, dataset.height)
        )
        rgba = np.full((box.height, box.width, 4), 255, np.uint8)
        dataset.read(window=box.ranges, out=rgba.transpose(2, 0, 1)[:3])
        return average(rgba, step)

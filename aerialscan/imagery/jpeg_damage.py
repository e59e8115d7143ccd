"""Noticing damage within a TIFF's JPEG blocks where GDAL decodes them.

libjpeg only warns of it and fills the block with grey or garbage, and GDAL has no setting that makes this an
error in a TIFF. It warns alike of harmless padding, so after a warning the file's own bytes decide.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import rasterio
from rasterio.enums import Compression, Interleaving

from aerialscan.imagery.datasets import GDAL_ERRORS, CorruptTile
from aerialscan.imagery.messages import hears_warnings, overheard
from aerialscan.imagery.padding import decodes, is_only_padded
from aerialscan.imagery.scene import Scene

_LIBJPEG = "JPEGLib"
"""The module name under which libtiff passes libjpeg's warnings on."""


class JpegWatch:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Raises CorruptTile if what was read meanwhile is damaged."""
        with overheard() as heard:
            yield
        warning = next((message for message in heard if _LIBJPEG in message), None)
        if warning and not (self._odd_blocks and all(self._odd_blocks)):
            raise CorruptTile(warning.partition(f"{_LIBJPEG}:")[2] or warning)
        if not hears_warnings() and not all(self._odd_blocks):
            raise CorruptTile("a JPEG block does not decode")

    @cached_property
    def _odd_blocks(self) -> list[bool]:
        """For each block of the scene's local files that libjpeg warns of, whether it is only padded."""
        tiffs = (file for file in self._scene.files if file.suffix.lower() in (".tif", ".tiff"))
        return [is_only_padded(jpeg) for file in tiffs for jpeg in _blocks(file) if not decodes(jpeg)]


def _blocks(path: Path) -> Iterator[bytes]:
    """Each as a whole JPEG. None unless the file is a TIFF in grey or colour JPEG blocks."""
    with suppress(*GDAL_ERRORS), rasterio.open(path) as dataset, path.open("rb") as file:
        is_usual = dataset.dtypes[0] == "uint8" and (
            dataset.count in (1, 3) or dataset.interleaving == Interleaving.band
        )
        if dataset.compression != Compression.jpeg or not is_usual:
            return
        tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", bidx=1) or "FFD8FFD9")[:-2]
        places = {
            tuple(
                int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", bidx=band) or 0)
                for item in ("OFFSET", "SIZE")
            )
            for band in dataset.indexes
            for (row, column), _ in dataset.block_windows(band)
        }
        for offset, size in sorted(places):
            if size:
                file.seek(offset)
                yield tables + file.read(size)[2:]

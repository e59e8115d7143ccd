"""The class mask and the probabilities as Cloud Optimized GeoTIFFs on a scene's own grid."""

import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from PIL import Image, ImageColor

from aerialscan.errors import OutputError
from aerialscan.geo.grid import Box, Grid, cores
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.settings import gdal_settings
from aerialscan.inference.cache import packed, unpacked
from aerialscan.inference.task import RasterKind
from aerialscan.results.classes import FORMAT_1, NO_IMAGERY, Classes
from aerialscan.results.files import replacing
from aerialscan.surfaces.faces import Coverage
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.scores import PROBABILITY, ScoreStore, Spool

CLASSES_TAG = "AERIALSCAN_CLASSES"
"""The names of a raster's classes in the order of their values, with commas between."""

_BLOCK_PX = 1024
_MASK_BANDS = ("class",)
_PERCENT = np.round(100 * PROBABILITY).astype(np.uint8)


@dataclass(frozen=True)
class _Content:
    bands: tuple[str, ...]
    pixels: Callable[[Box], np.ndarray]
    """(band, row, column) for a box of the grid."""
    overview_resampling: str
    unit: str = ""
    colors: tuple[str, ...] = ()


class PolygonStore:
    """A mosaic's polygons on disk, in batches, since a mask needs only those near its scene."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._batches: list[tuple[shapely.Polygon, range, np.ndarray]] = []

    def add(self, batch: Coverage) -> None:
        if len(batch.shapes):
            extent = shapely.box(*shapely.total_bounds(batch.shapes))
            self._batches.append((extent, self._spool.write(packed(batch.shapes).tobytes()), batch.classes))

    def near(self, box: Box) -> Coverage:
        parts = [Coverage(np.array([], object), np.array([], int))]
        for extent, place, classes in self._batches:
            if extent.intersects(box.polygon):
                shapes = unpacked(self._spool.read(place))
                parts.append(
                    Coverage(shapes, classes).where(shapely.intersects(shapely.envelope(shapes), box.polygon))
                )
        return Coverage(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Segmented:
    """A mosaic's result. Geometry counts the cells of `cells`, the grid of the scores."""

    classes: Classes
    cells: Grid
    store: ScoreStore
    polygons: PolygonStore
    scanned: shapely.Geometry

    def write(self, kind: RasterKind, path: Path, grid: Grid) -> None:
        """GDAL does not report every failed write, so a file is read back before it replaces the old one."""
        content = self._mask(grid) if kind == "mask" else self._probabilities(grid)
        with gdal_settings(), replacing(path) as unfinished, tempfile.TemporaryDirectory() as folder:
            # GDAL makes a COG only as a copy of a finished raster.
            draft = Path(folder, "draft.tif")
            storage = {
                "compress": "deflate",
                "bigtiff": "if_safer",
                "resampling": content.overview_resampling,
            }
            try:
                checksum = self._write_draft(draft, grid, content)
                rasterio.shutil.copy(draft, unfinished, "COG", **storage)
            except GDAL_ERRORS as error:
                raise _unwritable(path, error.__cause__ or error) from None
            if _read_checksum(unfinished, grid) != checksum:
                raise _unwritable(path, "it does not read back as it was written")

    def _mask(self, grid: Grid) -> _Content:
        """The very polygons of the layer, as class values with a colour table."""
        crs = self.cells.ground.crs
        near = self.polygons.near(Box.around(self.cells.to_pixels(grid.outline(crs), crs)).grown(2))
        tree, values = self._tree_on(grid, near.shapes), near.classes.astype(np.uint8)
        colors = tuple(member.color for member in self.classes)
        return _Content(_MASK_BANDS, lambda box: rasterize(tree, values, box)[None], "nearest", colors=colors)

    def _probabilities(self, grid: Grid) -> _Content:
        """One band a class, in percent."""
        return _Content(self.classes.names, lambda box: self._percent(grid, box), "average", unit="%")

    def _percent(self, grid: Grid, box: Box) -> np.ndarray:
        """Interpolated bilinearly, with the affine map that the box's corners give."""
        crs = grid.ground.crs
        corners = shapely.points([(x, y) for y in (box.top, box.bottom) for x in (box.left, box.right)])
        corners = self.cells.to_pixels(grid.to_map(corners, crs), crs)
        cells = Box.around(shapely.multipoints(corners)).grown(2)
        origin, right, down, _ = shapely.get_coordinates(corners) - (cells.left, cells.top)
        matrix = np.column_stack([(right - origin) / box.width, (down - origin) / box.height, origin])
        size, mapping = (box.width, box.height), matrix.ravel().tolist()
        bands = (Image.fromarray(band) for band in _PERCENT[self.store.read(cells)[: len(self.classes)]])
        return np.array(
            [b.transform(size, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR) for b in bands]
        )

    def _tree_on(self, grid: Grid, shapes: np.ndarray) -> shapely.STRtree:
        crs = grid.ground.crs
        return shapely.STRtree(grid.to_pixels(self.cells.to_map(shapes, crs), crs))

    def _write_draft(self, path: Path, grid: Grid, content: _Content) -> int:
        """Gives the checksum of its pixels."""
        size = {"width": grid.width, "height": grid.height, "count": len(content.bands), "dtype": "uint8"}
        place = {"crs": grid.ground.crs, "transform": grid.transform}
        storage = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer"}
        if not content.colors:  # three or four bands of bytes would be taken for RGB, and alpha
            storage["photometric"] = "minisblack"
        scanned, checksum = self._tree_on(grid, np.array([self.scanned])), 0
        with rasterio.open(path, "w", "GTiff", nodata=NO_IMAGERY, **size, **place, **storage) as dataset:
            dataset.descriptions, dataset.units = content.bands, (content.unit,) * len(content.bands)
            dataset.update_tags(**{CLASSES_TAG: ",".join(self.classes.names)})
            if content.colors:
                dataset.write_colormap(1, dict(enumerate(map(ImageColor.getrgb, content.colors))))
            for box in _blocks(grid):
                is_scanned = rasterize(scanned, np.ones(1, np.uint8), box)
                values = np.where(is_scanned, content.pixels(box), np.uint8(NO_IMAGERY))
                dataset.write(values, window=box.within(grid.box))
                checksum = zlib.crc32(values.data, checksum)
        return checksum


def is_our_raster(path: Path) -> bool:
    """Label masks have the same names as ours."""
    try:
        with gdal_settings(), rasterio.open(path) as dataset:
            names = dataset.tags().get(CLASSES_TAG, ",".join(FORMAT_1.names))
            return dataset.descriptions in (_MASK_BANDS, tuple(names.split(",")))
    except GDAL_ERRORS:
        return False


def _blocks(grid: Grid) -> list[Box]:
    return cores(grid, _BLOCK_PX, 1, 0)


def _read_checksum(path: Path, grid: Grid) -> int | None:
    """Of the pixels, or None if they or an overview cannot be decoded."""
    checksum = 0
    try:
        with rasterio.open(path) as dataset:
            overview_count = len(dataset.overviews(1))
            for box in _blocks(grid):
                checksum = zlib.crc32(dataset.read(window=box.within(grid.box)).data, checksum)
        for level in range(overview_count):
            with rasterio.open(path, overview_level=level) as overview:
                for _, window in overview.block_windows(1):
                    overview.read(window=window)
    except GDAL_ERRORS:
        return None
    return checksum


def _unwritable(path: Path, reason: object) -> OutputError:
    temporary = tempfile.gettempdir()
    return OutputError(f"{path} cannot be written ({reason}): check the free space there and in {temporary}")

"""The class mask and the probabilities as Cloud Optimized GeoTIFFs on a scene's own grid."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from PIL import Image

from aerialscan.errors import OutputError
from aerialscan.geo.grid import Box, Grid, cores
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.results.classes import CLASSES, COLORS, NO_IMAGERY
from aerialscan.results.files import replacing
from aerialscan.surfaces.polygons import burn
from aerialscan.surfaces.scores import PROBABILITY, ScoreStore

_BLOCK_PX = 1024
_MASK_BANDS = ("class",)
_PERCENT = np.round(100 * PROBABILITY).astype(np.uint8)


@dataclass(frozen=True)
class Segmented:
    """A mosaic's result. Geometry counts the cells of `cells`, the grid of the scores."""

    scenes: list[Scene]
    cells: Grid
    store: ScoreStore
    shapes: np.ndarray
    classes: np.ndarray
    scanned: shapely.Geometry

    def on(self, grid: Grid, geometry: np.ndarray) -> shapely.STRtree:
        crs = grid.ground.crs
        return shapely.STRtree(grid.to_pixels(self.cells.to_map(geometry, crs), crs))


def write_rasters(result: Segmented, paths: Callable[[Source], dict[str, Path]]) -> Iterator[Path]:
    """Write the rasters that `paths` names for each scene, and give the path of each."""
    writers = {"mask": _write_mask, "probabilities": _write_probabilities}
    for scene in result.scenes:
        for kind, path in paths(scene.source).items():
            writers[kind](path, scene.grid, result)
            yield path


def is_our_raster(path: Path) -> bool:
    """Label masks have the same names as ours."""
    try:
        with rasterio.open(path) as dataset:
            return dataset.descriptions in (_MASK_BANDS, CLASSES)
    except GDAL_ERRORS:
        return False


def _write_mask(path: Path, grid: Grid, result: Segmented) -> None:
    """The very polygons of the layer, as class values with a colour table."""
    tree = result.on(grid, result.shapes)
    _write(
        path, grid, result, _MASK_BANDS, lambda box: burn(tree, result.classes.astype(np.uint8), box)[None]
    )


def _write_probabilities(path: Path, grid: Grid, result: Segmented) -> None:
    """One band a class, in percent."""
    crs = grid.ground.crs

    def block(box: Box) -> np.ndarray:
        corners = shapely.points(
            [(box.left, box.top), (box.right, box.top), (box.left, box.bottom), (box.right, box.bottom)]
        )
        corners = result.cells.to_pixels(grid.to_map(corners, crs), crs)
        cells = Box.around(shapely.multipoints(corners)).grown(2)
        origin, right, down, _ = shapely.get_coordinates(corners) - (cells.left, cells.top)
        matrix = (
            np.column_stack([(right - origin) / box.width, (down - origin) / box.height, origin])
            .ravel()
            .tolist()
        )
        size, affine = (box.width, box.height), Image.Transform.AFFINE
        bands = (Image.fromarray(band) for band in _PERCENT[result.store.read(cells)])
        return np.array([band.transform(size, affine, matrix, Image.Resampling.BILINEAR) for band in bands])

    _write(path, grid, result, CLASSES, block)


def _write(
    path: Path, grid: Grid, result: Segmented, bands: tuple[str, ...], block: Callable[[Box], np.ndarray]
) -> None:
    scanned = result.on(grid, np.array([result.scanned]))
    layout = {
        "width": grid.width,
        "height": grid.height,
        "count": len(bands),
        "dtype": "uint8",
        "nodata": NO_IMAGERY,
    }
    place = {"crs": grid.ground.crs, "transform": grid.transform}
    storage = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer"}
    is_mask = len(bands) == 1
    try:
        # GDAL makes a COG only as a copy of a finished raster.
        with replacing(path) as unfinished, tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "draft.tif")
            with rasterio.open(draft, "w", "GTiff", **layout, **place, **storage) as dataset:
                dataset.descriptions = bands
                if is_mask:
                    dataset.write_colormap(1, dict(enumerate(COLORS)))
                else:
                    dataset.units = ("%",) * len(bands)
                for box in cores(grid, _BLOCK_PX, 1, 0):
                    values = np.where(
                        burn(scanned, np.ones(1, np.uint8), box), block(box), np.uint8(NO_IMAGERY)
                    )
                    dataset.write(values, window=box.within(grid.box))
            resampling = "nearest" if is_mask else "average"
            rasterio.shutil.copy(
                draft, unfinished, "COG", compress="deflate", resampling=resampling, bigtiff="if_safer"
            )
    except GDAL_ERRORS as error:
        raise OutputError(
            f"{path} cannot be written ({error}): check the free space there and in TMPDIR"
        ) from None

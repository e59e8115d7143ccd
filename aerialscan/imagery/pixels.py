"""One scene's pixels as 8-bit RGB with their validity."""

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio import features
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader
from rasterio.windows import Window

from aerialscan.imagery import collar
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.scene import Scene

_SPECK_PX = 4
_STRIP_PX = 64


class SceneReader:
    """Reads windows of one scene from any thread."""

    def __init__(self, scene: Scene, datasets: Datasets) -> None:
        self.scene = scene
        self._datasets = datasets
        self._collars: dict[bool, shapely.Geometry] = {}

    def read(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        """(row, column, 4) uint8, averaged down to `shape`: RGB and 255, or four zeros without imagery."""
        bands = self.scene.bands
        pixels = np.full((*shape, 4), 255, np.uint8)
        rgb = pixels.transpose(2, 0, 1)[:3]
        empty, declared = [], []
        with self._datasets.borrow(
            self.scene.source, self.scene.settings, exclusive=self.scene.row_bytes > 0
        ) as dataset:
            # GDAL would average palette indices, and weigh by an "alpha" that is infrared.
            misled = bands.palette or (ColorInterp.alpha in dataset.colorinterp and not bands.alpha)
            where = {"window": window, "resampling": Resampling.nearest if misled else Resampling.average}
            if len(bands.indexes) == 3 and not (bands.stretch or bands.alpha) and bands.nodata is None:
                dataset.read(bands.indexes, out=rgb, **where)
            else:
                values = dataset.read(bands.indexes, out_shape=shape, **where)
                rgb[:] = bands.to_rgb(values)
                empty.append(np.isnan(values).any(0) if values.dtype.kind == "f" else None)
                declared.append(self._nodata(values))
            if misled and window.width > shape[1] and not dataset.overviews(bands.indexes[0]):
                self._average(dataset, window, rgb)
            if bands.alpha:
                declared.append(dataset.read(bands.alpha, window=window, out_shape=shape) == 0)
            if bands.masked:
                declared.append(dataset.read_masks(bands.indexes[0], window=window, out_shape=shape) == 0)
            if dataset.dtypes[0] == "uint8":
                declared = [self._without_specks(mask, window) for mask in declared]
            for white in (False, True):
                if collar.may_hold_collar(rgb, white):
                    if white not in self._collars:
                        self._collars[white] = collar.find_collar(dataset, self.scene, white)
                    empty.append(self._in_collar(rgb, window, white))
        for mask in empty + declared:
            if mask is not None:
                pixels.view(np.uint32)[..., 0][mask] = 0
        return pixels

    def _average(self, dataset: DatasetReader, window: Window, rgb: np.ndarray) -> None:
        """Fill `rgb` from all of the window's pixels, a strip at a time."""
        bands, shrink = self.scene.bands, window.height / rgb.shape[1]
        for top in range(0, rgb.shape[1], _STRIP_PX):
            strip = rgb[:, top : top + _STRIP_PX]
            rows = (window.row_off + round(row * shrink) for row in (top, top + strip.shape[1]))
            values = dataset.read(bands.indexes, window=(tuple(rows), window.toranges()[1]))
            size = strip.shape[:0:-1]
            strip[:] = [
                Image.fromarray(band).resize(size, Image.Resampling.BOX) for band in bands.to_rgb(values)
            ]

    def _nodata(self, values: np.ndarray) -> np.ndarray | None:
        bands = self.scene.bands
        # White roofs reach 255, so that value is left to the search for collars.
        if bands.nodata is None or np.isnan(bands.nodata) or (bands.nodata == 255 and not bands.palette):
            return None
        return (values == bands.nodata).all(0)

    def _without_specks(self, mask: np.ndarray | None, window: Window) -> np.ndarray | None:
        """Shadows and black cars reach the nodata value too, and so get into masks made from it."""
        if mask is None or not mask.any():
            return None
        gaps, grid = ~_spread(~mask, _SPECK_PX), self.scene.grid
        # A strip along the scene's border is a gap, however thin.
        for side, on_border in (
            (np.s_[0], window.row_off < 1),
            (np.s_[-1], window.row_off + window.height > grid.height - 1),
            (np.s_[:, 0], window.col_off < 1),
            (np.s_[:, -1], window.col_off + window.width > grid.width - 1),
        ):
            gaps[side] |= mask[side] & on_border
        return mask & _spread(gaps, 2 * _SPECK_PX)

    def _in_collar(self, rgb: np.ndarray, window: Window, white: bool) -> np.ndarray | None:
        region = self._collars[white]
        if region.is_empty:
            return None
        scale = Affine.scale(window.width / rgb.shape[2], window.height / rgb.shape[1])
        to_scene = Affine.translation(window.col_off, window.row_off) @ scale
        inside = features.geometry_mask([region], rgb.shape[1:], to_scene, invert=True)
        return inside & collar.is_blank(rgb, white, collar.EDGE_NOISE)


def _spread(mask: np.ndarray, px: int) -> np.ndarray:
    """Dilate by a square."""
    for _ in range(2):
        grown = mask.copy()
        for shift in range(1, px + 1):
            grown[shift:] |= mask[:-shift]
            grown[:-shift] |= mask[shift:]
        mask = grown.T
    return mask

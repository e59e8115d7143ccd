"""One scene's pixels as 8-bit RGB with their validity."""

import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerialscan.imagery import collar
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.scene import Scene

_SPECK_PX = 4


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
        where = {"window": window, "resampling": Resampling.average}
        empty = []
        with self._datasets.borrow(self.scene.source, exclusive=self.scene.row_bytes > 0) as dataset:
            if len(bands.indexes) == 3 and not bands.stretch and not bands.alpha and bands.nodata is None:
                dataset.read(bands.indexes, out=rgb, **where)
            else:
                values = self._values(dataset, window, shape)
                rgb[:] = bands.to_rgb(values)
                empty.append(self._nodata(values))
            if bands.alpha:
                empty.append(dataset.read(bands.alpha, window=window, out_shape=shape) == 0)
            if bands.masked:
                empty.append(dataset.read_masks(bands.indexes[0], window=window, out_shape=shape) == 0)
            for white in (False, True):
                if collar.may_hold_collar(rgb, white):
                    if white not in self._collars:
                        self._collars[white] = collar.find_collar(dataset, self.scene, white)
                    empty.append(self._in_collar(rgb, window, white))
        for mask in empty:
            if mask is not None:
                pixels.view(np.uint32)[..., 0][mask] = 0
        return pixels

    def _values(self, dataset: object, window: Window, shape: tuple[int, int]) -> np.ndarray:
        bands = self.scene.bands
        # GDAL would weigh by a band tagged as alpha, which may be infrared, and average palette indices.
        resampling = Resampling.nearest if bands.palette else Resampling.average
        return dataset.read(bands.indexes, window=window, out_shape=shape, resampling=resampling)

    def _nodata(self, values: np.ndarray) -> np.ndarray | None:
        bands = self.scene.bands
        empty = np.isnan(values).any(0) if values.dtype.kind == "f" else None
        # White roofs reach 255, so that value is left to the search for collars.
        if bands.nodata is None or np.isnan(bands.nodata) or (bands.nodata == 255 and not bands.palette):
            return empty
        declared = (values == bands.nodata).all(0)
        if values.dtype == np.uint8 and declared.any():
            # Shadows and black cars reach the nodata value too, but only in specks.
            declared &= _spread(~_spread(~declared, _SPECK_PX), 2 * _SPECK_PX)
        return declared if empty is None else declared | empty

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

"""Images in memory, and copies that differ from them in everything but what is on the ground."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.crs import CRS

_COARSER = 1.27
_OFF_M = (1.9, -1.1)
_GAIN, _GAMMA = (1.06, 1.0, 0.92), 0.85


class Photo(NamedTuple):
    rgb: np.ndarray
    """(row, column, band)."""
    transform: Affine
    crs: CRS

    @staticmethod
    def read(path: Path) -> "Photo":
        with rasterio.open(path) as file:
            return Photo(file.read((1, 2, 3)).transpose(1, 2, 0).copy(), file.transform, file.crs)

    def save(self, path: Path) -> Path:
        height, width, bands = self.rgb.shape
        with rasterio.open(
            path, "w", "GTiff", width, height, bands, self.crs, self.transform, "uint8"
        ) as file:
            file.write(self.rgb.transpose(2, 0, 1))
        return path

    def resampled(self) -> "Photo":
        height, width = self.rgb.shape[:2]
        size = round(width / _COARSER), round(height / _COARSER)
        rgb = np.asarray(Image.fromarray(self.rgb).resize(size, Image.Resampling.BILINEAR))
        return Photo(rgb, self.transform @ Affine.scale(width / size[0], height / size[1]), self.crs)

    def disguised(self) -> "Photo":
        """Resampled, 2.2 m off its place, brighter and warmer."""
        rgb, transform, crs = self.resampled()
        recoloured = (255 * (rgb / 255) ** _GAMMA * _GAIN).clip(0, 255).astype(np.uint8)
        off = np.divide(_OFF_M, crs.linear_units_factor[1])
        return Photo(recoloured, Affine.translation(*off) @ transform, crs)

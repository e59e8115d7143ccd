"""Scenes of plain colours, in which a misplaced or mirrored read shows."""

import numpy as np
import rasterio
from affine import Affine

from tests.pictures.results import UTM, X, Y, levels

QUARTERS = ("#208040", "#c0a020", "#3050b0", "#a040a0")
"""Top left, top right, bottom left, bottom right."""
NORTH_UP = Affine(0.25, 0, X, 0, -0.25, Y + 50)
"""With 200 pixels a side, this covers `box(0, 0, 50, 50)`."""


def quartered(width=200, height=200, colors=QUARTERS):
    corners = np.array([levels(color) for color in colors], np.uint8).reshape(2, 2, 3)
    return corners.repeat(height // 2, 0).repeat(width // 2, 1).transpose(2, 0, 1)


def write_scene(path, bands=None, transform=NORTH_UP, crs=UTM, **profile):
    bands = quartered() if bands is None else bands
    count, height, width = bands.shape
    shape = {"width": width, "height": height, "count": count, "dtype": bands.dtype}
    with rasterio.open(path, "w", crs=crs, transform=transform, **shape, **profile) as dataset:
        dataset.write(bands)
    return path

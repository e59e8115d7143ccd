"""Reading files as a scan does, without a network."""

import numpy as np

from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import ReadOptions, open_scene
from aerialscan.imagery.sources import Source


def opened(path, **options):
    return open_scene(Source(str(path)), ReadOptions(**options))


def mosaic(*paths, pixel_m=0.15, **options):
    return Mosaic([opened(path, **options) for path in paths], pixel_m)


def as_read(path, pixel_m=0.15, **options):
    scene = mosaic(path, pixel_m=pixel_m, **options)
    pixels = scene.read(scene.grid.box)
    scene.datasets.close()
    assert not pixels.failures
    return pixels.rgba


def rgba_of(bands):
    return np.dstack([*bands, np.full_like(bands[0], 255)])

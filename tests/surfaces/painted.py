"""A stand-in for the network, and scenes for it: red is a pixel's class, and green marks a crossing."""

import numpy as np
from rasterio import Affine, features
from shapely.affinity import translate

from aerialscan.inference.metadata import CROSSINGS, Metadata
from aerialscan.inference.model import Model
from aerialscan.results.classes import STANDARD, SurfaceClass
from tests.support import Picture

OWN = STANDARD.plus([SurfaceClass("pool", "#00e0ff", 6)])
PIXEL_M, CRS = 0.25, "EPSG:32632"
WEST, SOUTH = 500_000, 5_400_000
SIDE_M = 80


class Painter(Model):
    def check_device(self):
        pass

    def run(self, rgba):
        about = self.metadata
        planes = [np.rint(rgba[..., 0] / 20 - 2) == value for value in range(len(about.classes))]
        planes += [rgba[..., 1] > 150] * len(about.overlays)
        rows, cols = (side // about.cell_px for side in rgba.shape[:2])
        shares = np.float32(planes).reshape(-1, rows, about.cell_px, cols, about.cell_px).mean((2, 4))
        return 8 * shares - 4


def use_painter(monkeypatch, classes=OWN, overlays=(CROSSINGS,)):
    """Every model that is loaded from here on is the stand-in."""
    metadata = Metadata("segment", "painter", PIXEL_M, 1, 8, 2, 8, 0, classes, overlays)
    model = Painter(metadata, repr(metadata).encode())
    monkeypatch.setattr(Model, "load", lambda *_: model)
    return model


def placed(shape):
    """From metres east and north of the scene's lower left corner."""
    return translate(shape, WEST, SOUTH)


def painted(*shapes, classes=OWN):
    """Each shape comes with the name of its class, or with `crossing`."""
    transform, side = Affine(PIXEL_M, 0, WEST, 0, -PIXEL_M, SOUTH + SIDE_M), int(SIDE_M / PIXEL_M)
    pixels = np.full((3, side, side), 40, np.uint8)
    for shape, name in shapes:
        band, value = (1, 250) if name == "crossing" else (0, 40 + 20 * classes.value(name))
        features.rasterize([(placed(shape), value)], out=pixels[band], transform=transform)
    return Picture(pixels, transform, CRS)

"""A task that needs no network, and scenes for it: each pure red pixel is a car."""

from dataclasses import dataclass

import numpy as np
import shapely
from rasterio import Affine

from aerialscan.inference.metadata import Metadata
from aerialscan.inference.model import Model
from aerialscan.inference.task import Features, Finished
from tests.support import Picture

PIXEL_M, SIDE_PX, SPACING_PX = 0.25, 200, 20
WEST, NORTH, CRS = 500_000, 5_400_000, "EPSG:32632"
SIDE_M = SIDE_PX * PIXEL_M
CARS = (SIDE_PX // SPACING_PX) ** 2


class RedFinder(Model):
    def check_device(self):
        pass

    def run(self, rgba):
        return (rgba[..., 0] > 250) & (rgba[..., 1] < 5)


@dataclass(frozen=True)
class Spots:
    model: Model
    settings: dict
    core_px: int = 64
    margin_px = 0

    @staticmethod
    def of(options):
        model = RedFinder(Metadata("cars", "spots", PIXEL_M, 1, 8, 1, 8, 0.5), str(options.model).encode())
        return Spots(model, {"threshold": options.threshold or 0.5})

    @property
    def window_settings(self):
        return self.settings

    def no_features(self):
        return [_features(np.empty((0, 2)))]

    def decode(self, output, pixels, window):
        return np.argwhere(output[window.core.within(window.box)])[:, ::-1] + 0.5

    def collector(self, mosaic, aoi):
        return _Collector(aoi)


@dataclass
class _Collector:
    aoi: object

    def add(self, core, decoded):
        xy = decoded + (core.left, core.top)
        return [_features(xy if self.aoi is None else xy[shapely.intersects_xy(self.aoi, xy)])]

    def finish(self, scanned, workers):
        return Finished([])

    def close(self):
        pass


def _features(xy):
    return Features("cars", shapely.points(xy), {"score": np.ones(len(xy))})


def tile(column=0, west=WEST, north=NORTH, crs=CRS, unit_m=1, spacing_px=SPACING_PX):
    """Tiles with consecutive columns touch."""
    pixels = np.random.default_rng(0).integers(60, 180, (3, SIDE_PX, SIDE_PX), np.uint8)
    pixels[:, spacing_px // 2 :: spacing_px, spacing_px // 2 :: spacing_px] = [[[255]], [[0]], [[0]]]
    size = PIXEL_M / unit_m
    return Picture(pixels, Affine(size, 0, west + column * SIDE_PX * size, 0, -size, north), crs)


def blank(column=0):
    return tile(column).holding(np.zeros((3, SIDE_PX, SIDE_PX), np.uint8))


def strip(from_m, to_m):
    """As `--aoi`: the tiles' ground between these distances from their west edge."""
    return f"{WEST + from_m},{NORTH - SIDE_M},{WEST + to_m},{NORTH}"


def damage_the_middle(path, picture):
    """It still opens, and fails only during the scan."""
    content = bytearray(picture.save(path, compress="deflate", blockysize=8).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 9000] = bytes(9000)
    path.write_bytes(content)

"""The `cars` layer, as a task of the scan."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.cars.color import color_names, has_hue, to_rgb
from aerialscan.cars.decode import CAR, decode_cars
from aerialscan.cars.votes import MERGE_M
from aerialscan.geo.grid import Box
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference.model import Model
from aerialscan.inference.task import Features, Finished, core_px_for
from aerialscan.inference.windows import Window
from aerialscan.inference.workers import Workers
from aerialscan.results.contract import CARS

_BATCH_CARS = 2000
_CORE_PX = 1792
"""Seven of a file's usual tiles. Larger cores save little context, and take two threads past 400 MB."""
_CHIP_MARGIN_PX = 48
"""How far from a car a model's second look reaches."""


@dataclass(frozen=True)
class CarScan:
    model: Model
    threshold: float | None = None
    window_px: int | None = None
    """The side of a core, where it is not to follow from the model."""

    @property
    def settings(self) -> dict[str, float]:
        return {"threshold": self.model.metadata.threshold if self.threshold is None else self.threshold}

    @property
    def window_settings(self) -> dict[str, float]:
        return self.settings

    @property
    def core_px(self) -> int:
        return self.window_px or core_px_for(self.model.metadata, _CORE_PX)

    @property
    def margin_px(self) -> int:
        metadata = self.model.metadata
        merging_px = math.ceil(2 * MERGE_M / metadata.pixel_m)
        return max(merging_px, _CHIP_MARGIN_PX) if metadata.chip_px else merging_px

    def decode(self, output: np.ndarray, pixels: Pixels, window: Window) -> np.ndarray:
        corner = -window.core.left, -window.core.top
        from_corner = Window(window.core.moved(*corner), window.box.moved(*corner))
        return decode_cars(output, pixels, from_corner, self.model, self.settings["threshold"])

    def no_features(self) -> list[Features]:
        fields = _fields(np.empty(0, CAR), np.empty(0), np.empty(0, bool))
        return [Features(CARS.name, np.array([], object), fields)]

    def collector(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> "_Cars":
        return _Cars(mosaic, aoi)


class _Cars:
    """Hands cars on in batches, so that memory stays flat and a pipe sees them early."""

    def __init__(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> None:
        self._mosaic, self._aoi = mosaic, aoi
        self._waiting = np.empty(0, CAR)

    def add(self, core: Box, decoded: np.ndarray) -> list[Features]:
        cars = decoded.copy()
        cars["x"] += core.left
        cars["y"] += core.top
        self._waiting = np.concatenate([self._waiting, cars])
        return [self._flush()] if len(self._waiting) >= _BATCH_CARS else []

    def finish(self, scanned: shapely.Geometry, workers: Workers) -> Finished:
        return Finished([self._flush()])

    def close(self) -> None:
        pass

    def _flush(self) -> Features:
        cars, self._waiting = self._waiting, np.empty(0, CAR)
        if self._aoi is not None:
            cars = cars[shapely.intersects_xy(self._aoi, cars["x"], cars["y"])]
        points = shapely.points(cars["x"], cars["y"])
        grey = np.array([scene.bands.grey for scene in self._mosaic.scenes])[self._mosaic.scene_at(points)]
        orientation = self._mosaic.grid.azimuth_deg(cars["x"], cars["y"], cars["angle_deg"])
        return Features(CARS.name, points, _fields(cars, orientation, grey))


def _fields(cars: np.ndarray, orientation: np.ndarray, grey: np.ndarray) -> dict[str, np.ndarray]:
    hue, saturation, value = cars["hue_deg"], cars["saturation"], cars["value"]
    colored = has_hue(saturation, value)
    levels = np.round(255 * to_rgb(hue, saturation * colored, value)).astype(np.uint8)
    codes = np.array([f"#{level.tobytes().hex()}" for level in levels], object)
    null = np.array(None)
    return {
        "score": cars["score"].round(3),
        "orientation": orientation.round(1) % 360,
        "front_score": cars["front_score"].round(3),
        "hue": np.where(colored & ~grey, hue.round(1) % 360, np.nan),
        "saturation": np.where(grey, np.nan, saturation.round(3)),
        "value": np.where(grey, np.nan, value.round(3)),
        "color": np.where(grey, null, color_names(hue, saturation, value).astype(object)),
        "rgb": np.where(grey, null, codes),
    }

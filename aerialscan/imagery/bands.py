"""Which bands make the picture, and how their values become 8-bit RGB."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from aerialscan.errors import SceneError
from aerialscan.imagery.sources import Source

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_PATCH_PX = 128
_PATCHES = 8


@dataclass(frozen=True)
class Stretch:
    """One curve for all bands, which keeps hues as they are."""

    low: float
    high: float
    gamma: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        unit = np.nan_to_num(values.astype(np.float32, copy=False)).clip(self.low, self.high)
        unit = (unit - np.float32(self.low)) / np.float32(self.high - self.low)
        return (np.maximum(unit, 0) ** np.float32(self.gamma) * 255 + 0.5).astype(np.uint8)


@dataclass(frozen=True)
class Bands:
    indexes: tuple[int, ...]
    """Three bands in RGB order, or one that is grey or has a palette."""
    stretch: Stretch | None
    palette: bytes | None
    alpha: int | None
    masked: bool
    nodata: float | None
    grey: bool

    def to_rgb(self, values: np.ndarray) -> np.ndarray:
        """From (band, row, column) as read, to uint8 with three bands or one."""
        if self.palette:
            return np.frombuffer(self.palette, np.uint8).reshape(-1, 3).T[:, values[0]]
        return self.stretch.apply(values) if self.stretch else values


def choose_bands(
    dataset: DatasetReader, source: Source, wanted: tuple[int, ...] | None, stored: object
) -> Bands:
    indexes = wanted or _picture_bands(dataset, source)
    if max(indexes) > dataset.count:
        raise SceneError(
            f"{source} has {dataset.count} bands, but --bands names band {max(indexes)}: count from 1"
        )
    first, dtype = indexes[0], dataset.dtypes[indexes[0] - 1]
    if dtype.startswith("complex") or (len(indexes) == 1 and not wanted and not dtype.startswith("uint")):
        raise SceneError(
            f"{source} holds {dtype} values that look like heights or radar, not a photograph: "
            "scan the orthophoto instead (if this is one, name its band with --bands 1,1,1)"
        )
    nodata, palette = dataset.nodatavals[first - 1], None
    grey = len(set(indexes)) == 1
    if dataset.colorinterp[first - 1] == ColorInterp.palette:
        table = np.zeros((np.iinfo(dtype).max + 1, 3), np.uint8)
        for value, color in dataset.colormap(first).items():
            table[value] = color[:3]
        palette, grey = table.tobytes(), not np.ptp(table, axis=1).any()
    alpha = _true_alpha(dataset, indexes)
    stretch = None
    if dtype != "uint8" and not palette:
        values = _imagery_sample(dataset, indexes, alpha, nodata)
        if len(indexes) == 1 and not wanted and _is_smooth(dataset, first, values):
            raise SceneError(
                f"{source} has one band as smooth as heights, not a photograph: "
                "scan the orthophoto instead (if this is one, name its band with --bands 1,1,1)"
            )
        stretch = _fit_stretch(values)
    masked = dataset.mask_flag_enums[first - 1] == [MaskFlags.per_dataset]
    return Bands(
        indexes[:1] if len(set(indexes)) == 1 else indexes, stretch, palette, alpha, masked, nodata, grey
    )


def _picture_bands(dataset: DatasetReader, source: Source) -> tuple[int, ...]:
    # Descriptions come first: GDAL tags any three 8-bit bands as RGB unless it is told otherwise.
    described = [(text or "").strip().lower() for text in dataset.descriptions]
    for names, wanted in ((described, ("red", "green", "blue")), (dataset.colorinterp, _RGB)):
        if all(name in names for name in wanted):
            return tuple(names.index(name) + 1 for name in wanted)
    if dataset.count == 1 or dataset.colorinterp[1:] == (ColorInterp.alpha,):
        return (1,)
    if dataset.count in (3, 4):
        return (1, 2, 3)
    raise SceneError(
        f"{source} has {dataset.count} bands and does not say which are red, green and blue: "
        "name them with --bands, such as --bands 5,3,2 (radar cannot be scanned)"
    )


def _true_alpha(dataset: DatasetReader, indexes: tuple[int, ...]) -> int | None:
    """The alpha band, unless it is really infrared: transparency is nearly all none or full."""
    if ColorInterp.alpha not in dataset.colorinterp:
        return None
    band = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if band in indexes:
        return None
    values = _sample(dataset, (band,))
    shown = values[values > 0]
    return band if not shown.size or np.mean(shown == shown.max()) > 0.5 else None


def _sample(dataset: DatasetReader, indexes: tuple[int, ...]) -> np.ndarray:
    """(band, pixel) values from patches spread over the scene, which spares decoding all of it."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= _PATCH_PX * _PATCHES:
            return [(0, length)]
        return [(int(at), int(at) + _PATCH_PX) for at in np.linspace(0, length - _PATCH_PX, _PATCHES)]

    windows = [Window.from_slices(r, c) for r in spans(dataset.height) for c in spans(dataset.width)]
    return np.hstack([dataset.read(indexes, window=w).reshape(len(indexes), -1) for w in windows])


def _imagery_sample(
    dataset: DatasetReader, indexes: tuple[int, ...], alpha: int | None, nodata: float | None
) -> np.ndarray:
    def imagery(values: np.ndarray) -> np.ndarray:
        picture = values[: len(indexes)]
        keep = np.isfinite(picture).all(0) & picture.any(0) & (picture != nodata).any(0)
        if picture.dtype.kind in "iu":
            keep &= (picture != np.iinfo(picture.dtype).max).any(0)
        return picture[:, keep & (values[-1] > 0) if alpha else keep]

    bands = (*indexes, alpha) if alpha else indexes
    values = imagery(_sample(dataset, bands))
    if values.shape[1] < _PATCH_PX**2:
        # The patches missed the imagery, as they can along a corridor.
        shape = (min(dataset.height, 2048), min(dataset.width, 2048))
        values = imagery(dataset.read(bands, out_shape=shape).reshape(len(bands), -1))
    return values


def _is_smooth(dataset: DatasetReader, band: int, values: np.ndarray) -> bool:
    """Terrain bends far less from pixel to pixel than a photograph's noise and texture do."""
    if values.size < 3:
        return False
    bend = np.median(np.abs(np.diff(values[0].astype(np.float32), 2)))
    # Rounding to whole numbers alone bends by one.
    return bool(
        bend <= max(1, 0.001 * np.ptp(np.percentile(values, [1, 99]))) or dataset.units[band - 1] == "m"
    )


def _fit_stretch(values: np.ndarray) -> Stretch:
    if not values.size:
        return Stretch(0, 255, 1)
    darkest, median, high = map(float, np.percentile(values, [0.1, 50, 99.95]))
    if high > 128 and values.max() <= 255:  # 8-bit values in a wider type
        return Stretch(0, 255, 1)
    low = max(darkest - 0.15 * (high - darkest), min(darkest, 0))
    if high <= low:
        return Stretch(low, low + 1, 1)
    # Reflectance is linear, and so much darker than the display-ready pictures that models learn from.
    middle = float(np.clip((median - low) / (high - low), 0.1, 0.3))
    return Stretch(low, high, float(np.log(0.3) / np.log(middle)))

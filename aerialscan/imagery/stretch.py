"""From 11-bit, 16-bit or floating-point values to the 8 bits that models learn from.

A percentile stretch with a gamma, fitted to patches from all over a scene. Flat patches have no say in it:
the noise of water would be stretched into objects, and a cloud would leave the town beside it black.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

_CELL_PX = 16
_LEAST_CONTRAST = 0.2
_LEAST_STRUCTURE = 0.25
_CLOUD_TIMES_GROUND = 3
_FLAT_LEVEL = 0.25
"""The share of full brightness at which a flat scene is shown."""
_BRIGHTEST_MEDIAN = 0.5


@dataclass(frozen=True)
class Stretch:
    """One curve for all bands, which keeps hues as they are."""

    low: float
    high: float
    gamma: float
    flat: bool = False
    """Whether the scene shows nothing to fit a curve to."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        if values.dtype in (np.uint16, np.int16):
            return _table(self, values.dtype).take(values.view(np.uint16))
        return self.curve(values)

    def curve(self, values: np.ndarray) -> np.ndarray:
        # fmax also turns NaN into black.
        unit = np.fmax(values, np.float32(self.low)).clip(max=self.high).astype(np.float32, copy=False)
        unit = (unit - np.float32(self.low)) / np.float32(self.high - self.low)
        return (np.maximum(unit, 0) ** np.float32(self.gamma) * 255 + 0.5).astype(np.uint8)


@lru_cache(16)
def _table(stretch: Stretch, dtype: np.dtype) -> np.ndarray:
    return stretch.curve(np.arange(1 << 16, dtype=np.uint16).view(dtype))


def fit_stretch(patches: Sequence[np.ndarray]) -> Stretch:
    """Fit to (band, row, column) patches that have NaN where there is no imagery."""
    patches = [patch for patch in patches if not np.isnan(patch).all()]
    if not patches:
        return Stretch(0, 255, 1, flat=True)
    telling = _telling(patches)
    values = np.concatenate([patch[~np.isnan(patch)] for patch in telling or patches])
    darkest, median, high = map(float, np.percentile(values, [0.1, 50, 99.95]))
    if high > 128 and max(np.nanmax(patch) for patch in patches) <= 255:  # 8-bit values in a wider type
        return Stretch(0, 255, 1, flat=not telling)
    if not telling:
        low = min(darkest, 0)
        return Stretch(low, max(low + (median - low) / _FLAT_LEVEL, high) or 1, 1, flat=True)
    # Where nothing is bright, as on a sea with swell, the brightest pixels are not white.
    high = max(high, min(median / _BRIGHTEST_MEDIAN, _full_scale(high)))
    low = max(darkest - 0.15 * (high - darkest), min(darkest, 0))
    # Reflectance is linear, and so much darker than the display-ready pictures that models learn from.
    middle = float(np.clip((median - low) / (high - low), 0.1, 0.3))
    return Stretch(low, high, float(np.log(0.3) / np.log(middle)))


def shared(stretches: Sequence[Stretch]) -> list[Stretch]:
    """One stretch for the tiles of like value ranges, so that no step in brightness shows between them."""
    voters = [stretch for stretch in stretches if not stretch.flat] or stretches
    if not voters:
        return []
    common = replace(
        voters[0],
        low=float(np.quantile([voter.low for voter in voters], 0.25)),
        high=float(np.quantile([voter.high for voter in voters], 0.75, method="nearest")),
        gamma=float(np.median([voter.gamma for voter in voters])),
    )

    def joins(own: Stretch) -> bool:
        return (own.flat and not common.flat) or common.high / 6 < own.high < 2 * common.high

    return [common if joins(own) else own for own in stretches]


def _telling(patches: list[np.ndarray]) -> list[np.ndarray]:
    """The patches that show the ground: neither flat, nor partly under a cloud that fills other patches."""
    greys = [patch.mean(0, np.float32) for patch in patches]
    is_flat = np.array([_is_flat(grey) for grey in greys])
    if is_flat.all():
        return []
    levels = np.array([np.nanmedian(grey) for grey in greys])
    clouds = levels[is_flat & (levels > _CLOUD_TIMES_GROUND * abs(np.median(levels[~is_flat])))]
    cloud_level = 0.8 * clouds.min(initial=np.inf)
    is_clear = np.array([np.mean(grey > cloud_level) < 0.002 for grey in greys])
    keep = ~is_flat & is_clear if (~is_flat & is_clear).any() else ~is_flat
    return [patch for patch, kept in zip(patches, keep, strict=True) if kept]


def _is_flat(grey: np.ndarray) -> bool:
    """Whether a patch has hardly any contrast, or only such as averages out over a car's width."""
    values = grey[~np.isnan(grey)]
    darkest, median, brightest = np.percentile(values, [0.5, 50, 99.5])
    if brightest - darkest <= _LEAST_CONTRAST * abs(median):
        return True
    rows, columns = (length // _CELL_PX for length in grey.shape)
    cells = grey[: rows * _CELL_PX, : columns * _CELL_PX].reshape(rows, _CELL_PX, columns, _CELL_PX)
    means = cells.mean((1, 3))
    means = means[~np.isnan(means)]
    return bool(means.size >= 4 and means.std() < _LEAST_STRUCTURE * values.std())


def _full_scale(high: float) -> float:
    """The largest value of the smallest usual range that holds `high`: reflectance, or so many bits."""
    return next((top for top in (1, 100, 1023, 2047, 4095, 10_000, 16_383, 65_535) if high <= top), high)

"""Which bands make the picture, how their values become 8-bit RGB, and which values are no imagery."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import shapely
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, ceil_div
from aerialscan.imagery.colors import picture_bands
from aerialscan.imagery.sources import Source
from aerialscan.imagery.stretch import Stretch, fit_stretch

_PATCH_PX = 128
_PATCHES_A_SIDE = 8
_MOST_PARTS_SAMPLED = 4
_THUMBNAIL_PX = 2048
_FILL_TIMES_RANGE = 3
"""How far above the imagery's values a value must lie to be a fill."""


@dataclass(frozen=True)
class Bands:
    indexes: tuple[int, ...]
    """Three bands in RGB order, or one that is grey or has a palette."""
    stretch: Stretch | None
    palette: bytes | None
    alpha: int | None
    masks: tuple[int, ...]
    """The bands whose masks say more than their nodata value or the alpha band does."""
    nodata: tuple[float, ...] | None
    """A value for each of `indexes`."""
    plausible: tuple[float, float] | None
    """The range beyond which a value that all bands share is a fill, such as an undeclared -9999."""
    grey: bool

    @property
    def white_nodata(self) -> bool:
        """White roofs reach 255 too, so that nodata value is left to the search for collars."""
        return self.nodata is not None and set(self.nodata) == {255} and not (self.palette or self.stretch)

    def to_rgb(self, values: np.ndarray) -> np.ndarray:
        """From (band, row, column) as read, to uint8 with three bands or one."""
        if self.palette:
            return np.frombuffer(self.palette, np.uint8).reshape(-1, 3).T[:, values[0]]
        return self.stretch.apply(values) if self.stretch else values

    def gaps(self, values: np.ndarray) -> np.ndarray | None:
        """Which pixels of (band, row, column) values are NaN, nodata or a fill. None if none can be."""
        gaps = []
        if values.dtype.kind == "f":
            gaps.append(~np.isfinite(values).all(0))
        if self.nodata and not self.white_nodata:
            gaps.append(reduce(np.logical_and, map(np.equal, values, self.nodata)))
        if self.plausible:
            implausible = (values[0] < self.plausible[0]) | (values[0] > self.plausible[1])
            if implausible.any():
                gaps.append(implausible & (values == values[0]).all(0))
        return any_of(gaps)


def choose_bands(
    dataset: DatasetReader, source: Source, wanted: tuple[int, ...] | None, stored: shapely.Geometry | None
) -> Bands:
    """`stored` is the part of a sparse dataset, in its pixels, that is worth sampling."""
    indexes = wanted or picture_bands(dataset, source)
    if max(indexes) > dataset.count:
        raise SceneError(
            f"{source} has {dataset.count} bands, but --bands names band {max(indexes)}: count from 1"
        )
    grey = len(set(indexes)) == 1
    indexes = indexes[:1] if grey else indexes
    first, dtype = indexes[0], dataset.dtypes[indexes[0] - 1]
    may_be_heights = grey and not wanted
    if dtype.startswith("complex") or (may_be_heights and not dtype.startswith("uint")):
        raise SceneError(
            f"{source} holds {dtype} values that look like heights or radar, not a photograph: "
            "scan the orthophoto instead (if this is one, name its band with --bands 1,1,1)"
        )
    palette = None
    if dataset.colorinterp[first - 1] == ColorInterp.palette:
        table = np.zeros((np.iinfo(dtype).max + 1, 3), np.uint8)
        for value, color in dataset.colormap(first).items():
            table[value] = color[:3]
        palette, grey = table.tobytes(), not np.ptp(table, axis=1).any()
    areas = _areas_to_sample(dataset, stored)
    alpha, masks = _true_alpha(dataset, indexes, areas), _masks(dataset, indexes)
    nodata = _nodata(dataset, indexes)
    bands = Bands(indexes, None, palette, alpha, masks, nodata, None, grey)
    if dtype == "uint8" or palette:
        return bands

    patches = _imagery_patches(dataset, bands, areas)
    if may_be_heights and _is_smooth(patches, dataset.units[first - 1]):
        raise SceneError(
            f"{source} has one band as smooth as heights, not a photograph: "
            "scan the orthophoto instead (if this is one, name its band with --bands 1,1,1)"
        )
    stretch = fit_stretch(patches)
    plausible = min(stretch.low, 0), stretch.high + _FILL_TIMES_RANGE * (stretch.high - stretch.low)
    return Bands(indexes, stretch, None, alpha, masks, nodata, plausible, grey)


def masked_out(dataset: DatasetReader, bands: Bands, **where: object) -> np.ndarray | None:
    """Which pixels the alpha band or a mask hides. `where` is as for `dataset.read`."""
    hidden = [dataset.read_masks(band, **where) == 0 for band in bands.masks]
    if bands.alpha:
        hidden.append(dataset.read(bands.alpha, **where) == 0)
    return any_of(hidden)


def any_of(masks: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """The union of masks, where None is an empty one."""
    known = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, known) if known else None


def _nodata(dataset: DatasetReader, indexes: tuple[int, ...]) -> tuple[float, ...] | None:
    values = [dataset.nodatavals[index - 1] for index in indexes]
    if None in values or not np.isfinite(values).all():
        return None
    # numpy would compare whole numbers with a float as floats, which is slow.
    is_whole = np.issubdtype(dataset.dtypes[indexes[0] - 1], np.integer)
    return tuple(int(value) if is_whole and value.is_integer() else value for value in values)


def _masks(dataset: DatasetReader, indexes: tuple[int, ...]) -> tuple[int, ...]:
    flags = {index: set(dataset.mask_flag_enums[index - 1]) for index in indexes}
    if MaskFlags.per_dataset in flags[indexes[0]]:
        return () if MaskFlags.alpha in flags[indexes[0]] else indexes[:1]
    return tuple(index for index in indexes if not flags[index])  # No flag means a mask of its own.


def _true_alpha(dataset: DatasetReader, indexes: tuple[int, ...], areas: list[Box]) -> int | None:
    """The alpha band, unless it is really infrared: transparency is nearly all none or full."""
    if ColorInterp.alpha not in dataset.colorinterp:
        return None
    band = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if band in indexes:
        return None
    values = np.concatenate([dataset.read(band, window=box.ranges).ravel() for box in _patch_boxes(areas)])
    shown = values[values > 0]
    return band if not shown.size or np.mean(shown == shown.max()) > 0.5 else None


def _areas_to_sample(dataset: DatasetReader, stored: shapely.Geometry | None) -> list[Box]:
    if stored is None:
        return [Box(0, 0, dataset.width, dataset.height)]
    parts = sorted(shapely.get_parts(stored), key=lambda part: -part.area)[:_MOST_PARTS_SAMPLED]
    return [Box.around(part) for part in parts if part.area] or [Box(0, 0, 1, 1)]


def _patch_boxes(areas: list[Box]) -> list[Box]:
    """Patches spread over each area, which spares decoding all of it."""

    def starts(first: int, length: int) -> list[int]:
        count = min(ceil_div(length, _PATCH_PX), _PATCHES_A_SIDE)
        return np.linspace(first, first + max(0, length - _PATCH_PX), count, dtype=int).tolist()

    return [
        Box(left, top, left + _PATCH_PX, top + _PATCH_PX) & area
        for area in areas
        for top in starts(area.top, area.height)
        for left in starts(area.left, area.width)
    ]


def _imagery_patches(dataset: DatasetReader, bands: Bands, areas: list[Box]) -> list[np.ndarray]:
    """(band, row, column) samples, with NaN for what is black, saturated or no imagery."""

    def imagery(**where: object) -> np.ndarray:
        values = dataset.read(bands.indexes, **where)
        empty = ~values.any(0)
        if values.dtype.kind in "iu":
            empty |= (values == np.iinfo(values.dtype).max).all(0)
        for gaps in (bands.gaps(values), masked_out(dataset, bands, **where)):
            if gaps is not None:
                empty |= gaps
        return np.where(empty, np.nan, values.astype(float))

    patches = _without_fills([imagery(window=box.ranges) for box in _patch_boxes(areas)])
    if sum(np.isfinite(patch[0]).sum() for patch in patches) < _PATCH_PX**2:
        # The patches missed the imagery, as they can along a corridor.
        shape = (min(areas[0].height, _THUMBNAIL_PX), min(areas[0].width, _THUMBNAIL_PX))
        patches = _without_fills([imagery(window=areas[0].ranges, out_shape=shape)])
    return patches


def _without_fills(patches: list[np.ndarray]) -> list[np.ndarray]:
    """With NaN for fills: values that all bands share, and that are negative or far above all others."""
    shared = [(patch == patch[0]).all(0) for patch in patches]
    candidates = np.unique(
        np.concatenate([patch[0][same] for patch, same in zip(patches, shared, strict=True)])
    )
    colored_top = max(
        np.fmax.reduce(patch * ~same, None, initial=0) for patch, same in zip(patches, shared, strict=True)
    )
    # A mosaic of mosaics can have two fills at the same end.
    fills = [value for value in candidates[:2] if value < 0]
    for rank in range(len(candidates))[-2:]:
        next_highest = max(colored_top, candidates[rank - 1] if rank else 0)
        if candidates[rank] > 2 * next_highest > 0:
            fills += list(candidates[rank:])
    for patch, same in zip(patches, shared, strict=True) if fills else ():
        patch[:, same & np.isin(patch[0], fills)] = np.nan
    return patches


def _is_smooth(patches: Sequence[np.ndarray], unit: str | None) -> bool:
    """Terrain bends far less from pixel to pixel than a photograph's noise and texture do."""
    values = np.concatenate([patch[~np.isnan(patch)] for patch in patches])
    if values.size < 3:
        return False
    bend = np.median(np.abs(np.diff(values, 2)))
    # Rounding to whole numbers alone bends by one.
    return bool(bend <= max(1, 0.001 * np.ptp(np.percentile(values, [1, 99]))) or unit == "m")

"""The shift between two dates' images, read from the outlines of their buildings and streets.

This is registration by cross-correlation. Block by block, both dates' surfaces are rasterized and
band-pass filtered, which leaves their outlines, and the correlation at each offset is the length of outline
that coincides there. The sum over all blocks gives the scene's shift, and a block with a clear peak of its
own keeps that, since a mosaic is not off by the same everywhere.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio import features
from scipy import fft, ndimage
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import Places, pieces
from aerialscan.analysis.dates.shift import LARGEST_SHIFT_M
from aerialscan.analysis.inputs.results import Findings
from aerialscan.imagery.settings import gdal_settings
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES

# Rasters have cells of 1 m, so that indices are metres.
_BLOCK_M = 200
_REACH_M = round(LARGEST_SHIFT_M) + 2
_BLUR_M = 1.5
_RIM_M = 5
"""Outlines this near the edge of the scanned ground may be that edge."""
_SIDE_M = fft.next_fast_len(_BLOCK_M + 2 * (_REACH_M + _RIM_M), real=True)
_MARGIN_M = (_SIDE_M - _BLOCK_M) // 2
_AS_EXPECTED_M = 5.0
_CLEAR_LEAD = 1.25
"""A peak that is not where it was expected must be this many times as high as any other."""
_LEAST_SHARE = 0.25
"""Of the outlines of the date that has fewer, this much must coincide."""
_LEAST_OUTLINE_M = 150.0
"""Less cannot correct the georeference by much: one house gone and a like one new would pass for a shift."""


class ShiftField(NamedTuple):
    """How far the later image lies from the earlier one, east and north."""

    block_xy: np.ndarray
    block_shift_m: np.ndarray

    def at(self, xy: np.ndarray) -> np.ndarray:
        return self.block_shift_m[cKDTree(self.block_xy).query(xy)[1]]

    @property
    def typical_m(self) -> np.ndarray:
        return np.median(self.block_shift_m, axis=0)


NO_SHIFT = ShiftField(np.zeros((1, 2)), np.zeros((1, 2)))


class _Correlation(NamedTuple):
    coinciding_m: np.ndarray
    """By (north, east) offset, with no offset in the middle."""
    possible_m: float
    """The length of outline, on common ground, of the date that has less."""


class _Rasterizer:
    def __init__(self, places: Places | None) -> None:
        self._tree = shapely.STRtree(pieces(places.shapes)[0] if places else [])

    def cover(self, corner_xy: np.ndarray) -> np.ndarray:
        """The share of each (north, east) cell that is covered, in a block and its margin."""
        left, bottom = corner_xy - _MARGIN_M
        near = self._tree.geometries[
            self._tree.query(shapely.box(left, bottom, left + _SIDE_M, bottom + _SIDE_M))
        ]
        fine = np.zeros((2 * _SIDE_M, 2 * _SIDE_M), np.uint8)
        if len(near):
            features.rasterize(near, out=fine, transform=Affine(0.5, 0, left, 0, 0.5, bottom))
        return (fine[::2, ::2] + fine[::2, 1::2] + fine[1::2, ::2] + fine[1::2, 1::2]) / np.float32(4)


class _Outlines:
    def __init__(self, findings: Findings) -> None:
        self._scanned = _Rasterizer(findings.scanned_for(SURFACES))
        self._surfaces = [_Rasterizer(findings.surfaces_with(role)) for role in (Role.BUILDING, Role.STREET)]

    def around(self, corner_xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The filtered surfaces as (surface, north, east), and where they are known."""
        known = ndimage.minimum_filter(self._scanned.cover(corner_xy) > 0.5, 2 * _RIM_M + 1)
        return np.stack([_band_pass(each.cover(corner_xy)) for each in self._surfaces]) * known, known


def outline_shifts(before: Findings, after: Findings) -> ShiftField | None:
    """None if the surfaces do not tell the shift."""
    corners_xy = _block_corners(after.scanned_for(SURFACES))
    earlier, later = _Outlines(before), _Outlines(after)
    with gdal_settings():
        blocks = [_correlate(earlier, later, corner_xy) for corner_xy in corners_xy]
    if not blocks:
        return None
    whole = _Correlation(
        reduce(np.add, (block.coinciding_m for block in blocks)), sum(block.possible_m for block in blocks)
    )
    overall_m = _winner(whole, np.zeros(2))
    telling = [index for index, block in enumerate(blocks) if block.possible_m >= _LEAST_OUTLINE_M]
    expected_m = np.zeros(2) if overall_m is None else overall_m
    own_m = {
        index: shift_m for index in telling if (shift_m := _winner(blocks[index], expected_m)) is not None
    }
    if own_m and (overall_m is not None or len(own_m) > len(telling) / 2):
        return ShiftField(corners_xy[list(own_m)] + _BLOCK_M / 2, np.array(list(own_m.values())))
    return None if overall_m is None else ShiftField(np.zeros((1, 2)), overall_m[None])


def _block_corners(scanned: Places) -> np.ndarray:
    """The south-west corners of the squares of a lattice that meet the scanned ground."""
    if not len(scanned):
        return np.empty((0, 2))
    origin_xy = shapely.total_bounds(scanned.shapes)[:2]
    spans = (shapely.bounds(scanned.shapes).reshape(-1, 2, 2) - origin_xy) // _BLOCK_M
    cells = [
        np.mgrid[left : right + 1, low : top + 1].reshape(2, -1).T for (left, low), (right, top) in spans
    ]
    corners_xy = origin_xy + _BLOCK_M * np.unique(np.concatenate(cells), axis=0)
    squares = shapely.STRtree(shapely.box(*corners_xy.T, *(corners_xy + _BLOCK_M).T))
    return corners_xy[np.unique(squares.query(scanned.shapes, "intersects")[1])]


def _band_pass(cover: np.ndarray) -> np.ndarray:
    """A Laplacian of Gaussian, scaled so that its squares sum to 1 for each metre of a straight edge."""
    return ndimage.gaussian_laplace(cover, _BLUR_M) * np.float32(np.sqrt(4 * np.sqrt(np.pi) * _BLUR_M**3))


def _correlate(earlier: _Outlines, later: _Outlines, corner_xy: np.ndarray) -> _Correlation:
    (before, known_before), (after, known_after) = earlier.around(corner_xy), later.around(corner_xy)
    in_block = np.zeros_like(known_after)
    in_block[_MARGIN_M : _MARGIN_M + _BLOCK_M, _MARGIN_M : _MARGIN_M + _BLOCK_M] = True
    spectrum = (fft.rfft2(after * in_block) * fft.rfft2(before).conj()).sum(0)
    offsets = np.arange(-_REACH_M, _REACH_M + 1)
    common = in_block & known_before & known_after
    possible_m = np.minimum(*((date[:, common] ** 2).sum(1) for date in (before, after))).sum()
    return _Correlation(fft.irfft2(spectrum, in_block.shape)[np.ix_(offsets, offsets)], float(possible_m))


def _winner(correlation: _Correlation, expected_m: np.ndarray) -> np.ndarray | None:
    """The peak near the expected shift, unless another is clearly the highest."""
    coinciding_m = correlation.coinciding_m
    is_peak = coinciding_m == ndimage.maximum_filter(coinciding_m, 5)
    cells = np.argwhere(is_peak[1:-1, 1:-1]) + 1
    cells = cells[np.argsort(-coinciding_m[*cells.T], kind="stable")]
    heights_m = coinciding_m[*cells.T]
    off_m = np.hypot(*(cells[:, ::-1] - _REACH_M - expected_m).T)
    enough = heights_m > max(_LEAST_SHARE * correlation.possible_m, 1)
    if not enough.any():
        return None
    as_expected = enough & (off_m <= _AS_EXPECTED_M)
    if heights_m[0] >= _LEAST_OUTLINE_M:
        as_expected &= _CLEAR_LEAD * heights_m > heights_m[0]
        if (heights_m[0] >= _CLEAR_LEAD * heights_m[1:]).all():
            return _refined(coinciding_m, cells[0])
    return _refined(coinciding_m, cells[as_expected.argmax()]) if as_expected.any() else None


def _refined(coinciding_m: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """East and north of a peak, to a fraction of a cell, by a parabola through its neighbours."""
    row, column = cell
    low, top, high = np.transpose(
        [coinciding_m[row, column - 1 : column + 2], coinciding_m[row - 1 : row + 2, column]]
    )
    return cell[::-1] - _REACH_M + (high - low) / np.maximum(2 * (2 * top - low - high), 1e-6)

"""Which cores a mosaic is scanned in. They depend on the ground alone, so never on the thread count."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.geo.grid import Box, Grid, ceil_div

_AOI_MARGIN_PX = 64
"""Ground this near to the area of interest is scanned too, since it shapes the features on the border."""


@dataclass(frozen=True)
class Tiling:
    """A lattice of cores on the model's stride.

    The first core of each axis is longer by the context, so that the others' reads begin at a multiple of
    the size, where the file's tiles begin too.
    """

    core_px: int
    stride_px: int
    context_px: int
    origin_px: tuple[int, int] | None = None
    """The grid's corner, where the lattice hangs on the CRS's origin instead. It lies on the stride."""

    def cores(self, grid: Grid, footprints: np.ndarray, aoi: shapely.Geometry | None) -> list[Box]:
        """Row by row, each cut down to the wanted ground in it. Empty ground costs nothing."""
        stored = shapely.STRtree(shapely.get_parts(footprints))
        cuts_x, cuts_y = self._cuts(grid.width, axis=0), self._cuts(grid.height, axis=1)
        rows = _cells(shapely.bounds(stored.geometries)[:, [1, 3]], cuts_y)
        if aoi is not None:
            rows &= _cells(shapely.bounds(shapely.get_parts(aoi))[:, [1, 3]], cuts_y, _AOI_MARGIN_PX)
        strips = (Box(0, cuts_y[row], cuts_x[-1], cuts_y[row + 1]) for row in sorted(rows))
        return [self._on_stride(box) for strip in strips for box in _wanted_in(strip, cuts_x, stored, aoi)]

    def _cuts(self, length_px: int, axis: int) -> list[int]:
        size, end = self._rounded_up(self.core_px), self._rounded_up(length_px)
        first = size - self.origin_px[axis] % size if self.origin_px else size + self.context_px
        return [0, *range(first, end, size), end]

    def _rounded_up(self, px: int) -> int:
        return ceil_div(px, self.stride_px) * self.stride_px

    def _on_stride(self, box: Box) -> Box:
        left, top = box.left - box.left % self.stride_px, box.top - box.top % self.stride_px
        return Box(left, top, self._rounded_up(box.right), self._rounded_up(box.bottom))


def _wanted_in(
    strip: Box, cuts_x: list[int], stored: shapely.STRtree, aoi: shapely.Geometry | None
) -> Iterator[Box]:
    """For each cell of a row, the box around its stored ground, as far as that is near the area."""
    ground = _parts_within(stored.geometries[stored.query(strip.polygon)], strip)
    columns = _cells(shapely.bounds(ground)[:, [0, 2]], cuts_x)
    if aoi is not None:
        area = _parts_within(aoi, strip.grown(_AOI_MARGIN_PX))
        columns &= _cells(shapely.bounds(area)[:, [0, 2]], cuts_x, _AOI_MARGIN_PX)
    for column in sorted(columns):
        cell = Box(cuts_x[column], strip.top, cuts_x[column + 1], strip.bottom)
        wanted = cell & _around(_parts_within(ground, cell))
        if aoi is not None and not wanted.empty:
            wanted &= _around(_parts_within(area, wanted.grown(_AOI_MARGIN_PX)), _AOI_MARGIN_PX)
        if not wanted.empty:
            yield wanted


def _cells(spans: np.ndarray, cuts: list[int], margin_px: int = 0) -> set[int]:
    """The cells between the cuts that these (start, end) spans reach into."""
    spans = spans[~np.isnan(spans[:, 0])]
    firsts = np.searchsorted(cuts, spans[:, 0] - margin_px, "right") - 1
    ends = np.searchsorted(cuts, spans[:, 1] + margin_px, "left")
    return {
        cell
        for span in zip(firsts.clip(0), ends.clip(max=len(cuts) - 1), strict=True)
        for cell in range(*span)
    }


def _parts_within(shapes: np.ndarray | shapely.Geometry, box: Box) -> np.ndarray:
    parts = shapely.get_parts(shapely.intersection(shapes, box.polygon))
    return parts[shapely.area(parts) > 0]


def _around(parts: np.ndarray, margin_px: int = 0) -> Box:
    """Empty if there are none."""
    if not len(parts):
        return Box(0, 0, 0, 0)
    return Box.around(shapely.box(*shapely.total_bounds(parts))).grown(margin_px)

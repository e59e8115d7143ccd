"""Pixel grids on the ground, and the windows that tile them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.ground import Ground, Shapes, reproject


def ceil_div(dividend: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return -(-dividend // divisor)


@dataclass(frozen=True)
class Box:
    """Whole pixels, from (left, top) up to but not including (right, bottom)."""

    left: int
    top: int
    right: int
    bottom: int

    @staticmethod
    def around(geometry: shapely.Geometry) -> "Box":
        # The rounding keeps float noise from adding a pixel.
        bounds = np.round(geometry.bounds, 3)
        return Box(*map(int, np.floor(bounds[:2])), *map(int, np.ceil(bounds[2:])))

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def polygon(self) -> shapely.Polygon:
        return shapely.box(self.left, self.top, self.right, self.bottom)

    def grown(self, px: int) -> "Box":
        return Box(self.left - px, self.top - px, self.right + px, self.bottom + px)

    def __and__(self, other: "Box") -> "Box":
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """The index of this box in an array that covers `outer`."""
        return (
            slice(self.top - outer.top, self.bottom - outer.top),
            slice(self.left - outer.left, self.right - outer.left),
        )


def transformed(geometry: Shapes, t: Affine) -> Shapes:
    return shapely.transform(
        geometry, lambda x, y: (t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f), interleaved=False
    )


@dataclass(frozen=True)
class Grid:
    """A raster's size and its place on the ground. Pixel (0, 0) spans 0 to 1 on both axes."""

    width: int
    height: int
    transform: Affine
    ground: Ground

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @cached_property
    def axes_m(self) -> np.ndarray:
        """Metres (east, north) to the next column and to the next row, at the centre."""
        t = self.transform
        return self.ground.step_m(*t @ (self.width / 2, self.height / 2), [t.a, t.b], [t.d, t.e])

    @property
    def pixel_m(self) -> np.ndarray:
        """A pixel's width and height on the ground."""
        return np.hypot(*self.axes_m.T)

    def to_map(self, geometry: Shapes, crs: str | None) -> Shapes:
        return reproject(transformed(geometry, self.transform), self.ground.crs, crs)

    def to_pixels(self, geometry: Shapes, crs: str | None) -> Shapes:
        return transformed(reproject(geometry, crs, self.ground.crs), ~self.transform)

    def outline(self, crs: str | None) -> shapely.Polygon:
        box = self.box.polygon
        return self.to_map(box if crs == self.ground.crs else box.segmentize(box.length / 64), crs)

    def azimuth_deg(self, col: np.ndarray, row: np.ndarray, angle_deg: np.ndarray) -> np.ndarray:
        """Turn angles clockwise from the grid's up into angles from true north."""
        t, right, down = self.transform, np.sin(np.radians(angle_deg)), -np.cos(np.radians(angle_deg))
        x, y = t.a * col + t.b * row + t.c, t.d * col + t.e * row + t.f
        return self.ground.azimuth_deg(x, y, t.a * right + t.b * down, t.d * right + t.e * down)


def cores(grid: Grid, size_px: int, stride_px: int, context_px: int) -> list[Box]:
    """Boxes that tile the grid row by row, aligned to the stride.

    The first core of each axis is longer by the context, so that the others' reads begin at a
    multiple of the size, where the file's tiles begin too.
    """
    size_px += -size_px % stride_px

    def spans(length: int) -> list[tuple[int, int]]:
        end = ceil_div(length, stride_px) * stride_px
        cuts = [0, *range(size_px + context_px, end, size_px), end]
        return list(zip(cuts, cuts[1:], strict=False))

    return [Box(x0, y0, x1, y1) for y0, y1 in spans(grid.height) for x0, x1 in spans(grid.width)]

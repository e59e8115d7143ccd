"""Pixel grids on the ground, and the windows that tile them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.ground import Ground, PlacementError, Shapes, reproject, unwrapped

_MOST_ROUND_TRIP_M = 0.5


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

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """Its rows and its columns, as rasterio takes a window."""
        return (self.top, self.bottom), (self.left, self.right)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its index in an array that starts at pixel (0, 0)."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def moved(self, right_px: int, down_px: int) -> "Box":
        return Box(self.left + right_px, self.top + down_px, self.right + right_px, self.bottom + down_px)

    def scaled(self, factor: int) -> "Box":
        """Its pixels in a grid that is finer by this factor."""
        return Box(self.left * factor, self.top * factor, self.right * factor, self.bottom * factor)

    def shrunk(self, factor: int) -> "Box":
        """The pixels that it touches in a grid that is coarser by this factor."""
        return Box(
            self.left // factor,
            self.top // factor,
            ceil_div(self.right, factor),
            ceil_div(self.bottom, factor),
        )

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
        """Shapes from another CRS land on the grid's own side of the antimeridian."""
        on_map = reproject(geometry, crs, self.ground.crs)
        if crs != self.ground.crs:
            on_map = unwrapped(
                on_map, self.ground.crs, (self.transform @ (self.width / 2, self.height / 2))[0]
            )
        return transformed(on_map, ~self.transform)

    def outline(self, crs: str | None) -> shapely.Polygon:
        """In one piece, also across the antimeridian. Empty where the grid lies beyond the CRS's reach."""
        box = self.box.polygon
        if crs == self.ground.crs:
            return transformed(box, self.transform)
        own = transformed(box.segmentize(box.length / 64), self.transform)
        return unwrapped(reproject(own, self.ground.crs, crs, lenient=True) or shapely.Polygon(), crs)

    def fits(self, crs: str | None) -> bool:
        """Whether a CRS can hold the grid's ground: its outline comes back from it unchanged."""
        outline = self.outline(crs)
        if outline.is_empty or not outline.is_valid:
            return False
        try:
            back = self.to_pixels(outline, crs)
        except PlacementError:
            return False
        return bool(back.hausdorff_distance(self.box.polygon) * self.pixel_m.max() < _MOST_ROUND_TRIP_M)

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

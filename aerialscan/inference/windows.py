"""The work on one window, which is all that a worker does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from aerialscan.geo.grid import Box, Grid, ceil_div, transformed
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference.cache import Arrays, packed, unpacked
from aerialscan.inference.model import Model

VALIDITY_STEP_PX = 2
_BEYOND_EDGE_PX = 16
"""How much emptiness the network is shown past a mosaic's edge. More only costs time."""


@dataclass(frozen=True)
class Window:
    core: Box
    box: Box
    """The core with its context, which is what the network sees."""


class Decoder(Protocol):
    """The part of a task that runs in the workers."""

    @property
    def model(self) -> Model: ...

    @property
    def margin_px(self) -> int:
        """How far beyond a core the decoder looks at the network's output."""

    def decode(self, output: np.ndarray, pixels: Pixels, window: Window) -> np.ndarray: ...


@dataclass(frozen=True)
class WindowResult:
    decoded: np.ndarray | None
    """None for a window without imagery."""
    gaps: list[shapely.Polygon]
    """Where scenes have no imagery within the core, in the mosaic's pixels."""
    failures: dict[int, str]

    def to_arrays(self, core: Box) -> Arrays:
        """For the cache, with positions that count from the core's corner."""
        gaps = transformed(np.array(self.gaps, object), Affine.translation(-core.left, -core.top))
        arrays = {"gaps": packed(gaps)}
        if self.failures:
            arrays |= {"failed": np.array([*self.failures]), "errors": np.array([*self.failures.values()])}
        return arrays if self.decoded is None else arrays | {"decoded": self.decoded}

    @staticmethod
    def of(arrays: Arrays, core: Box) -> "WindowResult":
        gaps = transformed(unpacked(arrays["gaps"]), Affine.translation(core.left, core.top))
        failures = zip(arrays.get("failed", ()), arrays.get("errors", ()), strict=True)
        return WindowResult(arrays.get("decoded"), list(gaps), {int(i): str(error) for i, error in failures})


def is_complete(arrays: Arrays) -> bool:
    """Of a window's result: whether every scene could be read."""
    return "failed" not in arrays


def context_px(decoder: Decoder) -> int:
    return _whole_strides(decoder.model.metadata.context_px + decoder.margin_px, decoder)


def _whole_strides(px: int, decoder: Decoder) -> int:
    stride = decoder.model.metadata.stride_px
    return ceil_div(px, stride) * stride


def scan_windows(
    decoders: Sequence[Decoder], mosaics: Sequence[Mosaic], cores: Sequence[tuple[int, Box]]
) -> list[Arrays]:
    """Each core comes with the index of its decoder and mosaic."""
    return [scan_window(decoders[index], mosaics[index], core).to_arrays(core) for index, core in cores]


def window_box(decoder: Decoder, grid: Grid, core: Box) -> Box:
    whole = Box(0, 0, _whole_strides(grid.width, decoder), _whole_strides(grid.height, decoder))
    return core.grown(context_px(decoder)) & whole.grown(_whole_strides(_BEYOND_EDGE_PX, decoder))


def scan_window(decoder: Decoder, mosaic: Mosaic, core: Box) -> WindowResult:
    box = window_box(decoder, mosaic.grid, core)
    pixels = mosaic.read(box)
    valid = Pixels(pixels.rgba[core.within(box)]).valid(VALIDITY_STEP_PX)
    decoded = (
        decoder.decode(decoder.model.run(pixels.rgba), pixels, Window(core, box)) if valid.any() else None
    )
    return WindowResult(decoded, _gaps(valid, core, mosaic), pixels.failures)


def _gaps(valid: np.ndarray, core: Box, mosaic: Mosaic) -> list[shapely.Polygon]:
    step = VALIDITY_STEP_PX
    # The last row and column can be scaled from the emptiness beyond the edge.
    inside = core & Box(0, 0, mosaic.grid.width - 1, mosaic.grid.height - 1)
    if valid[: max(0, inside.height) // step, : max(0, inside.width) // step].all():
        return []
    to_grid = Affine.translation(core.left, core.top) @ Affine.scale(step)
    footprints = mosaic.footprints[shapely.intersects(mosaic.footprints, core.polygon)]
    gap = ~valid & features.geometry_mask(footprints, valid.shape, to_grid, invert=True)
    return [
        shapely.geometry.shape(shape)
        for shape, _ in features.shapes(gap.view(np.uint8), gap, transform=to_grid)
    ]

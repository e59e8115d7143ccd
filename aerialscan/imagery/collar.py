"""Black or white surrounds that a file does not declare as empty."""

import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.io import DatasetReader

from aerialscan.imagery.scene import Scene

_OVERVIEW_PX = 1024
_NOISE = 3
EDGE_NOISE = 24
"""How far JPEG ringing takes a collar's pixels from pure black or white, beside the imagery."""
_ENTRY_PX = 8
_SHORTEST_RUN_M = 8
_LARGEST_WHITE_ROOF_M2 = 10_000


def is_blank(rgb: np.ndarray, white: bool, noise: int = _NOISE) -> np.ndarray:
    """Which pixels of a (band, row, column) array are black, or white."""
    return np.logical_and.reduce(rgb >= 255 - noise if white else rgb <= noise)


def may_hold_collar(rgb: np.ndarray, white: bool) -> bool:
    """A cheap first look, so that ordinary scenes never pay for `find_collar`.

    A collar enters a window through its rim. Only a declared gap can lie wholly within.
    """
    rim = is_blank(np.hstack([rgb[:, 0], rgb[:, :, -1], rgb[:, -1, ::-1], rgb[:, ::-1, 0]]), white)
    if np.convolve(rim, np.ones(_ENTRY_PX)).max() == _ENTRY_PX:
        return True
    blank = is_blank(rgb[:, ::12, ::12], white)
    return bool((blank[1:, 1:] & blank[:-1, 1:] & blank[1:, :-1] & blank[:-1, :-1]).any())


def find_collar(dataset: DatasetReader, scene: Scene, white: bool) -> shapely.Geometry:
    """The blank regions that reach the scene's border, in its pixels, with a margin.

    An overexposed roof is as white as a collar, so white must also reach a corner or run along half
    a side. Where white is the declared nodata, any region larger than a roof counts too.
    """
    width, height, bands = dataset.width, dataset.height, scene.bands
    declared = white and bands.nodata == 255
    shortest_px = _SHORTEST_RUN_M / scene.pixel_m

    def blank(**where: object) -> np.ndarray:
        return is_blank(bands.to_rgb(dataset.read(bands.indexes, **where)), white)

    sides = [((r, r + 1), (0, width)) for r in (0, height - 1)] + [
        ((0, height), (c, c + 1)) for c in (0, width - 1)
    ]
    if not declared and all(blank(window=side).sum() < shortest_px for side in sides):
        return shapely.Polygon()

    step = max(4, max(width, height) // _OVERVIEW_PX)
    mask = blank(out_shape=(max(1, height // step), max(1, width // step)))
    to_scene = Affine.scale(width / mask.shape[1], height / mask.shape[0])
    shapes = features.shapes(mask.view(np.uint8), mask, transform=to_scene)
    regions = np.array([shapely.geometry.shape(shape) for shape, _ in shapes], object)
    border = scene.grid.box.polygon.buffer(-0.5).exterior
    run_px = shapely.length(shapely.intersection(regions, border))
    keep = run_px >= shortest_px
    if white:
        keep &= shapely.intersects(regions, shapely.MultiPoint(border.coords)) | (
            run_px > min(width, height) / 2
        )
    if declared:
        keep |= shapely.area(regions) * scene.pixel_m**2 > _LARGEST_WHITE_ROOF_M2
    return shapely.union_all(shapely.buffer(regions[keep], 2 * step, join_style="mitre"))

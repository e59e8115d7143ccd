"""The imagery beneath the map, read at the picture's own resolution."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace

import numpy as np
from affine import Affine
from PIL import Image
from rasterio import warp

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid
from aerialscan.geo.ground import Ground
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.groups import touching_groups
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.settings import cache_of, gdal_settings

_STRIP_ROWS = 256
_EDGE_PX = 3
_ANY_CRS = "EPSG:3857"
"""GDAL's warper wants a CRS even where both grids are in the same bare coordinates."""
_BARE_SHIFT = Affine.translation(0.123, 0.123)
"""It also takes the transform of bare pixels for a missing one, so both grids are moved alike."""
_LEAST_CACHE_BYTES, _MOST_CACHE_BYTES = 32 << 20, 1 << 30
_ROWS_AVERAGED_AT_ONCE = 1200


def block_cache(scenes: Sequence[Scene]) -> AbstractContextManager[None]:
    """GDAL's block cache would grow to 5% of memory. A file without tiles needs room for whole rows."""
    rows_bytes = _ROWS_AVERAGED_AT_ONCE * max((scene.row_bytes for scene in scenes), default=0)
    return cache_of(min(max(rows_bytes, _LEAST_CACHE_BYTES), _MOST_CACHE_BYTES))


def paste_imagery(picture: Image.Image, view: Grid, scenes: Sequence[Scene]) -> None:
    with closing(Datasets()) as datasets:
        # As in a scan, the first scene wins where several overlap.
        for group in reversed(touching_groups(scenes)):
            pixel_m = max(view.pixel_m.min(), min(scene.pixel_m for scene in group))
            group = [scene.for_picture(float(pixel_m)) for scene in group]
            _paste(picture, view, Mosaic(group, float(pixel_m), datasets))


def _paste(picture: Image.Image, view: Grid, mosaic: Mosaic) -> None:
    grid = mosaic.grid
    if view.ground.flat_unit_m:
        grid, view = (
            replace(g, transform=_BARE_SHIFT @ g.transform, ground=Ground(_ANY_CRS)) for g in (grid, view)
        )
    crs = view.ground.crs
    target = Box.around(view.to_pixels(grid.outline(crs), crs)) & view.box
    if target.empty:
        return
    edge = view.to_map(target.polygon.segmentize(64), crs)
    source = Box.around(grid.to_pixels(edge, crs)).grown(_EDGE_PX) & grid.box
    if source.empty:
        return
    warped = np.zeros((4, target.height, target.width), np.uint8)
    with gdal_settings():
        warp.reproject(
            _read(mosaic, source),
            warped,
            src_transform=grid.transform @ Affine.translation(source.left, source.top),
            src_crs=grid.ground.crs,
            dst_transform=view.transform @ Affine.translation(target.left, target.top),
            dst_crs=crs,
            resampling=warp.Resampling.cubic,
        )
    # A mosaic is black where it has no imagery, which is to say premultiplied.
    imagery = Image.merge("RGBa", [Image.fromarray(band) for band in warped]).convert("RGBA")
    picture.paste(imagery, (target.left, target.top), imagery)


def _read(mosaic: Mosaic, box: Box) -> np.ndarray:
    """(band, row, column). In strips, since the mosaic reads up to twice as fine before it scales."""
    bands = np.empty((4, box.height, box.width), np.uint8)
    for top in range(box.top, box.bottom, _STRIP_ROWS):
        strip = Box(box.left, top, box.right, top + _STRIP_ROWS) & box
        pixels = mosaic.read(strip)
        for failure in pixels.failures.values():
            raise SceneError(failure)
        bands[:, strip.within(box)[0]] = pixels.rgba.transpose(2, 0, 1)
    return bands

"""Many polygons onto pixels, a box at a time."""

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from aerialscan.geo.grid import Box


def rasterize(tree: shapely.STRtree, values: np.ndarray, box: Box) -> np.ndarray:
    """A box of pixels with each polygon's value, and zero between them."""
    raster = np.zeros((box.height, box.width), values.dtype)
    near, around = tree.query(box.polygon), box.grown(1)
    clipped = shapely.clip_by_rect(
        tree.geometries[near], around.left, around.top, around.right, around.bottom
    )
    parts, owner = shapely.get_parts(clipped, return_index=True)
    shapes = [
        ({"type": "Polygon", "coordinates": rings}, value)
        for rings, value in zip(_coordinate_lists(parts), values[near][owner].tolist(), strict=True)
        if rings
    ]
    if shapes:
        features.rasterize(shapes, out=raster, transform=Affine.translation(box.left, box.top))
    return raster


def _coordinate_lists(polygons: np.ndarray) -> list[list]:
    """As GeoJSON has them. In bulk this is several times faster than by each polygon's own interface."""
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    points = shapely.get_coordinates(rings).tolist()
    ends = np.cumsum(shapely.get_num_points(rings)).tolist()
    lists: list[list] = [[] for _ in polygons]
    for index, start, end in zip(polygon.tolist(), [0, *ends], ends, strict=False):
        lists[index].append(points[start:end])
    return lists

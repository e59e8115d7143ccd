"""The area of interest, and the part of it that lies on a grid."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from aerialscan.geo.grid import Grid, transformed
from aerialscan.geo.ground import _transformer, reproject, unwrapped, world_width

_SAMPLES_A_SIDE = 17
_PIECES_AROUND = 256
"""An edge that is straight in one CRS is bent in another, so edges are cut this short before projecting."""
_HAIRLINE_PX = 0.01


@dataclass(frozen=True, eq=False)
class Aoi:
    polygons: Sequence[shapely.Geometry]
    crs: str | None = None
    """None where the coordinates are those of the scene."""

    @cached_property
    def digest(self) -> str:
        content = b"".join(shapely.to_wkb(self.polygons)) + (self.crs or "").encode()
        return hashlib.sha256(content).hexdigest()[:16]

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.polygons)

    def on(self, grid: Grid, scene_crs: str | None) -> shapely.Geometry:
        """What lies on the grid or near it, in its pixels.

        The area may span the world, and the grid's CRS hold only nearby. So the area is first clipped, in
        its own CRS, to boxes around the grid: one, or one on each side of the antimeridian.
        """
        crs = self.crs or scene_crs
        pieces = [piece for box in _boxes_around(grid, crs) for piece in self._clipped(box, world_width(crs))]
        in_pixels = [_to_pixels(piece, crs, grid) for piece in pieces]
        if len(in_pixels) > 1:
            # Halves that met at the antimeridian do so no longer, by a rounding error.
            in_pixels = list(shapely.buffer(in_pixels, _HAIRLINE_PX, join_style="mitre"))
        area = shapely.union_all(in_pixels).simplify(_HAIRLINE_PX)
        return only_polygons(area)

    def _clipped(self, box: shapely.Polygon, world: float | None) -> list[shapely.Geometry]:
        """The area or the scene may also run on past the edge of the world, as to a longitude of 181°."""
        pieces = []
        for shift in (0, -world, world) if world else (0,):
            turned = transformed(box, Affine.translation(shift, 0))
            near = self._tree.geometries[self._tree.query(turned)]
            piece = only_polygons(shapely.union_all(shapely.intersection(near, turned)))
            if not piece.is_empty:
                pieces.append(piece.segmentize(box.length / _PIECES_AROUND))
        return pieces


def only_polygons(geometry: shapely.Geometry) -> shapely.Geometry:
    """Valid, and without the lines and points that an intersection leaves where shapes only touch."""
    valid = geometry
    if not geometry.is_valid:
        valid = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    if valid.geom_type.endswith("Polygon"):
        return valid
    polygons = [part for part in shapely.get_parts(valid) if part.geom_type.endswith("Polygon")]
    return shapely.union_all(polygons) if polygons else shapely.Polygon()


def _boxes_around(grid: Grid, crs: str | None) -> list[shapely.Polygon]:
    """Found from a lattice of points over the grid, whose x jumps at the antimeridian."""
    shares = np.linspace(0, 1, _SAMPLES_A_SIDE)
    cols, rows = np.meshgrid(shares * grid.width, shares * grid.height)
    xy = shapely.get_coordinates(
        transformed(shapely.multipoints(np.c_[cols.ravel(), rows.ravel()]), grid.transform)
    )
    if crs != grid.ground.crs:
        xy = np.column_stack(_transformer(grid.ground.crs, crs).transform(*xy.T))
    xy = xy[np.isfinite(xy).all(1)]
    if len(xy) < 2:
        return []
    xy = xy[np.argsort(xy[:, 0])]
    steps = np.diff(xy[:, 0])
    jumps = np.flatnonzero(steps > 0.5 * steps.sum())
    sides = np.split(xy, jumps + 1)
    margin = max(np.ptp(side, axis=0).max() for side in sides) / 4
    return [shapely.box(*side.min(0) - margin, *side.max(0) + margin) for side in sides]


def _to_pixels(piece: shapely.Geometry, crs: str | None, grid: Grid) -> shapely.Geometry:
    middle_x, _ = grid.transform @ (grid.width / 2, grid.height / 2)
    on_map = unwrapped(reproject(piece, crs, grid.ground.crs), grid.ground.crs, middle_x)
    return only_polygons(transformed(on_map, ~grid.transform))

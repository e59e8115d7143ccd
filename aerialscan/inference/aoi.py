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
from aerialscan.geo.ground import LON_LAT, Ground, _transformer, parsed_crs, reproject

_SAMPLES_A_SIDE = 17
_PIECES_AROUND = 256
"""An edge that is straight in one CRS is bent in another, so edges are cut this short before projecting."""
_HAIRLINE_PX = 0.01
_FULL_TURN_DEG = 360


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
        world_width = _world_width(_projected(_samples(grid, beyond=1), grid.ground.crs, crs), crs)
        pieces = [piece for box in _boxes_around(grid, crs) for piece in self._clipped(box, world_width)]
        in_pixels = [_to_pixels(piece, crs, grid) for piece in pieces]
        if len(in_pixels) > 1:
            # Halves that met at the antimeridian do so no longer, by a rounding error.
            in_pixels = list(shapely.buffer(in_pixels, _HAIRLINE_PX, join_style="mitre"))
        area = shapely.union_all(in_pixels).simplify(_HAIRLINE_PX)
        return only_polygons(area)

    def _clipped(self, box: shapely.Polygon, world_width: float | None) -> list[shapely.Geometry]:
        """The area or the scene may also run on past the edge of the world, as to a longitude of 181°."""
        pieces = []
        for shift in (0, -world_width, world_width) if world_width else (0,):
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


def _samples(grid: Grid, beyond: float = 0) -> np.ndarray:
    """A lattice of map coordinates over the grid, and `beyond` times its size around it."""
    shares = np.linspace(-beyond, 1 + beyond, _SAMPLES_A_SIDE)
    cols, rows = np.meshgrid(shares * grid.width, shares * grid.height)
    return np.column_stack(grid.transform @ (cols.ravel(), rows.ravel()))


def _projected(xy: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    """Infinite where the target is not defined."""
    if source == target:
        return xy
    return np.column_stack(_transformer(source, target).transform(*xy.T))


def _boxes_around(grid: Grid, crs: str | None) -> list[shapely.Polygon]:
    xy = _projected(_samples(grid), grid.ground.crs, crs)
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
    on_map = reproject(piece, crs, grid.ground.crs)
    if world_width := _world_width(_samples(grid, beyond=1), grid.ground.crs):
        middle, _ = grid.transform @ (grid.width / 2, grid.height / 2)
        on_map = shapely.transform(
            on_map,
            lambda x, y: (x - world_width * np.round((x - middle) / world_width), y),
            interleaved=False,
        )
    return only_polygons(transformed(on_map, ~grid.transform))


def _world_width(xy: np.ndarray, crs: str | None) -> float | None:
    """After how many map units x repeats, if these points may lie past the edge of a map of the world."""
    parsed = parsed_crs(crs)
    if not crs or not parsed or Ground.of(crs).flat_unit_m:
        return None
    if parsed.is_geographic:
        return _FULL_TURN_DEG
    xy = xy[np.isfinite(xy).all(1)]
    drift = np.abs(_projected(_projected(xy, crs, LON_LAT), LON_LAT, crs) - xy)[:, 0]
    farthest = float(drift[np.isfinite(drift)].max(initial=0))
    return farthest if farthest and farthest > np.ptp(xy[:, 0]) else None

"""Polygon outlines as arrays: points along them, and where rays hit them."""

from dataclasses import dataclass

import numpy as np
import shapely

from aerialscan.analysis.batches import batches, joined, point_batches, shape_batches

_EDGES_A_RUN = 6


def rings_of(polygons: np.ndarray) -> np.ndarray:
    """Each runs with its polygon on the left."""
    return shapely.get_rings(shapely.orient_polygons(polygons))


def left_of(direction: np.ndarray) -> np.ndarray:
    return direction[:, ::-1] * (-1, 1)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


@dataclass(frozen=True)
class Stations:
    """Evenly spaced points along lines, each in the middle of its share of the line."""

    xy: np.ndarray
    ahead: np.ndarray
    line: np.ndarray
    along_m: np.ndarray

    @staticmethod
    def along(lines: np.ndarray, step_m: float) -> "Stations":
        xy, owner = shapely.get_coordinates(lines, return_index=True)
        if not len(xy):
            return Stations(xy, xy, owner, np.empty(0))
        # All lines end to end on one axis, so that one interpolation serves them all.
        points = xy.view(complex)[:, 0]
        axis_m = np.append(0, np.cumsum(np.where(np.diff(owner), 1, np.abs(np.diff(points)))))
        start_m = axis_m[np.searchsorted(owner, np.arange(len(lines))).clip(max=len(xy) - 1)]
        length_m = shapely.length(lines)
        count = np.ceil(length_m / step_m).astype(int).clip(3)
        line = np.repeat(np.arange(len(lines)), count)
        first, share_m = np.cumsum(count) - count, length_m / count
        stations = Stations(np.empty((len(line), 2)), np.empty((len(line), 2)), line, np.empty(len(line)))
        for some in batches(len(line)):
            own = line[some]
            along_m = (np.arange(some.start, some.stop) - first[own] + 0.5) * share_m[own]
            at_m = start_m[own] + along_m + np.array([[-0.5], [0], [0.5]]) * share_m[own]
            behind, here, ahead = np.interp(at_m, axis_m, points)[..., None].view(float)
            stations.xy[some], stations.along_m[some] = here, along_m
            stations.ahead[some] = unit(ahead - behind)
        return stations


class Outlines:
    """The edges of polygons, indexed in short runs, so that a ray meets only those near it."""

    def __init__(self, polygons: np.ndarray) -> None:
        self._xy, is_edge = joined(_corners(polygons[some]) for some in shape_batches(polygons))
        end = np.flatnonzero(~is_edge)
        first = np.append(0, end + 1)[:-1]
        runs = np.ceil((end - first) / _EDGES_A_RUN).astype(int)
        ring = np.repeat(np.arange(len(first)), runs)
        self._first = first[ring] + (np.arange(len(ring)) - (np.cumsum(runs) - runs)[ring]) * _EDGES_A_RUN
        self._end = np.minimum(self._first + _EDGES_A_RUN, end[ring])
        low, high = (
            extreme(extreme.reduceat(self._xy, self._first), self._xy[self._end])
            for extreme in (np.minimum, np.maximum)
        )
        self._bounds = np.column_stack([low, high])

    def cast(self, origin: np.ndarray, direction: np.ndarray, reach_m: np.ndarray | float) -> "RayHits":
        """Ray casting: a ray from each origin along its unit direction."""
        reach_m = np.broadcast_to(reach_m, len(origin))
        together = point_batches(origin)
        return RayHits(
            len(origin), *joined(self._hits(rays, origin, direction, reach_m) for rays in together)
        )

    def _hits(
        self, rays: np.ndarray, origin: np.ndarray, direction: np.ndarray, reach_m: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ends = np.stack([origin[rays], origin[rays] + direction[rays] * reach_m[rays, None]], 1)
        low, high = (
            np.fmin.reduce(ends, (0, 1), initial=np.inf),
            np.fmax.reduce(ends, (0, 1), initial=-np.inf),
        )
        left, bottom, right, top = self._bounds.T
        near = np.flatnonzero((left <= high[0]) & (bottom <= high[1]) & (right >= low[0]) & (top >= low[1]))
        diagonals = shapely.linestrings(self._bounds[near].reshape(-1, 2, 2))
        ray, run = shapely.STRtree(diagonals).query(shapely.linestrings(ends))
        edge = self._first[near[run], None] + np.arange(_EDGES_A_RUN)
        in_run = edge < self._end[near[run], None]
        ray, edge = rays[ray].repeat(in_run.sum(1)), edge[in_run]

        start, span = self._xy[edge] - origin[ray], self._xy[edge + 1] - self._xy[edge]
        turn = cross(direction[ray], span)
        with np.errstate(divide="ignore", invalid="ignore"):
            distance_m, share = cross(start, span) / turn, cross(start, direction[ray]) / turn
        hit = (np.abs(share - 0.5) <= 0.5 + 1e-9) & (distance_m >= 0) & (distance_m <= reach_m[ray])
        return ray[hit], distance_m[hit], turn[hit] < 0


def _corners(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of all rings, and whether an edge leads from each to the next."""
    xy, ring = shapely.get_coordinates(rings_of(polygons), return_index=True)
    return xy, np.diff(ring, append=-1) == 0


@dataclass(frozen=True)
class RayHits:
    """Where rays meet outlines, with a row for each hit."""

    ray_count: int
    ray: np.ndarray
    distance_m: np.ndarray
    enters: np.ndarray

    def first(self, entering: bool, beyond_m: np.ndarray | float = 0) -> np.ndarray:
        """How far each ray goes until it enters a polygon, or leaves one. Infinite if it does not."""
        wanted = (self.enters == entering) & (
            self.distance_m >= np.broadcast_to(beyond_m, self.ray_count)[self.ray]
        )
        nearest_m = np.full(self.ray_count, np.inf)
        np.minimum.at(nearest_m, self.ray[wanted], self.distance_m[wanted])
        return nearest_m

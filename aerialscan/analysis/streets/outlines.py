"""Polygon outlines as arrays: points along them, and where rays hit them."""

from dataclasses import dataclass

import numpy as np
import shapely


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
        steps_m = np.where(np.diff(owner), 1, np.linalg.norm(np.diff(xy, axis=0), axis=1))
        axis_m = np.append(0, np.cumsum(steps_m))
        length_m = shapely.length(lines)
        count = np.ceil(length_m / step_m).astype(int).clip(3)
        line = np.repeat(np.arange(len(lines)), count)
        share_m = (length_m / count)[line]
        along_m = (np.arange(len(line)) - (np.cumsum(count) - count)[line] + 0.5) * share_m
        at_m = axis_m[np.searchsorted(owner, line)] + along_m
        behind, here, ahead = (
            np.stack([np.interp(at_m + shift * share_m, axis_m, values) for values in xy.T], -1)
            for shift in (-0.5, 0, 0.5)
        )
        return Stations(here, unit(ahead - behind), line, along_m)


class Outlines:
    """The single edges of polygons in an index, so that a ray meets only those near it."""

    def __init__(self, polygons: np.ndarray) -> None:
        xy, ring = shapely.get_coordinates(rings_of(polygons), return_index=True)
        self._edges = np.stack([xy[:-1], xy[1:]], 1)[np.diff(ring) == 0]
        self._tree = shapely.STRtree(shapely.linestrings(self._edges))

    def cast(self, origin: np.ndarray, direction: np.ndarray, reach_m: np.ndarray | float) -> "RayHits":
        """Ray casting: a ray from each origin along its unit direction."""
        rays = np.stack([origin, origin + direction * np.reshape(reach_m, (-1, 1))], 1)
        ray, edge = self._tree.query(shapely.linestrings(rays))
        start, span = self._edges[edge, 0] - origin[ray], self._edges[edge, 1] - self._edges[edge, 0]
        turn = cross(direction[ray], span)
        with np.errstate(divide="ignore", invalid="ignore"):
            distance_m, share = cross(start, span) / turn, cross(start, direction[ray]) / turn
        hit = (np.abs(share - 0.5) <= 0.5 + 1e-9) & (distance_m >= 0)
        hit &= distance_m <= np.broadcast_to(reach_m, len(origin))[ray]
        return RayHits(len(origin), ray[hit], distance_m[hit], turn[hit] < 0)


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

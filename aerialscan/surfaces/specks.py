"""Eliminating small regions of a map, as GDAL's sieve does on a raster, but on the graph of its faces."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from aerialscan.geo.components import connected_components
from aerialscan.results.classes import BACKGROUND, NO_IMAGERY


class FaceGraph(NamedTuple):
    """The faces of a map are its nodes, and the borders between them its edges."""

    classes: np.ndarray
    areas: np.ndarray
    sides: np.ndarray
    """(border, 2): the face on each hand."""
    lengths: np.ndarray

    def regions(self) -> np.ndarray:
        """A number for each face, which the connected faces of one class share."""
        one, other = self.sides[self.classes[self.sides[:, 0]] == self.classes[self.sides[:, 1]]].T
        return connected_components(len(self.classes), one, other)


class _Border(NamedTuple):
    neighbour: int
    length: float


def without_specks(faces: FaceGraph, min_area: float) -> np.ndarray:
    """Each face's new class. Smallest first, a speck takes the class that it shares most border with.

    A speck is a region below `min_area`. One that borders only on ground without imagery becomes background.
    """
    region_of_face = faces.regions()
    regions = _Regions(faces, region_of_face, min_area)
    queue = sorted((regions.areas[speck], speck) for speck in regions.specks)
    while queue:
        queued_area, speck = heapq.heappop(queue)
        if regions.host(speck) != speck or regions.areas[speck] != queued_area:
            continue  # it has been absorbed or has grown since
        host = regions.absorb(speck)
        if host is not None and regions.areas[host] < min_area:
            heapq.heappush(queue, (regions.areas[host], host))
    return regions.final_classes()[region_of_face]


class _Regions:
    """A union-find structure, which knows the borders of the regions that began as specks."""

    def __init__(self, faces: FaceGraph, region_of_face: np.ndarray, min_area: float) -> None:
        areas = np.bincount(region_of_face, faces.areas)
        classes = np.empty(len(areas), int)
        classes[region_of_face] = faces.classes
        is_speck = (areas < min_area) & (classes != NO_IMAGERY)
        self.areas: list[float] = areas.tolist()
        self.specks: list[int] = np.flatnonzero(is_speck).tolist()
        self._classes: list[int] = classes.tolist()
        self._hosts = list(range(len(areas)))
        self._borders: dict[int, list[_Border]] = defaultdict(list)
        left, right = region_of_face[faces.sides].T
        for own, other in ((left, right), (right, left)):
            columns = (column[is_speck[own]].tolist() for column in (own, other, faces.lengths))
            for speck, neighbour, length in zip(*columns, strict=True):
                self._borders[speck].append(_Border(neighbour, length))

    def host(self, region: int) -> int:
        """The region that this one is part of by now."""
        while self._hosts[region] != region:
            region = self._hosts[region]
        return region

    def absorb(self, speck: int) -> int | None:
        """Join a speck with all its neighbours of the winning class. The largest of them is their host."""
        neighbours: dict[int, set[int]] = defaultdict(set)
        shared_length: dict[int, float] = defaultdict(float)
        for border in self._borders[speck]:
            neighbour = self.host(border.neighbour)
            if neighbour != speck and (value := self._classes[neighbour]) != NO_IMAGERY:
                neighbours[value].add(neighbour)
                shared_length[value] += border.length
        if not neighbours:
            self._classes[speck] = BACKGROUND
            return None
        winner = max(shared_length, key=shared_length.__getitem__)
        host, *others = sorted(neighbours[winner], key=self.areas.__getitem__, reverse=True)
        for member in (speck, *others):
            self._hosts[member] = host
            self.areas[host] += self.areas[member]
            self._borders[host] += self._borders.pop(member, [])
        return host

    def final_classes(self) -> np.ndarray:
        return np.array([self._classes[self.host(region)] for region in range(len(self._hosts))])

"""What a review is about: a result's cars, and the ground that was scanned for them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import read_findings
from aerialscan.errors import DataError
from aerialscan.results.contract import CARS, COVERAGE
from aerialscan.results.reader import ResultFile


class Digests(NamedTuple):
    """They stay the same when a file is moved or measured, or its cars get other fields."""

    ground: str
    """Of the imagery, and the part of it that was scanned."""
    cars: str
    """Of where they are."""

    @staticmethod
    def of(file: ResultFile) -> "Digests":
        cars = shapely.to_wkb(file.read(CARS).geometry.to_numpy(), hex=True)
        ground = [
            f"{shapely.to_wkb(r.geometry, hex=True)} {r.provenance.imagery}" for r in file.coverage(CARS)
        ]
        return Digests(digest(" ".join(sorted(ground))), digest(" ".join(sorted(cars))))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Subject:
    """Positions and shapes lie on `plane`."""

    file: ResultFile
    digests: Digests
    plane: Plane
    car_xy: np.ndarray
    scores: np.ndarray
    scanned: Places

    @staticmethod
    def of(file: ResultFile) -> "Subject":
        cars = file.read(CARS)
        findings = read_findings(file)
        if not len(scanned := findings.scanned.get(CARS, Places(np.array([])))):
            raise DataError(
                f"{file.path} does not say which ground was scanned, as {COVERAGE} has no shape for {CARS}: "
                "scan it again"
            )
        scores = np.repeat(cars["score"].to_numpy(), shapely.get_num_geometries(cars.geometry.to_numpy()))
        return Subject(file, Digests.of(file), findings.plane, findings.car_xy, scores, scanned)

    def to_map(self, xy: np.ndarray) -> np.ndarray:
        return shapely.get_coordinates(self.plane.to_map(shapely.points(xy)))

    def to_metres(self, xy: np.ndarray) -> np.ndarray:
        return shapely.get_coordinates(self.plane.to_metres(shapely.points(xy)))

    def cars_in(self, shape: shapely.Geometry) -> np.ndarray:
        return self.car_xy[np.sort(self._cars.query(shape, "intersects"))]

    def scanned_part(self, shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.union_all(Places(np.array([shape])).overlaps(self.scanned)[2])

    @cached_property
    def _cars(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.points(self.car_xy))

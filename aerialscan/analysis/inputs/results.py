"""A result file in true metres, whatever an analyst has done to it since the scan."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.areas import Places, dissolved, polygon_parts, polygons_only
from aerialscan.analysis.inputs.plane import Plane, with_short_edges
from aerialscan.errors import DataError
from aerialscan.geo.ground import Ground, known_crs
from aerialscan.geo.vectors import layer_names, read_layer, shapeless
from aerialscan.results.classes import CLASSES

log = logging.getLogger(__name__)

SURFACES = CLASSES[1:]
_SCANS = ("cars", "surfaces")
_CAR_NUMBERS = ("orientation", "front_score", "hue", "saturation", "value")
_HALF_CAR_M = 1.0
_FLAT_WITHIN_M = 900_000
"""This far from its centre, lengths on the plane are 0.5% too long."""


@dataclass(frozen=True)
class Result:
    """Everything lies on `plane`. A layer that the file lacks is None."""

    path: Path
    plane: Plane
    cars: pandas.DataFrame | None
    """Columns `x`, `y`, `color` and the numbers of the `cars` layer, null where unknown."""
    surfaces: dict[str, Places] | None
    scanned: dict[str, Places]
    """By layer. One that is missing here counts as wholly scanned."""

    @cached_property
    def car_xy(self) -> np.ndarray:
        return np.empty((0, 2)) if self.cars is None else self.cars[["x", "y"]].to_numpy(float)

    @cached_property
    def ground(self) -> np.ndarray:
        """The polygons that were scanned for any layer or, without coverage, a box around all features."""
        if self.scanned:
            return np.concatenate([places.shapes for places in self.scanned.values()])
        corners = [shapely.bounds(places.shapes).reshape(-1, 2) for places in (self.surfaces or {}).values()]
        xy = np.concatenate([self.car_xy - _HALF_CAR_M, self.car_xy + _HALF_CAR_M, *corners])
        return np.array([shapely.box(*xy.min(0), *xy.max(0))] if len(xy) else [], object)

    @cached_property
    def extent(self) -> shapely.Geometry:
        return shapely.envelope(shapely.multipolygons(self.ground)) if len(self.ground) else shapely.Polygon()


class ResultFile:
    """Opening it is quick, so that a wrong call is refused before any work."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._names = {name.lower(): name for name in layer_names(path)}
        if not any(map(self.has, _SCANS)):
            raise DataError(
                f"{path} has no layer cars or surfaces: give the GeoPackage that `aerialscan cars` "
                "or `aerialscan segment` wrote"
            )

    def has(self, layer: str) -> bool:
        return layer in self._names

    def read(self, plane: Plane | None = None) -> Result:
        """On a plane of its own, or on that of another date."""
        frames = {name: self._frame(name) for name in _SCANS if self.has(name)}
        coverage, listed = self._coverage()
        grounds = {name: self._ground(frame, frames, coverage) for name, frame in frames.items()}
        plane = plane or _plane_of(frames, grounds, coverage)
        if any(bool(ground.flat_unit_m) != (plane.local is None) for ground in grounds.values()):
            raise DataError(
                f"{self.path} cannot be laid over the other layers, as only some have a CRS: "
                "scan them all with a georeference, or all with --gsd"
            )
        cars = surfaces = None
        if "cars" in frames:
            cars = _cars(frames["cars"], plane, grounds["cars"])
        if "surfaces" in frames:
            surfaces = self._surfaces(frames["surfaces"], plane, grounds["surfaces"])
        scanned = {} if coverage is None else _scanned(coverage, plane, grounds)
        # A scan of no ground, such as one outside its --aoi, leaves a row without a shape.
        for name in listed & {name for name, frame in frames.items() if frame.empty}:
            scanned.setdefault(name, Places(np.array([], object)))
        result = Result(self.path, plane, cars, surfaces, scanned)
        _refuse_far(result)
        return result

    def _frame(self, layer: str) -> GeoDataFrame:
        frame = read_layer(self.path, self._names[layer]).rename(columns=str.lower)
        return frame[~frame.geometry.is_empty]

    def _coverage(self) -> tuple[GeoDataFrame | None, set[str]]:
        """Its rows that have a shape, and the layers that any of its rows names."""
        if not self.has("coverage"):
            return None, set()
        rows = read_layer(self.path, self._names["coverage"], keep_shapeless=True).rename(columns=str.lower)
        if "layer" not in rows:  # somebody else's layer of that name
            return None, set()
        return rows[~shapeless(rows)], set(_words(rows, "layer").dropna())

    def _ground(
        self, frame: GeoDataFrame, frames: dict[str, GeoDataFrame], coverage: GeoDataFrame | None
    ) -> Ground:
        if has_crs(frame):
            return Ground.of(frame.crs.srs)
        pixel_m = _numbers(coverage, "pixel_m").max() if coverage is not None else np.nan
        if not pixel_m > 0 and "surfaces" in frames:
            surfaces = frames["surfaces"]
            pixel_m = np.sqrt(_numbers(surfaces, "area_m2") / shapely.area(_shapes(surfaces))).median()
        if not pixel_m > 0:
            raise DataError(
                f"{self.path} has no CRS, and no coverage layer to give its pixel size: "
                "assign its CRS, or scan it again with --gsd"
            )
        return Ground(None, float(pixel_m))

    def _surfaces(self, frame: GeoDataFrame, plane: Plane, ground: Ground) -> dict[str, Places]:
        if "class" not in frame:
            raise DataError(
                f"{self.path} has no field named class in its layer surfaces: restore it, or segment again"
            )
        names = _words(frame, "class").fillna("(null)")
        if len(unknown := names[~names.isin(CLASSES)]):
            log.warning(
                "%s: %d surfaces are left out, as their class is none of %s: %s",
                *(self.path, len(unknown), ", ".join(SURFACES), ", ".join(unknown.unique()[:5])),
            )
        shapes = plane.to_metres(with_short_edges(polygons_only(_shapes(frame)), ground), ground)
        return {name: Places(dissolved(shapes[(names == name).to_numpy(bool)])) for name in SURFACES}


def has_crs(frame: GeoDataFrame) -> bool:
    return known_crs(frame.crs and frame.crs.srs) is not None


def _shapes(frame: GeoDataFrame) -> np.ndarray:
    return frame.geometry.to_numpy()


def _numbers(frame: GeoDataFrame, field: str) -> pandas.Series:
    return pandas.to_numeric(pandas.Series(frame.get(field), frame.index), errors="coerce").astype(float)


def _words(frame: GeoDataFrame, field: str) -> pandas.Series:
    return pandas.Series(frame.get(field), frame.index).astype("string").str.strip().str.lower()


def _plane_of(
    frames: dict[str, GeoDataFrame], grounds: dict[str, Ground], coverage: GeoDataFrame | None
) -> Plane:
    ground = next(iter(grounds.values()))
    for frame in (*frames.values(), coverage):
        if frame is not None and len(frame) and not ground.flat_unit_m and has_crs(frame):
            corners = shapely.bounds(_shapes(frame))[:, :2]
            # The middle feature, since the middle of the bounds is wrong across the antimeridian.
            x, y = corners[np.argsort(corners[:, 0])[len(corners) // 2]]
            return Plane(ground, Ground.of(frame.crs.srs).local(x, y).crs)
    return Plane.around(ground, 0, 0)


def _cars(frame: GeoDataFrame, plane: Plane, ground: Ground) -> pandas.DataFrame:
    parts, row = shapely.get_parts(_shapes(frame), return_index=True)
    xy = shapely.get_coordinates(plane.to_metres(shapely.centroid(parts), ground))
    fields = {name: _numbers(frame, name) for name in _CAR_NUMBERS} | {"color": _words(frame, "color")}
    return pandas.DataFrame(fields).iloc[row].reset_index(drop=True).assign(x=xy[:, 0], y=xy[:, 1])


def _scanned(coverage: GeoDataFrame, plane: Plane, grounds: dict[str, Ground]) -> dict[str, Places]:
    scanned = {}
    for layer, ground in grounds.items():
        rows = coverage[_words(coverage, "layer").isin([layer])]
        source = Ground.of(coverage.crs.srs) if has_crs(coverage) else ground
        if len(rows):
            shapes = with_short_edges(polygon_parts(_shapes(rows)), source)
            scanned[layer] = Places(dissolved(plane.to_metres(shapes, source)))
    return scanned


def _refuse_far(result: Result) -> None:
    bounds = [shapely.bounds(places.shapes).ravel() for places in (result.surfaces or {}).values()]
    coordinates = np.concatenate([result.car_xy.ravel(), *bounds])
    if result.plane.local and not (np.abs(coordinates) < _FLAT_WITHIN_M).all():
        raise DataError(
            f"{result.path} has features over {_FLAT_WITHIN_M // 1000} km from the others: "
            "check its CRS, and give results of one region at a time"
        )

"""A view of a result file for analysis: its cars, surfaces and scanned ground, in true metres."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.areas import Places, dissolved, polygon_parts, polygons_only, repaired
from aerialscan.analysis.batches import joined
from aerialscan.analysis.inputs.plane import Plane, with_short_edges
from aerialscan.errors import DataError
from aerialscan.geo.ground import Ground, reproject
from aerialscan.geo.shapes import shapeless
from aerialscan.results.classes import FORMAT_1, Classes, Role
from aerialscan.results.contract import CARS, COVERAGE, CROSSINGS, SCANNED, SURFACES, LayerSpec
from aerialscan.results.geopackage.added import record_of
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_CAR_FIELDS = ["score", "orientation", "front_score", "hue", "saturation", "value", "color"]
_HALF_CAR_M = 1.0
_SLIVER_M2 = 0.5
_RESHAPED = 0.01
"""A polygon whose area is off its `area_m2` by more than this share has been edited."""
_FLAT_WITHIN_M = 900_000
"""This far from its centre, lengths on the plane are 0.5% too long."""


@dataclass(frozen=True)
class Findings:
    """What the scans of one file found. Everything lies on `plane`. A layer that the file lacks is None."""

    path: Path
    plane: Plane
    cars: pandas.DataFrame | None
    """Columns `x`, `y`, `row`, those that tell cars apart and those that `measure` adds. Null if unknown."""
    surfaces: dict[str, Places] | None
    """By the name of each class that the model outlines."""
    scanned: dict[LayerSpec, Places]
    """For each layer that has rows in the coverage."""
    classes: Classes = FORMAT_1
    crossings: Places | None = None
    drawn_sidewalks: Places | None = None
    """Those that are not as a model left them."""
    car_rows: int = 0
    """The rows of the layer, of which an edited one may hold no point, or several."""

    @property
    def layers(self) -> list[LayerSpec]:
        return [layer for layer, found in ((CARS, self.cars), (SURFACES, self.surfaces)) if found is not None]

    @property
    def has_coverage(self) -> bool:
        return all(layer in self.scanned for layer in self.layers)

    @cached_property
    def car_xy(self) -> np.ndarray:
        return np.empty((0, 2)) if self.cars is None else self.cars[["x", "y"]].to_numpy(float)

    @cached_property
    def car_heading(self) -> np.ndarray:
        """Unit vectors, or NaN for a car that an analyst added without its orientation."""
        degrees = np.empty(0) if self.cars is None else self.cars["orientation"].to_numpy(float)
        return np.column_stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])

    def surfaces_with(self, role: Role) -> Places | None:
        """None if there are no surfaces, or the model knew no such class."""
        found = [self.surfaces[name] for name in self.classes.names_with(role)] if self.surfaces else []
        if len(found) > 1:
            return Places.union(found)
        return found[0] if found else None

    @cached_property
    def footprint(self) -> Places:
        """The ground that was scanned for any layer. Without coverage, a box around all features."""
        shapes = [shape for places in self.scanned.values() for shape in places.shapes]
        if not self.has_coverage:
            corners = [shapely.bounds(each.shapes).reshape(-1, 2) for each in (self.surfaces or {}).values()]
            xy = np.concatenate([self.car_xy - _HALF_CAR_M, self.car_xy + _HALF_CAR_M, *corners])
            if len(xy):
                shapes.append(shapely.box(*xy.min(0), *xy.max(0)))
        # Not Places.union, whose hairline would reach into the cells beside a scan that ends on a grid line.
        return Places(polygon_parts(np.array([shapely.union_all(repaired(np.array(shapes, object)))])))

    @cached_property
    def extent(self) -> shapely.Geometry:
        shapes = self.footprint.shapes
        return shapely.envelope(shapely.multipolygons(shapes)) if len(shapes) else shapely.Polygon()

    def scanned_for(self, layer: LayerSpec) -> Places:
        """The best that is known of the ground that was scanned for a layer of this file."""
        return self.scanned.get(layer, self.footprint)

    def scanned_share(self, places: Places, layer: LayerSpec) -> np.ndarray:
        """Of each place. Without coverage it is 1 or 0, as a scan reaches beyond its outermost features."""
        if layer not in self.layers:
            return np.zeros(len(places))
        if layer not in self.scanned:
            return self.reaches(places).astype(float)
        return places.share_in(self.scanned[layer])

    def reaches(self, places: Places) -> np.ndarray:
        """Whether any layer was scanned in each place."""
        return is_more_than_sliver(places.share_in(self.footprint), places)


def is_more_than_sliver(share: np.ndarray, places: Places) -> np.ndarray:
    """A place that only borders on the scan overlaps it by a hair, once both are reprojected."""
    area_m2 = shapely.area(places.shapes)
    return share * area_m2 > np.minimum(_SLIVER_M2, area_m2 / 100)


def open_result(path: Path) -> ResultFile:
    """It reads no features, so that a wrong call is refused before any work."""
    file = ResultFile(path)
    if not any(map(file.has, SCANNED)):
        raise DataError(
            f"{path} has no layer {CARS} or {SURFACES}: give the GeoPackage that `aerialscan {CARS.verb}` "
            f"or `aerialscan {SURFACES.verb}` wrote"
        )
    return file


def read_findings(file: ResultFile, plane: Plane | None = None) -> Findings:
    """On a plane of its own, or on that of another date."""
    grounds = {layer: _ground_of(file, layer) for layer in SCANNED if file.has(layer)}
    plane = plane or _plane_of(file, next(iter(grounds.values())))
    if any(bool(ground.flat_unit_m) != (plane.local_crs is None) for ground in grounds.values()):
        raise DataError(
            f"{file.path} cannot be laid over the other layers, as only some have a CRS: "
            "scan them all with a georeference, or all with --gsd"
        )
    cars, car_rows = _cars(file, plane, grounds[CARS]) if CARS in grounds else (None, 0)
    surfaces, drawn = _surfaces(file, plane, grounds[SURFACES]) if SURFACES in grounds else (None, None)
    scanned = {}
    for layer, ground in grounds.items():
        shapes = _covered_shapes(file, layer)
        # A scan of no ground, such as one outside its --aoi, leaves a row without a shape.
        if len(shapes) or (file.coverage(layer) and not len(file.bounds(layer))):
            crs = file.crs(COVERAGE)
            scanned[layer] = Places(dissolved(_in_metres(shapes, plane, Ground.of(crs) if crs else ground)))
    findings = Findings(
        file.path, plane, cars, surfaces, scanned, file.classes, _crossings(file, plane), drawn, car_rows
    )
    _refuse_far(findings)
    return findings


def _covered_shapes(file: ResultFile, layer: LayerSpec | None = None) -> np.ndarray:
    return polygon_parts(np.array([row.geometry for row in file.coverage(layer)], object))


def _in_metres(polygons: np.ndarray, plane: Plane, ground: Ground) -> np.ndarray:
    return plane.to_metres(with_short_edges(polygons, ground), ground)


def _ground_of(file: ResultFile, layer: LayerSpec) -> Ground:
    if crs := file.crs(layer):
        return Ground.of(crs)
    pixel_m = max((row.pixel_m or 0 for row in file.coverage()), default=0)
    if not pixel_m > 0 and file.has(SURFACES):
        surfaces = file.read(SURFACES)
        pixel_m = np.sqrt(surfaces["area_m2"] / shapely.area(surfaces.geometry.to_numpy())).median()
    if not pixel_m > 0:
        raise DataError(
            f"{file.path} has no CRS, and no {COVERAGE} layer to give its pixel size: "
            "assign its CRS, or scan it again with --gsd"
        )
    return Ground(None, float(pixel_m))


def _plane_of(file: ResultFile, ground: Ground) -> Plane:
    """Around the middle feature, since the middle of the bounds is wrong across the antimeridian."""
    for layer in (*filter(file.has, SCANNED), COVERAGE):
        bounds = shapely.bounds(_covered_shapes(file)) if layer == COVERAGE else file.bounds(layer)
        if len(bounds) and ground.crs and not ground.flat_unit_m and (crs := file.crs(layer)):
            middle = shapely.Point(bounds[np.argsort(bounds[:, 0])[len(bounds) // 2], :2])
            return Plane.around(ground, *reproject(middle, crs, ground.crs).coords[0])
    return Plane.around(ground, 0, 0)


def _cars(file: ResultFile, plane: Plane, ground: Ground) -> tuple[pandas.DataFrame, int]:
    """With the number of the layer's rows."""
    rows = file.read(CARS, keep_shapeless=True)
    frame = rows[~shapeless(rows)]
    parts, row = shapely.get_parts(frame.geometry.to_numpy(), return_index=True)
    xy = shapely.get_coordinates(plane.to_metres(shapely.centroid(parts), ground))
    added = [name for field in CARS.added for name in (field.name, record_of(field.name))]
    cars = pandas.DataFrame(frame).reindex(columns=[*_CAR_FIELDS, *added]).iloc[row]
    return cars.reset_index(names="row").assign(x=xy[:, 0], y=xy[:, 1]), len(rows)


def _surfaces(file: ResultFile, plane: Plane, ground: Ground) -> tuple[dict[str, Places], Places]:
    """Each class, and the sidewalks that an analyst drew."""
    if not file.has_field(SURFACES, "class"):
        raise DataError(
            f"{file.path} has no field named class in its layer {SURFACES}: restore it, or segment again"
        )
    parts = [(np.array([], object), np.array([], object), np.array([], bool))]
    for frame in file.batches(SURFACES):
        shapes = _in_metres(polygons_only(frame.geometry.to_numpy()), plane, ground)
        parts.append((frame["class"].fillna("(null)").to_numpy(object), shapes, _is_drawn(frame, shapes)))
    names, shapes, is_drawn = joined(parts)
    outlined = [each.name for each in file.classes.outlined]
    if len(unknown := names[~np.isin(names, file.classes.names)]):
        log.warning(
            "%s: %d surfaces are left out, as their class is none of %s: %s",
            *(file.path, len(unknown), ", ".join(outlined), ", ".join(pandas.unique(unknown)[:5])),
        )
    drawn_sidewalks = Places(shapes[is_drawn & np.isin(names, file.classes.names_with(Role.SIDEWALK))])
    return {name: Places(dissolved(shapes[names == name])) for name in outlined}, drawn_sidewalks


def _is_drawn(frame: GeoDataFrame, in_metres: np.ndarray) -> np.ndarray:
    """A new feature has no score, and a reshaped one no longer has the area that the scan recorded."""
    as_scanned = np.isclose(shapely.area(in_metres), frame["area_m2"], rtol=_RESHAPED, atol=0.01)
    return ~as_scanned | frame["score"].isna().to_numpy()


def _crossings(file: ResultFile, plane: Plane) -> Places | None:
    if not file.has(CROSSINGS):
        return None
    crs = file.crs(CROSSINGS)
    polygons = polygon_parts(file.read(CROSSINGS).geometry.to_numpy())
    return Places(repaired(_in_metres(polygons, plane, Ground.of(crs) if crs else plane.ground)))


def _refuse_far(findings: Findings) -> None:
    bounds = [shapely.bounds(places.shapes).ravel() for places in (findings.surfaces or {}).values()]
    coordinates = np.concatenate([findings.car_xy.ravel(), *bounds])
    if findings.plane.local_crs and not (np.abs(coordinates) < _FLAT_WITHIN_M).all():
        raise DataError(
            f"{findings.path} has features over {_FLAT_WITHIN_M // 1000} km from the others: "
            "check its CRS, and give results of one region at a time"
        )

"""GeoJSON features, one a line, as RFC 7946 has them: in WGS 84, and cut at the antimeridian."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, TextIO

import numpy as np
import shapely
from shapely.affinity import translate

from aerialscan.geo.ground import LON_LAT, reproject
from aerialscan.results.columns import Columns, as_columns

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_DECIMALS = 9
"""A tenth of a millimetre."""


def write_lines(features: Columns | GeoDataFrame, stream: TextIO) -> None:
    batch = as_columns(features)
    geometry = cut_at_antimeridian(reproject(batch.geometry, batch.crs, LON_LAT))
    geometry = shapely.transform(shapely.orient_polygons(geometry), lambda xy: xy.round(_DECIMALS))
    for shape, *values in zip(geometry, *(column.tolist() for column in batch.fields.values()), strict=True):
        properties = dict(zip(batch.fields, map(_json_value, values), strict=True))
        feature = {"type": "Feature", "properties": properties, "geometry": _json_shape(shape)}
        stream.write(json.dumps(feature) + "\n")
    stream.flush()


def cut_at_antimeridian(geometry: np.ndarray) -> np.ndarray:
    """Shapes in degrees with longitudes from -180 to 180. One that crosses falls into a part on each side."""
    west, _, east, _ = shapely.bounds(geometry).T
    geometry = geometry.copy()
    for index in np.flatnonzero((east - west > 180) | (west < -180) | (east > 180)):
        geometry[index] = _cut(geometry[index])
    return geometry


def _cut(shape: shapely.Geometry) -> shapely.Geometry:
    if isinstance(shape, shapely.Polygon):
        shell, *holes = (_wrapped(_area_within(ring)) for ring in shapely.get_rings(shape))
        return shell - shapely.union_all(holes)
    if isinstance(shape, shapely.LineString):
        return _wrapped(shapely.LineString(_unwrapped(shape)))
    if isinstance(shape, shapely.Point):
        return shapely.Point((shape.x + 180) % 360 - 180, shape.y)
    return shapely.union_all([_cut(part) for part in shape.geoms])


def _unwrapped(line: shapely.LineString) -> np.ndarray:
    """Its points, with longitudes that run on past 180 in place of jumping."""
    points = shapely.get_coordinates(line)
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    return points


def _area_within(ring: shapely.LinearRing) -> shapely.Geometry:
    points = _unwrapped(ring)
    (start, latitude), (end, _) = points[0], points[-1]
    if abs(end - start) > 180:  # it goes round a pole
        pole = math.copysign(90, latitude)
        points = np.vstack([points, [(end, pole), (start, pole)]])
    return shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)


def _wrapped(shape: shapely.Geometry) -> shapely.Geometry:
    """Each turn of the earth that the shape reaches into, moved back to the first."""
    world = shapely.box(-180, -90, 180, 90)
    pieces = shapely.get_parts([translate(shape, turn) & world for turn in (-720, -360, 0, 360, 720)])
    return shapely.union_all(pieces[shapely.get_dimensions(pieces) == shapely.get_dimensions(shape)])


def _json_shape(shape: shapely.Geometry | None) -> dict | None:
    return None if shape is None or shape.is_empty else shape.__geo_interface__


def _json_value(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value

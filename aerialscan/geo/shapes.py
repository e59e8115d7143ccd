"""Repairing and choosing among the shapes that users supply."""

from typing import Literal

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame, GeoSeries

from aerialscan.errors import DataError

GeometryType = Literal["Point", "LineString", "Polygon"]
_DIMENSIONS = {"Point": 0, "LineString": 1, "Polygon": 2}
_MULTI = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def shapeless(frame: GeoDataFrame) -> pandas.Series:
    geometry = frame.geometry.to_numpy()
    return pandas.Series(shapely.is_missing(geometry) | shapely.is_empty(geometry), frame.index)


def with_shapes(frame: GeoDataFrame, geometry: np.ndarray) -> GeoDataFrame:
    return frame.set_geometry(GeoSeries(geometry, frame.index, frame.crs, name=frame.geometry.name))


def repaired(frame: GeoDataFrame, name: str) -> GeoDataFrame:
    """With valid shapes, and with a collection of one kind of shape as the Multi of that kind."""
    geometry = frame.geometry.to_numpy().copy()
    points, owner = shapely.get_coordinates(geometry, return_index=True)
    for row in frame.index[owner[~np.isfinite(points).all(1)]]:
        raise DataError(f"{name}: feature {row + 1} has coordinates that are not numbers: draw it again")
    if frame.crs and frame.crs.is_geographic and (np.abs(points[:, 1]) > 100).any():
        raise DataError(
            f"{name} is taken to be in degrees, but its coordinates are not: "
            "assign its real CRS and save it as a GeoPackage"
        )
    for row in np.flatnonzero(_is_collection(geometry)):
        dimensions = set(shapely.get_dimensions(_single_parts(geometry[row])))
        if len(dimensions) == 1:
            geometry[row] = _parts_of_dimension(geometry[row], dimensions.pop())
    broken = ~shapely.is_valid(geometry)
    geometry[broken] = shapely.make_valid(geometry[broken], method="structure", keep_collapsed=False)
    return with_shapes(frame, geometry)


def of_type(frame: GeoDataFrame, geometry_type: GeometryType | None) -> GeoDataFrame:
    if geometry_type:
        dimension, geometry = _DIMENSIONS[geometry_type], frame.geometry.to_numpy().copy()
        for row in np.flatnonzero(_is_collection(geometry)):
            geometry[row] = _parts_of_dimension(geometry[row], dimension)
        frame = with_shapes(frame, geometry)[shapely.get_dimensions(geometry) == dimension]
    return frame[~shapeless(frame)].reset_index(drop=True)


def _is_collection(geometry: np.ndarray) -> np.ndarray:
    return shapely.get_type_id(geometry) == shapely.GeometryType.GEOMETRYCOLLECTION


def _single_parts(shape: shapely.Geometry) -> list[shapely.Geometry]:
    if hasattr(shape, "geoms"):
        return [part for member in shape.geoms for part in _single_parts(member)]
    return [] if shape.is_empty else [shape]


def _parts_of_dimension(collection: shapely.Geometry, dimension: int) -> shapely.Geometry | None:
    parts = [part for part in _single_parts(collection) if shapely.get_dimensions(part) == dimension]
    if len(parts) < 2:
        return parts[0] if parts else None
    joined = _MULTI[dimension](parts)
    return joined if joined.is_valid else shapely.make_valid(joined, method="structure", keep_collapsed=False)

"""Columns and shapes as a layer to write."""

from collections.abc import Mapping

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.inputs.plane import Plane
from aerialscan.results.layer import Layer


def whole(values: np.ndarray) -> pandas.api.extensions.ExtensionArray:
    """Integers that can be null, where the input has NaN."""
    return pandas.array(np.round(values), "Int64")


def ratio(part: np.ndarray, total: np.ndarray) -> np.ndarray:
    return (part / np.where(total > 0, total, np.nan)).round(3)


def layer(name: str, kind: str, fields: Mapping, on_map: np.ndarray, plane: Plane) -> Layer:
    """A polygon layer turns multi-part if one feature is, so that a user's feature stays one row."""
    if kind == "Polygon":
        multi = shapely.get_type_id(on_map) == shapely.GeometryType.MULTIPOLYGON
        parts, owner = shapely.get_parts(on_map, return_index=True)
        if len(parts) > len(on_map):
            kind, on_map = "MultiPolygon", shapely.multipolygons(parts, indices=owner)
        elif multi.any():
            on_map = parts
    return Layer(name, kind, GeoDataFrame(dict(fields), geometry=on_map, crs=plane.ground.crs))

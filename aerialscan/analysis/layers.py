"""Columns and shapes as a layer to write, with its totals."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.inputs.plane import Plane
from aerialscan.results.contract import LayerSpec
from aerialscan.results.layer import Layer


@dataclass(frozen=True)
class Measured:
    layer: Layer
    totals: Mapping[str, float | None]
    left_out: dict[str, int] = field(default_factory=dict)
    """How many places the totals lack, by the reason."""


def integers(values: np.ndarray) -> pandas.api.extensions.ExtensionArray:
    """They can be null, where the input has NaN."""
    return pandas.array(np.round(values), "Int64")


def ratio(part: np.ndarray, total: np.ndarray) -> np.ndarray:
    return (part / np.where(total > 0, total, np.nan)).round(3)


def total(values: np.ndarray) -> int | None:
    """Of the known values. None if all are unknown, and zero if there are none."""
    return None if len(values) and np.isnan(values).all() else round(float(np.nansum(values)))


def to_layer(spec: LayerSpec, fields: Mapping, on_map: np.ndarray, plane: Plane) -> Layer:
    """A polygon layer turns multi-part if one feature is, so that a user's feature stays one row."""
    geometry_type = spec.geometry_type
    assert geometry_type is not None
    if geometry_type == "Polygon":
        parts, owner = shapely.get_parts(on_map, return_index=True)
        if len(parts) > len(on_map):
            geometry_type, on_map = "MultiPolygon", shapely.multipolygons(parts, indices=owner)
        elif (shapely.get_type_id(on_map) == shapely.GeometryType.MULTIPOLYGON).any():
            on_map = parts
    return Layer(spec.name, geometry_type, GeoDataFrame(dict(fields), geometry=on_map, crs=plane.ground.crs))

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

_MULTI = {"Polygon": shapely.multipolygons, "LineString": shapely.multilinestrings}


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
    """A layer turns multi-part if one feature is, so that a user's feature stays one row."""
    geometry_type = spec.geometry_type
    if geometry_type in _MULTI:
        parts, owner = shapely.get_parts(on_map, return_index=True)
        on_map = np.full(len(on_map), None)
        if len(np.unique(owner)) < len(owner):
            _MULTI[geometry_type](parts, indices=owner, out=on_map)
            geometry_type = f"Multi{geometry_type}"
        else:
            on_map[owner] = parts
    return Layer(spec.name, geometry_type, GeoDataFrame(dict(fields), geometry=on_map, crs=plane.ground.crs))

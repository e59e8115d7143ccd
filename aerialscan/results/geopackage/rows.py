"""Features as the rows of a GeoPackage table."""

from __future__ import annotations

import sqlite3
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import shapely

from aerialscan.results.geopackage.schema import Schema, quoted

if TYPE_CHECKING:
    import pandas
    from geopandas import GeoDataFrame

_LITTLE_ENDIAN, _HAS_BOUNDS = 1, 2
_BOUNDS_BYTES = (0, 32, 48, 48, 64)


def schema_of(layer: str, geometry_type: str, frame: GeoDataFrame) -> Schema:
    def stored_as(dtype: np.dtype) -> str:
        return {"f": "float64", "i": "int64", "u": "int64", "b": "bool", "M": "datetime64[ms]"}.get(
            dtype.kind, "object"
        )

    fields = tuple(
        (str(name), stored_as(dtype)) for name, dtype in frame.dtypes.items() if dtype != "geometry"
    )
    return Schema(layer, geometry_type, frame.crs.srs if frame.crs else None, fields)


def insert_features(
    db: sqlite3.Connection, schema: Schema, frame: GeoDataFrame, srs_id: int, first_key: int
) -> None:
    """Add rows and their index entries to a layer that has no triggers yet."""
    geometry = frame.geometry.to_numpy()
    keys = np.arange(first_key, first_key + len(frame))
    columns = [_values(frame[name]) for name, _ in schema.fields]
    rows = zip(keys.tolist(), blobs(geometry, srs_id), *columns, strict=True)
    db.executemany(f"INSERT INTO {quoted(schema.layer)} VALUES ({', '.join('?' * (2 + len(columns)))})", rows)
    bounds = shapely.bounds(geometry)[:, [0, 2, 1, 3]]
    placed = ~np.isnan(bounds[:, 0])
    rtree = quoted(f"rtree_{schema.layer}_{schema.geometry_column}")
    entries = zip(keys[placed].tolist(), *bounds[placed].T.tolist(), strict=True)
    db.executemany(f"INSERT INTO {rtree} VALUES (?, ?, ?, ?, ?)", entries)


def blobs(geometry: np.ndarray, srs_id: int) -> Iterator[bytes | None]:
    points = (shapely.get_type_id(geometry) == shapely.GeometryType.POINT).tolist()
    wkb, bounds = shapely.to_wkb(geometry, output_dimension=2), shapely.bounds(geometry).tolist()
    bare, bounded = (
        struct.pack("<2sBBi", b"GP", 0, _LITTLE_ENDIAN | flag, srs_id) for flag in (0, _HAS_BOUNDS)
    )
    for body, point, (left, bottom, right, top) in zip(wkb, points, bounds, strict=True):
        if left != left:  # empty or missing
            yield None
        else:
            yield bare + body if point else bounded + struct.pack("<4d", left, right, bottom, top) + body


def parsed(blob: bytes) -> shapely.Geometry:
    return shapely.from_wkb(blob[8 + _BOUNDS_BYTES[blob[3] >> 1 & 7] :], on_invalid="fix")


def add_spatial_functions(db: sqlite3.Connection) -> None:
    """What a layer's triggers call to keep its index right when rows are added to it."""
    db.create_function("ST_IsEmpty", 1, lambda blob: blob is None or parsed(blob).is_empty)
    for index, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
        db.create_function(name, 1, lambda blob, index=index: parsed(blob).bounds[index])  # type: ignore[misc]


def _values(column: pandas.Series) -> list:
    if column.dtype == np.float64:
        return column.tolist()  # SQLite stores NaN as null
    if column.dtype.kind == "M":
        column = column.dt.tz_convert("UTC") if column.dt.tz else column
        column = column.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str[:-3] + ("Z" if column.dt.tz else "")
    values = column.to_numpy(object, na_value=None).tolist()
    return [v if v is None or isinstance(v, str | int | float | bytes) else str(v) for v in values]

"""Features as the rows of a GeoPackage table."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import shapely

from aerialscan.results.columns import Columns
from aerialscan.results.geopackage.database import quoted
from aerialscan.results.geopackage.schema import FeatureTable
from aerialscan.results.geopackage.triggers import index_name

_LITTLE_ENDIAN, _HAS_BOUNDS = 1, 2
_HEADER_BYTES = 8
_BOUNDS_BYTES = (0, 32, 48, 48, 64)
"""By the three bits of a header's flags that say which bounds follow it."""


def insert_features(db: sqlite3.Connection, table: FeatureTable, batch: Columns, first_key: int) -> None:
    """Add rows and their index entries to a layer that has no triggers yet. SQLite stores NaN as null."""
    keys = np.arange(first_key, first_key + len(batch))
    names = [table.key_column, table.geometry_column, *batch.fields]
    columns, marks = ", ".join(map(quoted, names)), ", ".join("?" * len(names))
    values = [column.tolist() for column in batch.fields.values()]
    db.executemany(
        f"INSERT INTO {quoted(table.name)} ({columns}) VALUES ({marks})",
        zip(keys.tolist(), blobs(batch.geometry, table.srs_id), *values, strict=True),
    )
    bounds = shapely.bounds(batch.geometry)[:, [0, 2, 1, 3]]
    placed = ~np.isnan(bounds[:, 0])
    db.executemany(
        f"INSERT INTO {quoted(index_name(table.name, table.geometry_column))} VALUES (?, ?, ?, ?, ?)",
        zip(keys[placed].tolist(), *bounds[placed].T.tolist(), strict=True),
    )


def blobs(geometry: np.ndarray, srs_id: int) -> Iterator[bytes | None]:
    """Each shape as a header, its bounds unless it is a point, and its WKB. None if it is empty."""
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


def parsed(blob: object) -> shapely.Geometry | None:
    """None if it is empty or damaged."""
    if not isinstance(blob, bytes) or len(blob) <= _HEADER_BYTES:
        return None
    shape = shapely.from_wkb(blob[_HEADER_BYTES + _BOUNDS_BYTES[blob[3] >> 1 & 7] :], on_invalid="fix")
    return None if shape is None or shape.is_empty else shape


def add_spatial_functions(db: sqlite3.Connection) -> None:
    """What a layer's triggers call to keep its index right when rows are added to it."""
    with suppress(sqlite3.OperationalError):
        db.execute("SELECT ST_IsEmpty(NULL)").fetchall()
        return  # SQLite refuses to define them anew once a transaction has used them.
    db.create_function("ST_IsEmpty", 1, lambda blob: parsed(blob) is None)
    for index, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
        db.create_function(name, 1, lambda blob, index=index: shapely.bounds(parsed(blob))[index])  # type: ignore[misc]

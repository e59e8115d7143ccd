"""Any layer or plain table of a GeoPackage, as it is stored.

`ResultFile` normalises the layers that it knows, for analysis. An export must change nothing, so this reads
through SQLite, which keeps the spelling of names, every digit of whole numbers, and null apart from zero.
"""

import logging
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.geo.vectors import read_layer
from aerialscan.results.columns import Columns
from aerialscan.results.geopackage import schema, systems
from aerialscan.results.geopackage.database import quoted, reading, select
from aerialscan.results.geopackage.rows import parsed

log = logging.getLogger(__name__)

_NO_DATA = ("layer_styles", "qgis_projects")
_USUAL_KEY = "fid"


class Table(NamedTuple):
    name: str
    columns: Columns
    """Every field is an array of objects, of the type INTEGER, REAL, BOOLEAN, DATE or TEXT."""
    has_shapes: bool


def table_names_in(path: Path) -> list[str]:
    """As the file spells them, and without rasters and styles."""
    query = (
        "SELECT table_name FROM gpkg_contents JOIN sqlite_master ON lower(name) = lower(table_name)"
        " WHERE lower(data_type) IN ('features', 'attributes', 'aspatial') ORDER BY gpkg_contents.rowid"
    )
    with reading(path) as db:
        return [name for (name,) in db.execute(query) if name.lower() not in _NO_DATA]


def read_table(path: Path, name: str) -> Table:
    with reading(path) as db:
        features = schema.feature_table(db, name)
        declared = select(db, "SELECT * FROM pragma_table_info(?)", name)
        rows = db.execute(f"SELECT * FROM {quoted(name)}").fetchall()
        crs = systems.crs_of(db, features.srs_id) if features else None
        if features and _has_heights(db, features.name):
            log.warning("%s: the heights and measures of the shapes in %s are left out", path, name)
    geometry, fields, types = np.full(len(rows), None), {}, {}
    for index, column in enumerate(declared):
        field, values = column["name"], [row[index] for row in rows]
        if features and field.lower() == features.geometry_column.lower():
            geometry[:] = _shapes(values, path, name)
        elif not (column["pk"] and field.lower() == _USUAL_KEY):
            types[field], typed = _typed(values, column["type"].upper())
            fields[field] = np.array(typed, object)
    return Table(name, Columns(shapely.force_2d(geometry), fields, crs, types), bool(features))


def with_fields(table: Table, fields: Iterable[tuple[str, str, Sequence]]) -> Table:
    """With these in place of its own, each as a name, a type and values."""
    listed = list(fields)
    values = {name: np.array(values, object) for name, _, values in listed}
    types = {name: kind for name, kind, _ in listed}
    return table._replace(columns=Columns(table.columns.geometry, values, table.columns.crs, types))


def fields_of(table: Table) -> list[tuple[str, str, Sequence]]:
    return [(name, table.columns.type_of(name), v.tolist()) for name, v in table.columns.fields.items()]


def distinct_names(names: Sequence[str], most_bytes: int = 1000) -> list[str]:
    """Cut to a length, and numbered where they would be the same in some letter case.

    A name that fits keeps its spelling, also where an earlier one would be cut to it.
    """
    taken: set[str] = set()
    distinct = list(names)
    for index in sorted(range(len(names)), key=lambda at: len(names[at].encode()) > most_bytes):
        for ending in ("", *(f"_{number}" for number in range(2, len(names) + 2))):
            name = names[index].encode()[: most_bytes - len(ending)].decode(errors="ignore").rstrip() + ending
            if name.lower() not in taken:
                break
        taken.add(name.lower())
        distinct[index] = name
    return distinct


def _has_heights(db: sqlite3.Connection, layer: str) -> bool:
    return bool(select(db, "SELECT 1 FROM gpkg_geometry_columns WHERE table_name = ? AND (z OR m)", layer))


def _shapes(blobs: list, path: Path, layer: str) -> list:
    with suppress(NotImplementedError):
        return [parsed(blob) for blob in blobs]
    # Shapely has no curves, which GDAL turns into lines.
    return read_layer(path, layer, keep_shapeless=True).geometry.tolist()


def _typed(values: list, declared: str) -> tuple[str, list]:
    """SQLite lets any value into any column, so the values decide. Text is what can hold them all."""
    kinds = {type(value) for value in values} - {type(None)}
    if declared == "BOOLEAN" and set(values) <= {0, 1, None}:
        return "BOOLEAN", [None if value is None else bool(value) for value in values]
    if declared == "DATE":
        with suppress(TypeError, ValueError):
            return "DATE", [
                None if value is None else date.fromisoformat(value).isoformat() for value in values
            ]
    if kinds == {int} or (not kinds and "INT" in declared):
        return "INTEGER", values
    if kinds <= {int, float} and (kinds or declared in ("REAL", "FLOAT", "DOUBLE")):
        return "REAL", [None if value is None or not np.isfinite(value) else float(value) for value in values]
    return "TEXT", [None if value is None else _text(value) for value in values]


def _text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)

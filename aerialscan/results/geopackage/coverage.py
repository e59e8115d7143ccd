"""The `coverage` layer, which `cars` and `segment` share, each with its own rows."""

import sqlite3

import numpy as np
import shapely

from aerialscan.geo.ground import Ground, reproject
from aerialscan.results.contract import COVERAGE, Kind
from aerialscan.results.geopackage import schema, systems
from aerialscan.results.geopackage.database import insert, quoted, select, table_names
from aerialscan.results.geopackage.rows import add_spatial_functions, blobs, parsed
from aerialscan.results.geopackage.schema import FeatureTable
from aerialscan.results.layer import Covered, Layer
from aerialscan.results.provenance import Provenance

_NAME = COVERAGE.name
_FIELD_TYPES = {field.name: "REAL" if field.kind is Kind.REAL else "TEXT" for field in COVERAGE.fields}
_SIGNATURE = {"layer", "pixel_m"}
"""The fields that tell our `coverage` from another. An analyst may delete the others."""
_OF_LAYER = "lower(trim(layer)) = ?"


def our_table(db: sqlite3.Connection) -> FeatureTable | None:
    """The one test of whether a file's `coverage` is ours."""
    table = schema.feature_table(db, _NAME)
    return table if table and table.columns >= _SIGNATURE else None


def is_foreign(db: sqlite3.Connection) -> bool:
    return _NAME in table_names(db) and not our_table(db)


def stored_rows(db: sqlite3.Connection, layer: str) -> list[dict]:
    """The values of a layer's rows, without their keys and nulls, and with the shape under `geometry`."""
    table = our_table(db)
    if not table:
        return []
    rows = select(db, f"SELECT * FROM {_NAME} WHERE {_OF_LAYER}", layer)
    for row in rows:
        row.pop(table.key_column.lower(), None)
        row["geometry"] = row.pop(table.geometry_column.lower())
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def covered_by(db: sqlite3.Connection, layer: str) -> list[Covered]:
    return [
        Covered(
            parsed(row.get("geometry")),
            str(row.get("scene", "")),
            str(row.get("source", "")),
            pixel_m=row["pixel_m"] if isinstance(row.get("pixel_m"), int | float) else None,
            provenance=Provenance.from_columns(row),
        )
        for row in stored_rows(db, layer)
    ]


def has_added_values(db: sqlite3.Connection, layer: str) -> bool:
    """Whether an analyst has filled a field of their own in a layer's rows."""
    return any(row.keys() - {"geometry", *_FIELD_TYPES} for row in stored_rows(db, layer))


def copy_rows(db: sqlite3.Connection, layer: str, new_name: str) -> None:
    """Copy a layer's rows to a new layer."""
    table = our_table(db)
    assert table
    types = schema.field_types(db, table)
    copy = schema.create_layer(db, new_name, "Geometry", table.srs_id, types)
    schema.finish_layer(db, copy)
    add_spatial_functions(db)
    source, target = (", ".join(map(quoted, [t.geometry_column, *types])) for t in (table, copy))
    db.execute(
        f"INSERT INTO {quoted(new_name)} ({target}) SELECT {source} FROM {_NAME} WHERE {_OF_LAYER}", [layer]
    )
    schema.note_change(db, copy)


def replace_rows(db: sqlite3.Connection, layer: Layer, srs_id: int) -> None:
    add_spatial_functions(db)
    table = _emptied_for(db, layer.name, srs_id)
    geometry = np.array([covered.geometry for covered in layer.coverage], object)
    if table.srs_id != srs_id:
        geometry = _moved(geometry, layer.crs, systems.crs_of(db, table.srs_id))
    for covered, shape in zip(layer.coverage, geometry, strict=True):
        fields = {"scene": covered.scene, "source": covered.source, "layer": layer.name}
        values = fields | {"pixel_m": covered.pixel_m} | covered.provenance.to_columns()
        parts = shapely.get_parts(shape)
        for blob in blobs(parts, table.srs_id) if len(parts) else [None]:
            insert(db, _NAME, {table.geometry_column: blob, **values})
    schema.note_change(db, table)


def _emptied_for(db: sqlite3.Connection, layer: str, srs_id: int) -> FeatureTable:
    """The table, with today's fields and without the layer's rows. It takes the layer's CRS if it can."""
    added: dict[str, str] = {}
    if table := our_table(db):
        db.execute(f"DELETE FROM {_NAME} WHERE {_OF_LAYER}", [layer])
        if table.srs_id == srs_id or select(db, f"SELECT 1 FROM {_NAME} LIMIT 1"):
            for name, kind in _FIELD_TYPES.items():
                if name not in table.columns:
                    db.execute(f"ALTER TABLE {_NAME} ADD COLUMN {name} {kind}")
            return table
        added = {
            n: kind for n, kind in schema.field_types(db, table).items() if n.lower() not in _FIELD_TYPES
        }
        schema.drop_layer(db, _NAME)
    table = schema.create_layer(db, _NAME, "Polygon", srs_id, _FIELD_TYPES | added)
    schema.finish_layer(db, table)
    return table


def _moved(geometry: np.ndarray, source: str | None, target: str | None) -> np.ndarray:
    """Pixels, a site's grid and a map cannot share a layer, so such rows go without a shape."""
    if source == target:
        return geometry
    if not (source and target) or Ground.of(source).flat_unit_m or Ground.of(target).flat_unit_m:
        return np.full(len(geometry), None)
    return reproject(geometry, source, target, lenient=True)

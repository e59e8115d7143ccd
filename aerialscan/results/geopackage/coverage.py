"""The `coverage` layer, which `cars` and `segment` share, each with its own rows."""

import sqlite3
from dataclasses import asdict

import numpy as np
import shapely

from aerialscan.geo.ground import reproject
from aerialscan.results.geopackage.rows import add_spatial_functions, blobs
from aerialscan.results.geopackage.schema import (
    Schema,
    add_triggers,
    column_names,
    create_layer,
    insert,
    select,
    table_names,
)
from aerialscan.results.layer import Layer
from aerialscan.results.styles import add_default_style

NAME = "coverage"
_TEXT = "object"
_FIELDS = (
    ("scene", _TEXT),
    ("source", _TEXT),
    ("layer", _TEXT),
    ("model", _TEXT),
    ("pixel_m", "float64"),
    ("version", _TEXT),
)


def is_foreign(db: sqlite3.Connection) -> bool:
    """Whether the file has a table of this name that is somebody else's."""
    return NAME in table_names(db) and not column_names(db, NAME) >= {name for name, _ in _FIELDS}


def sources(db: sqlite3.Connection, layer: str) -> set[str]:
    if NAME not in table_names(db) or is_foreign(db):
        return set()
    return {source for (source,) in db.execute(f"SELECT source FROM {NAME} WHERE layer = ?", [layer])}


def replace_rows(db: sqlite3.Connection, layer: Layer) -> None:
    geometry = np.array([covered.geometry for covered in layer.coverage])
    schema = Schema(NAME, "Polygon", layer.schema.crs, _FIELDS)
    if NAME not in table_names(db):
        create_layer(db, schema)
        add_triggers(db, schema)
    add_default_style(db, schema)
    query = "SELECT * FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id)"
    query += " WHERE lower(table_name) = ?"
    (own,), (theirs,) = (select(db, query, name) for name in (NAME, layer.name))
    if own["srs_id"] != theirs["srs_id"]:
        crs = own["definition"] if own["definition"] != "undefined" else own.get("definition_12_063")
        placed = bool(schema.crs and crs and not crs.startswith(("LOCAL_CS", "ENGCRS", "undefined")))
        # Pixel coordinates and map coordinates cannot share a layer, so such rows go without a shape.
        geometry = reproject(geometry, schema.crs, crs) if placed else np.full(len(geometry), None)

    add_spatial_functions(db)
    db.execute(f"DELETE FROM {NAME} WHERE layer = ?", [layer.name])
    for covered, shape in zip(layer.coverage, geometry, strict=True):
        parts = shapely.get_parts(shape)
        fields = {name: value for name, value in asdict(covered).items() if name != "geometry"}
        for blob in blobs(parts, own["srs_id"]) if len(parts) else [None]:
            insert(db, NAME, {own["column_name"]: blob, "layer": layer.name, **fields})

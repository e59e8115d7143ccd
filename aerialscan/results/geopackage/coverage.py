"""The `coverage` layer, which `cars` and `segment` share, each with its own rows."""

import sqlite3

import numpy as np
import shapely

from aerialscan.geo.ground import reproject
from aerialscan.results.contract import COVERAGE, Kind
from aerialscan.results.geopackage.rows import add_spatial_functions, blobs, parsed
from aerialscan.results.geopackage.schema import (
    Schema,
    add_triggers,
    column_names,
    create_layer,
    feature_tables,
    insert,
    select,
    table_names,
)
from aerialscan.results.layer import Covered, Layer
from aerialscan.results.provenance import Provenance
from aerialscan.results.styles import add_default_style

NAME = COVERAGE.name
_FIELDS = tuple((field.name, "float64" if field.kind is Kind.REAL else "object") for field in COVERAGE.fields)
_SIGNATURE = {"source", "layer", "pixel_m"}
"""The fields that tell our `coverage` from another. Every release has written them."""


def is_ours(db: sqlite3.Connection) -> bool:
    table = feature_tables(db).get(NAME)
    return table is not None and table.columns >= _SIGNATURE


def is_foreign(db: sqlite3.Connection) -> bool:
    """Whether the file has a table of this name that is somebody else's."""
    return NAME in table_names(db) and not is_ours(db)


def rows(db: sqlite3.Connection) -> list[tuple[str, Covered]]:
    """Each row, with the name of the layer that it describes."""
    geometry_column, found = feature_tables(db)[NAME].geometry_column, []
    for stored in select(db, f"SELECT * FROM {NAME}"):
        row = {name.lower(): value for name, value in stored.items()}
        blob, pixel_m = row[geometry_column.lower()], row["pixel_m"]
        shape = parsed(blob) if blob else None
        covered = Covered(
            None if shape is None or shape.is_empty else shape,
            str(row.get("scene") or ""),
            str(row["source"] or ""),
            pixel_m=pixel_m if isinstance(pixel_m, int | float) else None,
            provenance=Provenance.from_columns(row),
        )
        found.append((str(row["layer"]).strip().lower(), covered))
    return found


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
    for name, dtype in _FIELDS:
        if name not in column_names(db, NAME):  # the file is of an earlier release
            db.execute(f"ALTER TABLE {NAME} ADD COLUMN {name} {'REAL' if dtype == 'float64' else 'TEXT'}")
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
        fields = {"scene": covered.scene, "source": covered.source, "pixel_m": covered.pixel_m}
        fields |= covered.provenance.to_columns()
        for blob in blobs(parts, own["srs_id"]) if len(parts) else [None]:
            insert(db, NAME, {own["column_name"]: blob, "layer": layer.name, **fields})

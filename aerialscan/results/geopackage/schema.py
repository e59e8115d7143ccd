"""The tables of a GeoPackage layer: finding, creating, renaming and dropping them."""

import sqlite3
from collections.abc import Collection, Mapping
from typing import NamedTuple

from aerialscan.results.geopackage import systems
from aerialscan.results.geopackage.database import column_names, insert, quoted, select, table_names
from aerialscan.results.geopackage.triggers import add_triggers, drop_triggers, index_name

NOW = "strftime('%Y-%m-%dT%H:%M:%fZ','now')"
_APPLICATION_ID = int.from_bytes(b"GPKG")
_VERSION = 10200
"""GDAL 3.6, which QGIS has in Debian 12, warns about later ones."""
_REGISTERS = {
    systems.TABLE: systems.COLUMNS,
    "gpkg_contents": (
        "table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,"
        f" description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT ({NOW}),"
        " min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,"
        f" srs_id INTEGER REFERENCES {systems.TABLE} (srs_id)"
    ),
    "gpkg_geometry_columns": (
        "table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name), column_name TEXT NOT NULL,"
        f" geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES {systems.TABLE} (srs_id),"
        " z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name)"
    ),
    "gpkg_extensions": (
        "table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,"
        " scope TEXT NOT NULL, UNIQUE (table_name, column_name, extension_name)"
    ),
    "gpkg_ogr_contents": "table_name TEXT NOT NULL PRIMARY KEY, feature_count INTEGER DEFAULT NULL",
}
"""The tables that describe a file's layers, as the standard defines them. The last one is GDAL's."""
_NAMING_A_LAYER = (
    "gpkg_contents",
    "gpkg_geometry_columns",
    "gpkg_extensions",
    "gpkg_ogr_contents",
    "gpkg_data_columns",
    "gpkg_metadata_reference",
)
"""The tables with a column `table_name`."""
_RELATIONS = "gpkgext_relations"


class FeatureTable(NamedTuple):
    name: str
    """As the file spells it."""
    key_column: str
    geometry_column: str
    srs_id: int
    columns: set[str]
    """In lower case."""


def feature_table(db: sqlite3.Connection, layer: str) -> FeatureTable | None:
    """The vector layer of this name, in any letter case."""
    if not table_names(db) >= {"gpkg_geometry_columns", layer.lower()}:
        return None
    for row in select(db, "SELECT * FROM gpkg_geometry_columns WHERE lower(table_name) = lower(?)", layer):
        keys = [column["name"] for column in _columns(db, layer) if column["pk"]]
        key = keys[0] if keys else "rowid"
        return FeatureTable(
            row["table_name"], key, row["column_name"], row["srs_id"], column_names(db, layer)
        )
    return None


def is_raster(db: sqlite3.Connection, name: str) -> bool:
    """Or any other content than vectors and plain tables, such as heights or vector tiles."""
    rows = select(db, "SELECT data_type FROM gpkg_contents WHERE lower(table_name) = ?", name)
    return any(row["data_type"].lower() not in ("features", "attributes", "aspatial") for row in rows)


def prepare(db: sqlite3.Connection) -> None:
    """Give a file, new or not, the tables that vector layers need."""
    if not table_names(db):
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {_VERSION}")
    for name, columns in _REGISTERS.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")
    systems.add_required(db)


def create_layer(
    db: sqlite3.Connection, layer: str, geometry_type: str, srs_id: int, field_types: Mapping[str, str]
) -> FeatureTable:
    """An empty layer with a spatial index. Call `finish_layer` once it is filled."""
    taken = {name.lower() for name in field_types}
    key, geometry = _free_column("fid", taken), _free_column("geom", taken)
    types = {
        key: "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL",
        geometry: geometry_type.upper(),
        **field_types,
    }
    db.execute(f"CREATE TABLE {quoted(layer)} ({', '.join(f'{quoted(n)} {t}' for n, t in types.items())})")
    # Programs that know nothing of GeoPackages drop a table and leave its index and its rows behind.
    db.execute(f"DROP TABLE IF EXISTS {quoted(index_name(layer, geometry))}")
    _unregister(db, layer)
    db.execute(
        f"CREATE VIRTUAL TABLE {quoted(index_name(layer, geometry))} USING rtree(id, minx, maxx, miny, maxy)"
    )

    named, column = {"table_name": layer}, {"table_name": layer, "column_name": geometry}
    titled = not select(db, "SELECT 1 FROM gpkg_contents WHERE identifier = ?", layer)
    contents = {"data_type": "features", "identifier": layer if titled else None, "srs_id": srs_id}
    shapes = {"geometry_type_name": geometry_type.upper(), "srs_id": srs_id, "z": 0, "m": 0}
    extension = {
        "extension_name": "gpkg_rtree_index",
        "definition": "http://www.geopackage.org/spec120/#extension_rtree",
        "scope": "write-only",
    }
    insert(db, "gpkg_contents", named | contents)
    insert(db, "gpkg_geometry_columns", column | shapes)
    insert(db, "gpkg_extensions", column | extension)
    return FeatureTable(layer, key, geometry, srs_id, column_names(db, layer))


def finish_layer(db: sqlite3.Connection, table: FeatureTable) -> None:
    db.execute(f"INSERT INTO gpkg_ogr_contents SELECT ?, count(*) FROM {quoted(table.name)}", [table.name])
    add_triggers(db, table.name, table.key_column, table.geometry_column)
    note_change(db, table)


def note_change(db: sqlite3.Connection, table: FeatureTable) -> None:
    index = index_name(table.name, table.geometry_column)
    extent = f"SELECT min(minx), min(miny), max(maxx), max(maxy) FROM {quoted(index)}"
    if index.lower() not in table_names(db):
        extent = "NULL, NULL, NULL, NULL"
    db.execute(
        f"UPDATE gpkg_contents SET (min_x, min_y, max_x, max_y) = ({extent}), last_change = {NOW}"
        " WHERE table_name = ?",
        [table.name],
    )


def drop_layer(db: sqlite3.Connection, layer: str) -> None:
    if table := feature_table(db, layer):
        db.execute(f"DROP TABLE IF EXISTS {quoted(index_name(layer, table.geometry_column))}")
    db.execute(f"DROP TABLE {quoted(layer)}")
    _unregister(db, layer)


def rename_layer(db: sqlite3.Connection, layer: str, new_name: str) -> None:
    """Its index, descriptions and relations follow, and SQLite points the user's views to the new name."""
    table, present = feature_table(db, layer), table_names(db)
    drop_triggers(db, layer, table.geometry_column if table else "")
    _rename_table(db, layer, new_name)
    _unregister(db, new_name)
    db.execute(
        "UPDATE OR IGNORE gpkg_contents SET identifier = ?"
        " WHERE lower(table_name) = ? AND identifier = table_name",
        [new_name, layer],
    )
    references = [(register, "table_name") for register in _NAMING_A_LAYER]
    for register, column in (
        *references,
        (_RELATIONS, "base_table_name"),
        (_RELATIONS, "related_table_name"),
    ):
        if register in present:
            db.execute(f"UPDATE {register} SET {column} = ? WHERE lower({column}) = ?", [new_name, layer])
    if table:
        old, new = (index_name(name, table.geometry_column) for name in (layer, new_name))
        if old.lower() in present:
            _rename_table(db, old, new)
        add_triggers(db, new_name, table.key_column, table.geometry_column)


def field_types(db: sqlite3.Connection, table: FeatureTable) -> dict[str, str]:
    others = (table.key_column.lower(), table.geometry_column.lower())
    return {c["name"]: c["type"] for c in _columns(db, table.name) if c["name"].lower() not in others}


def _rename_table(db: sqlite3.Connection, table: str, new_name: str) -> None:
    statement = f"ALTER TABLE {quoted(table)} RENAME TO {quoted(new_name)}"
    try:
        db.execute(statement)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        # SQLite updates no view while any is broken, such as one over a layer that was deleted.
        db.execute("PRAGMA legacy_alter_table = ON")
        db.execute(statement)


def _columns(db: sqlite3.Connection, table: str) -> list[dict]:
    return select(db, "SELECT * FROM pragma_table_info(?)", table)


def _unregister(db: sqlite3.Connection, layer: str) -> None:
    for register in table_names(db).intersection(_NAMING_A_LAYER):
        db.execute(f"DELETE FROM {register} WHERE lower(table_name) = ?", [layer])


def _free_column(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name

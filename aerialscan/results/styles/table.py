"""The `layer_styles` table, where QGIS looks for a layer's style and saves the user's own."""

import sqlite3
import zlib

from aerialscan.results.geopackage.database import column_names, insert, select, table_names

_TABLE = "layer_styles"
_COLUMNS = {
    "id": "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL",
    "f_table_catalog": "TEXT(256)",
    "f_table_schema": "TEXT(256)",
    "f_table_name": "TEXT(256)",
    "f_geometry_column": "TEXT(256)",
    "styleName": "TEXT(30)",
    "styleQML": "TEXT",
    "styleSLD": "TEXT",
    "useAsDefault": "BOOLEAN",
    "description": "TEXT",
    "owner": "TEXT(30)",
    "ui": "TEXT(30)",
    "update_time": "DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))",
}


def store(db: sqlite3.Connection, layer: str, geometry_column: str, qml: str) -> None:
    """Give a layer its first style, or refresh ours. Which style is the default never changes."""
    if _TABLE not in table_names(db):
        _create(db)
    place = {"f_table_name": layer, "f_geometry_column": geometry_column}
    first = place | {
        "f_table_catalog": "",
        "f_table_schema": "",
        "styleName": "aerialscan",
        "styleQML": _signed(qml),
        "useAsDefault": True,
        "description": "Written by aerialscan",
    }
    if not column_names(db, _TABLE) >= {name.lower() for name in first}:
        return  # somebody else's table of that name
    saved = db.execute(
        f"SELECT rowid, styleQML FROM {_TABLE} WHERE lower(f_table_name) = lower(?)", [layer]
    ).fetchall()
    if not saved:
        insert(db, _TABLE, first)
    for key, text in saved:
        # The layer that was replaced may have spelled its name, or its geometry's, another way.
        db.execute(
            f"UPDATE {_TABLE} SET f_table_name = ?, f_geometry_column = ?, styleQML = ? WHERE rowid = ?",
            [*place.values(), first["styleQML"] if _is_ours(text) else text, key],
        )


def hand_over(db: sqlite3.Connection, layer: str, new_name: str, also_keep: bool) -> None:
    """Let a layer's styles follow it to a new name. With `also_keep`, the old name keeps a copy."""
    if not column_names(db, _TABLE) >= {"id", "f_table_name"}:
        return
    db.execute(f"DELETE FROM {_TABLE} WHERE lower(f_table_name) = ?", [new_name])
    for row in select(db, f"SELECT * FROM {_TABLE} WHERE lower(f_table_name) = ?", layer):
        db.execute(f"UPDATE {_TABLE} SET f_table_name = ? WHERE id = ?", [new_name, row.pop("id")])
        if also_keep:
            insert(db, _TABLE, row)


def _create(db: sqlite3.Connection) -> None:
    db.execute(f"CREATE TABLE {_TABLE} ({', '.join(f'{name} {kind}' for name, kind in _COLUMNS.items())})")
    entry = {"table_name": _TABLE, "data_type": "attributes", "identifier": _TABLE, "srs_id": 0}
    insert(db, "gpkg_contents", entry, "INSERT OR REPLACE")


def _signed(qml: str) -> str:
    """A name cannot tell whose a style is, since the user may save over ours. A checksum can."""
    return f"<!-- aerialscan {zlib.crc32(qml.encode()):08x} -->\n{qml}"


def _is_ours(text: object) -> bool:
    return isinstance(text, str) and text == _signed(text.partition("\n")[2])

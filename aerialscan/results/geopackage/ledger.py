"""The table in which a result records, for each layer, what we wrote and what we made it from."""

import hashlib
import json
import marshal
import sqlite3
from collections.abc import Mapping

from aerialscan.results.contract import LAYERS, LayerSpec
from aerialscan.results.geopackage.schema import insert, quoted, select, table_names

TABLE = "aerialscan_layers"


def entry(db: sqlite3.Connection, layer: str) -> dict | None:
    if TABLE not in table_names(db):
        return None
    return next(iter(select(db, f"SELECT * FROM {TABLE} WHERE layer = ?", layer)), None)


def settings(db: sqlite3.Connection, layer: str) -> dict | None:
    row = entry(db, layer)
    return json.loads(row["settings"]) if row and row["settings"] else None


def fingerprint(db: sqlite3.Connection, layer: str) -> str | None:
    if layer not in table_names(db):
        return None
    digest = hashlib.sha256()
    for row in db.execute(f"SELECT * FROM {quoted(layer)}"):
        digest.update(marshal.dumps(row, 2))
    return digest.hexdigest()


def record(db: sqlite3.Connection, layer: LayerSpec, settings: Mapping | None) -> None:
    db.execute(
        f"CREATE TABLE IF NOT EXISTS {TABLE} "
        "(layer TEXT PRIMARY KEY NOT NULL, fingerprint TEXT, sources TEXT, settings TEXT)"
    )
    row = {
        "layer": layer.name,
        "fingerprint": fingerprint(db, layer.name),
        "sources": json.dumps(_sources(db, layer)),
        "settings": None if settings is None else json.dumps(settings),
    }
    insert(db, TABLE, row, "INSERT OR REPLACE")


def stale_layers(db: sqlite3.Connection) -> list[LayerSpec]:
    rows = {layer: entry(db, layer.name) for layer in LAYERS if layer.name in table_names(db)}
    return [layer for layer, row in rows.items() if row and json.loads(row["sources"]) != _sources(db, layer)]


def _sources(db: sqlite3.Connection, layer: LayerSpec) -> dict[str, str | None]:
    return {source.name: fingerprint(db, source.name) for source in layer.derives_from}

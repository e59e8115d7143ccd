"""The table in which a result records, for each layer, what we wrote and what we made it from.

A fingerprint is a digest of a layer's fields, CRS and rows. Opening, styling, indexing or compacting the file
leaves it as it is. Any edit changes it, whichever program makes it, which a time stamp would not ensure.
The fields that `measure` adds to a layer count only where an analyst has corrected them.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable
from enum import Enum
from functools import cache

from aerialscan.results.contract import BY_NAME, LAYERS, LayerSpec
from aerialscan.results.geopackage import added, coverage, schema
from aerialscan.results.geopackage.database import column_names, insert, quoted, select, table_names
from aerialscan.results.layer import Layer

TABLE = "aerialscan_layers"
_COLUMNS = "layer TEXT PRIMARY KEY NOT NULL, fingerprint TEXT, coverage TEXT, sources TEXT, settings TEXT"
"""`coverage` is the fingerprint of the layer's rows there, and `sources` has those of its sources."""
_ROWS_AT_ONCE = 2000


class State(Enum):
    AS_WRITTEN = "as written"
    EDITED = "edited"
    UNRECORDED = "unrecorded"
    """An analyst's own layer, or one from a release before 0.3."""


def state(db: sqlite3.Connection, layer: str) -> State:
    recorded = _entry(db, layer).get("fingerprint")
    if not recorded:
        return State.UNRECORDED
    return State.AS_WRITTEN if recorded == fingerprint(db, layer) else State.EDITED


def coverage_is_edited(db: sqlite3.Connection, layer: str) -> bool:
    """Of the layer's rows in `coverage`. Without a fingerprint, only an analyst's own values tell."""
    if recorded := _entry(db, layer).get("coverage"):
        return _coverage_fingerprint(db, layer) not in (recorded, None)
    return coverage.has_added_values(db, layer)


def settings(db: sqlite3.Connection, layer: str) -> dict | None:
    return _json(_entry(db, layer).get("settings"))


def record(db: sqlite3.Connection, layers: Iterable[Layer], merged: Collection[str] = ()) -> None:
    """Call it once all of these layers are written. The `merged` ones go on counting as edited."""
    current = cache(lambda name: fingerprint(db, name))
    for layer in layers:
        sources = BY_NAME[layer.name].derives_from if layer.name in BY_NAME else ()
        _store(
            db,
            layer=layer.name,
            fingerprint=State.EDITED.value if layer.name in merged else current(layer.name),
            coverage=_coverage_fingerprint(db, layer.name),
            sources=json.dumps({source.name: current(source.name) for source in sources}),
            settings=None if layer.settings is None else json.dumps(layer.settings),
        )


def adopt_derived(db: sqlite3.Connection) -> None:
    """Take an earlier release's derived layers for current, so that a later change makes them stale."""
    current = cache(lambda name: fingerprint(db, name))
    for layer in _derived(db):
        if not _entry(db, layer.name):
            sources = {source.name: current(source.name) for source in layer.derives_from}
            _store(db, layer=layer.name, sources=json.dumps(sources))


def stale_layers(db: sqlite3.Connection) -> list[LayerSpec]:
    """Those with a source that was added, replaced, edited or removed after them, or is stale itself."""
    current = cache(lambda name: fingerprint(db, name))
    stale: list[LayerSpec] = []
    for layer in _derived(db):
        recorded = _json(_entry(db, layer.name).get("sources"))
        if recorded is not None and any(
            source in stale or recorded.get(source.name) != current(source.name)
            for source in layer.derives_from
        ):
            stale.append(layer)
    return stale


def has_our_fields(db: sqlite3.Connection, layer: str) -> bool:
    return layer in BY_NAME and column_names(db, layer).issuperset(BY_NAME[layer].field_names)


def fingerprint(db: sqlite3.Connection, layer: str) -> str | None:
    """None without the layer."""
    table = schema.feature_table(db, layer)
    if not table:
        return None
    measured = added.recorded_fields(layer, table.columns)
    left_out = {*measured, *map(added.record_of, measured)}
    fields = {
        name: kind for name, kind in schema.field_types(db, table).items() if name.lower() not in left_out
    }
    digest = hashlib.sha256(ascii((fields, table.srs_id)).encode())
    columns = ", ".join(map(quoted, [table.geometry_column, table.key_column, *fields]))
    cursor = db.execute(f"SELECT {columns} FROM {quoted(layer)} ORDER BY 2")
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for shape, *values in rows:
            digest.update(shape if isinstance(shape, bytes) else ascii(shape).encode())
            digest.update(ascii(values).encode())
    for correction in added.corrections(db, table):
        digest.update(ascii(correction).encode())
    return digest.hexdigest()


def _coverage_fingerprint(db: sqlite3.Connection, layer: str) -> str | None:
    rows = [sorted(row.items()) for row in coverage.stored_rows(db, layer)]
    return hashlib.sha256(ascii(rows).encode()).hexdigest() if rows else None


def _derived(db: sqlite3.Connection) -> list[LayerSpec]:
    """An analyst's own `zones` derives from nothing of ours, and is told by its fields."""
    return [
        layer
        for layer in LAYERS
        if layer.derives_from
        and (has_our_fields(db, layer.name) or state(db, layer.name) is State.AS_WRITTEN)
    ]


def _entry(db: sqlite3.Connection, layer: str) -> dict:
    rows = select(db, f"SELECT * FROM {TABLE} WHERE layer = ?", layer) if TABLE in table_names(db) else []
    return rows[0] if rows else {}


def _store(db: sqlite3.Connection, **row: str | None) -> None:
    db.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} ({_COLUMNS})")
    db.execute(f"DELETE FROM {TABLE} WHERE layer = ?", [row["layer"]])
    insert(db, TABLE, row)


def _json(text: str | None) -> dict | None:
    try:
        value = json.loads(text or "null")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None

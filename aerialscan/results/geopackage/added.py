"""The fields that `measure` adds to a scanned layer in place, and an analyst's corrections to them.

Beside each such field stands a second, which holds what was last written into the first. A value that
differs from it is a correction. The record lies in the row itself, so it survives whatever renumbers,
copies or exports the rows.
"""

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from aerialscan.results.contract import BY_NAME, LayerSpec
from aerialscan.results.geopackage import schema
from aerialscan.results.geopackage.database import quoted
from aerialscan.results.geopackage.rows import add_spatial_functions
from aerialscan.results.geopackage.schema import FeatureTable


class AddedField(NamedTuple):
    name: str
    sql_type: str
    values: Sequence[object]
    """One for each row of the layer, in the order of their keys."""


Additions = Mapping[LayerSpec, Sequence[AddedField]]


def record_of(field: str) -> str:
    return f"measured_{field}"


def recorded_fields(layer: str, columns: Collection[str]) -> list[str]:
    """The added fields that have their record among these columns, which are in lower case."""
    added = BY_NAME[layer].added if layer in BY_NAME else ()
    return [field.name for field in added if record_of(field.name) in columns]


def corrections(db: sqlite3.Connection, table: FeatureTable) -> list[tuple]:
    """The field, key and value of each."""
    found: list[tuple] = []
    for field in recorded_fields(table.name.lower(), table.columns):
        if field in table.columns:
            found += db.execute(
                f"SELECT ?, {quoted(table.key_column)}, {quoted(field)} FROM {quoted(table.name)}"
                f" WHERE {_is_corrected(field)} ORDER BY 2",
                [field],
            )
    return found


def add_fields(db: sqlite3.Connection, table: FeatureTable, fields: Sequence[AddedField]) -> bool:
    """Fill every cell that is not corrected. False, with nothing done, if the rows are others by now."""
    name, key = quoted(table.name), quoted(table.key_column)
    keys = [row[0] for row in db.execute(f"SELECT {key} FROM {name} ORDER BY 1")]
    if any(len(field.values) != len(keys) for field in fields):
        return False
    add_spatial_functions(db)
    for field in fields:
        record = record_of(field.name)
        for column in (field.name, record):
            if column not in table.columns:
                db.execute(f"ALTER TABLE {name} ADD COLUMN {quoted(column)} {field.sql_type}")
        db.executemany(
            f"UPDATE {name} SET {quoted(field.name)} = :value, {quoted(record)} = :value"
            f" WHERE {key} = :key AND NOT {_is_corrected(field.name)}",
            ({"key": row, "value": value} for row, value in zip(keys, field.values, strict=True)),
        )
    schema.note_change(db, table)
    return True


def _is_corrected(field: str) -> str:
    """A cell that was emptied goes back to `measure`."""
    return f"(coalesce({quoted(field)}, '') != '' AND {quoted(field)} IS NOT {quoted(record_of(field))})"

"""The triggers that keep a layer's spatial index and its count of features right while others edit it."""

import sqlite3

from aerialscan.results.geopackage.database import quoted, table_names

_VERSION_1_4 = 10400
_INDEX_EVENTS = ("insert", "delete", *(f"update{number}" for number in range(1, 8)))


def index_name(layer: str, geometry_column: str) -> str:
    return f"rtree_{layer}_{geometry_column}"


def add_triggers(db: sqlite3.Connection, layer: str, key_column: str, geometry_column: str) -> None:
    """Those of the file's own version of the standard."""
    index, triggers = index_name(layer, geometry_column), {}
    if index.lower() in table_names(db):
        (version,) = db.execute("PRAGMA user_version").fetchone()
        by_event = _index_triggers(version, *map(quoted, (layer, key_column, geometry_column, index)))
        triggers = {f"{index}_{event}": body for event, body in by_event.items()}
    if "gpkg_ogr_contents" in table_names(db):
        literal = "'" + layer.replace("'", "''") + "'"
        for event, sign in (("insert", "+"), ("delete", "-")):
            triggers[_counter_name(event, layer)] = (
                f"AFTER {event.upper()} ON {quoted(layer)} BEGIN UPDATE gpkg_ogr_contents"
                f" SET feature_count = feature_count {sign} 1 WHERE lower(table_name) = lower({literal}); END"
            )
    for name, body in triggers.items():
        db.execute(f"CREATE TRIGGER {quoted(name)} {body}")


def drop_triggers(db: sqlite3.Connection, layer: str, geometry_column: str) -> None:
    names = [f"{index_name(layer, geometry_column)}_{event}" for event in _INDEX_EVENTS]
    for name in (*names, _counter_name("insert", layer), _counter_name("delete", layer)):
        db.execute(f"DROP TRIGGER IF EXISTS {quoted(name)}")


def _counter_name(event: str, layer: str) -> str:
    return f"trigger_{event}_feature_count_{layer}"


def _index_triggers(version: int, table: str, key: str, shape: str, index: str) -> dict[str, str]:
    """The standard fixes their names and effects. Version 1.4 replaced two that broke SQLite's UPSERT."""

    def trigger(event: str, conditions: list[str], *steps: str) -> str:
        return f"AFTER {event} ON {table} WHEN {' AND '.join(conditions)} BEGIN {'; '.join(steps)}; END"

    has_shape, had_shape = (
        f"({row}.{shape} NOT NULL AND NOT ST_IsEmpty({row}.{shape}))" for row in ("NEW", "OLD")
    )
    same_key, new_key = f"OLD.{key} = NEW.{key}", f"OLD.{key} != NEW.{key}"
    box = ", ".join(f"ST_{edge}(NEW.{shape})" for edge in ("MinX", "MaxX", "MinY", "MaxY"))
    add = f"INSERT INTO {index} VALUES (NEW.{key}, {box})"
    add_or_replace = add.replace("INSERT", "INSERT OR REPLACE", 1)
    move = f"UPDATE {index} SET (minx, maxx, miny, maxy) = ({box}) WHERE id = NEW.{key}"
    remove = f"DELETE FROM {index} WHERE id = OLD.{key}"
    reshaped = f"UPDATE OF {shape}"

    triggers = {
        "insert": trigger("INSERT", [has_shape], add_or_replace),
        "delete": trigger("DELETE", [f"OLD.{shape} NOT NULL"], remove),
        "update2": trigger(reshaped, [same_key, f"NOT {has_shape}"], remove),
        "update4": trigger("UPDATE", [new_key, f"NOT {has_shape}"], f"{remove} OR id = NEW.{key}"),
    }
    renumbered = trigger("UPDATE", [new_key, has_shape], remove, add_or_replace)
    if version < _VERSION_1_4:
        return triggers | {
            "update1": trigger(reshaped, [same_key, has_shape], add_or_replace),
            "update3": renumbered,
        }
    return triggers | {
        "update5": renumbered,
        "update6": trigger(reshaped, [same_key, has_shape, had_shape], move),
        "update7": trigger(reshaped, [same_key, has_shape, f"NOT {had_shape}"], add),
    }

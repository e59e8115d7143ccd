"""The tables of a GeoPackage layer. GDAL designs them in an empty file, and they are copied from there."""

import io
import sqlite3
import warnings
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pyproj.exceptions import CRSError

from aerialscan.geo.ground import known_crs

_REGISTERS = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
_ANNOTATIONS = ("gpkg_data_columns", "gpkg_metadata_reference")
_SYSTEMS = "gpkg_spatial_ref_sys"
_REQUIRED_SYSTEMS = (-1, 0, 4326)
_FIRST_CUSTOM_SYSTEM = 100000


@dataclass(frozen=True)
class Schema:
    layer: str
    geometry_type: str
    crs: str | None
    fields: tuple[tuple[str, str], ...]
    """Names and numpy types."""

    def _free_name(self, name: str) -> str:
        taken = {field.lower() for field, _ in self.fields}
        while name in taken:
            name += "_"
        return name

    @property
    def key_column(self) -> str:
        return self._free_name("fid")

    @property
    def geometry_column(self) -> str:
        return self._free_name("geom")


@dataclass(frozen=True)
class _Design:
    pragmas: dict[str, int]
    objects: list[dict]
    rows: dict[str, list[dict]]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def select(db: sqlite3.Connection, query: str, *values: object) -> list[dict]:
    cursor = db.execute(query, values)
    return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]


def insert(db: sqlite3.Connection, table: str, row: dict, verb: str = "INSERT") -> None:
    columns, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    db.execute(f"{verb} INTO {quoted(table)} ({columns}) VALUES ({marks})", list(row.values()))


def table_names(db: sqlite3.Connection) -> set[str]:
    """In lower case, as SQLite compares them."""
    return {
        name
        for (name,) in db.execute("SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'view')")
    }


def column_names(db: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT lower(name) FROM pragma_table_info(?)", [table])}


class FeatureTable(NamedTuple):
    name: str
    """As the file spells it."""
    geometry_column: str
    srs_id: int
    crs: str | None
    columns: set[str]


def feature_tables(db: sqlite3.Connection) -> dict[str, FeatureTable]:
    """The vector layers, by their names in lower case."""
    present = table_names(db)
    if "gpkg_geometry_columns" not in present:
        return {}
    rows = select(db, f"SELECT * FROM gpkg_geometry_columns LEFT JOIN {_SYSTEMS} USING (srs_id)")
    return {
        name.lower(): FeatureTable(name, row["column_name"], row["srs_id"], _crs(row), column_names(db, name))
        for row in rows
        if (name := row["table_name"]).lower() in present
    }


def _crs(system: dict) -> str | None:
    """As GDAL reads it: by its code if PROJ knows that, and else by its definition."""
    code = f"{system['organization']}:{system['organization_coordsys_id']}".upper()
    spellings = [code] if code.startswith("EPSG:") else []
    for spelling in (*spellings, system.get("definition_12_063"), system["definition"]):
        if spelling and spelling != "undefined":
            with suppress(CRSError):
                return known_crs(spelling)
    return None


@lru_cache(maxsize=64)
def _design(schema: Schema) -> _Design:
    import pyogrio.raw  # slow to import, and a file is checked before the scan has begun

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            file,
            np.array([], object),
            [np.array([], dtype) for _, dtype in schema.fields],
            [name for name, _ in schema.fields],
            layer=schema.layer,
            driver="GPKG",
            geometry_type=schema.geometry_type,
            crs=schema.crs,
            dataset_options={"VERSION": "1.2"},  # GDAL 3.6 warns about later ones
            layer_options={"FID": schema.key_column, "GEOMETRY_NAME": schema.geometry_column},
        )
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(file.getvalue())
        return _Design(
            {name: db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")},
            select(
                db, "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"
            ),
            {table: select(db, f"SELECT * FROM {table}") for table in (_SYSTEMS, *_REGISTERS)},
        )


def create_layer(db: sqlite3.Connection, schema: Schema) -> int:
    """Create and register an empty layer, and give its srs_id. Call `add_triggers` once it is filled."""
    design, present = _design(schema), table_names(db)
    if not present:
        for name, value in design.pragmas.items():
            db.execute(f"PRAGMA {name} = {value}")
    rtree = f"rtree_{schema.layer}_{schema.geometry_column}"
    for item in design.objects:
        shared = item["tbl_name"].startswith("gpkg_") and item["tbl_name"] not in present
        if shared or (item["type"] == "table" and item["name"] in (schema.layer, rtree)):
            db.execute(item["sql"])
    srs_id = _add_system(db, design)
    for table in _REGISTERS:
        for row in design.rows[table]:
            if row["table_name"] == schema.layer:
                insert(db, table, {**row, "srs_id": srs_id} if "srs_id" in row else row)
    return srs_id


def add_triggers(db: sqlite3.Connection, schema: Schema) -> None:
    for item in _design(schema).objects:
        if item["type"] == "trigger" and item["tbl_name"] == schema.layer:
            db.execute(item["sql"])


def drop_layer(db: sqlite3.Connection, layer: str) -> None:
    present = table_names(db)
    if layer not in present:
        return
    for row in select(db, "SELECT * FROM gpkg_geometry_columns WHERE lower(table_name) = ?", layer):
        db.execute("DROP TABLE IF EXISTS " + quoted(f"rtree_{layer}_{row['column_name']}"))
    db.execute(f"DROP TABLE {quoted(layer)}")
    for table in present.intersection(_REGISTERS + _ANNOTATIONS):
        db.execute(f"DELETE FROM {table} WHERE lower(table_name) = ?", [layer])


def _add_system(db: sqlite3.Connection, design: _Design) -> int:
    """Find or add the layer's CRS. Every file gives its first custom CRS the same id, so ids can clash."""
    systems = {row["srs_id"]: row for row in design.rows[_SYSTEMS]}
    wanted = systems[design.rows["gpkg_geometry_columns"][0]["srs_id"]]
    # A CRS that the old WKT cannot express brings the columns of an extension.
    for column in sorted(wanted.keys() - column_names(db, _SYSTEMS)):
        kind = "DOUBLE" if column == "epoch" else "TEXT NOT NULL DEFAULT 'undefined'"
        db.execute(f"ALTER TABLE {_SYSTEMS} ADD COLUMN {column} {kind}")
    for row in design.rows["gpkg_extensions"]:
        if row["table_name"] == _SYSTEMS:
            insert(db, "gpkg_extensions", row, "INSERT OR IGNORE")
    extended = {"definition_12_063": "undefined"} if "definition_12_063" in column_names(db, _SYSTEMS) else {}
    for srs_id in _REQUIRED_SYSTEMS:
        insert(db, _SYSTEMS, extended | systems[srs_id], "INSERT OR IGNORE")

    known = select(db, f"SELECT * FROM {_SYSTEMS}")
    same = (
        ("definition", "definition_12_063")
        if wanted["organization"] == "NONE"
        else ("organization_coordsys_id",)
    )
    for row in known:
        if all(row[key] == wanted[key] for key in ("organization", *same) if key in wanted):
            return row["srs_id"]
    taken = {row["srs_id"] for row in known}
    srs_id = max(*taken, _FIRST_CUSTOM_SYSTEM - 1) + 1 if wanted["srs_id"] in taken else wanted["srs_id"]
    own_code = {"organization_coordsys_id": srs_id} if wanted["organization"] == "NONE" else {}
    insert(db, _SYSTEMS, extended | wanted | own_code | {"srs_id": srs_id})
    return srs_id

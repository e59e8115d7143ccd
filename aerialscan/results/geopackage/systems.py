"""The table of coordinate reference systems. A code is stored only for a CRS that is equivalent to it."""

import sqlite3
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from pyproj import CRS
from pyproj.exceptions import CRSError

from aerialscan.geo.ground import known_crs
from aerialscan.results.geopackage.database import column_names, insert, select

TABLE = "gpkg_spatial_ref_sys"
COLUMNS = (
    "srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,"
    " organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT"
)
_WKT2_COLUMN = "definition_12_063"
_UNDEFINED = "undefined"
_FIRST_CUSTOM_ID = 100000


class _System(NamedTuple):
    name: str
    organization: str
    code: int | None
    wkt1: str = _UNDEFINED
    wkt2: str = _UNDEFINED


_NO_CRS = _System(
    "Undefined SRS",
    "GDAL",
    99999,
    'LOCAL_CS["Undefined SRS",LOCAL_DATUM["unknown",32767],UNIT["unknown",0],'
    'AXIS["Easting",EAST],AXIS["Northing",NORTH]]',
)
"""The placeholder that GDAL, from 3.9, reads as no CRS at all."""


def add_required(db: sqlite3.Connection) -> None:
    """The three rows that every GeoPackage has."""
    _add(db, _System("Undefined Cartesian SRS", "NONE", -1))
    _add(db, _System("Undefined geographic SRS", "NONE", 0))
    _add(db, _described("EPSG:4326"))


def srs_id_for(db: sqlite3.Connection, crs: str | None) -> int:
    """Find the CRS in the file, or add it."""
    return _add(db, _described(crs) if crs else _NO_CRS)


def crs_of(db: sqlite3.Connection, srs_id: int) -> str | None:
    """As GDAL reads it: by its EPSG code if PROJ knows that, and else by its definition."""
    for row in select(db, f"SELECT * FROM {TABLE} WHERE srs_id = ?", srs_id):
        code = f"{row['organization']}:{row['organization_coordsys_id']}".upper()
        for spelling in (
            code if code.startswith("EPSG:") else None,
            row.get(_WKT2_COLUMN),
            row["definition"],
        ):
            if spelling and spelling != _UNDEFINED:
                with suppress(CRSError):
                    return known_crs(spelling)
    return None


def _add(db: sqlite3.Connection, system: _System) -> int:
    rows = select(db, f"SELECT * FROM {TABLE}")
    for row in rows:
        if _is_same(row, system):
            return row["srs_id"]
    taken = {row["srs_id"] for row in rows}
    srs_id = system.code
    if srs_id is None or srs_id in taken:
        srs_id = max({*taken, _FIRST_CUSTOM_ID - 1}) + 1
    if system.wkt1 == _UNDEFINED != system.wkt2:
        _allow_wkt2(db)
    new = {
        "srs_name": system.name,
        "srs_id": srs_id,
        "organization": system.organization,
        "organization_coordsys_id": srs_id if system.code is None else system.code,
        "definition": system.wkt1,
    }
    if _WKT2_COLUMN in column_names(db, TABLE):
        new[_WKT2_COLUMN] = system.wkt2
    insert(db, TABLE, new)
    return srs_id


def _is_same(row: dict, system: _System) -> bool:
    if row["organization"].upper() != system.organization:
        return False
    if system.code is not None:
        return row["organization_coordsys_id"] == system.code
    if system.wkt1 != _UNDEFINED:
        return row["definition"] == system.wkt1
    return row.get(_WKT2_COLUMN) == system.wkt2


def _allow_wkt2(db: sqlite3.Connection) -> None:
    """Add the standard's extension for a CRS that the first version of WKT cannot express."""
    if _WKT2_COLUMN in column_names(db, TABLE):
        return
    # The column has no default, so the table is made anew.
    rows = select(db, f"SELECT * FROM {TABLE}")
    db.execute(f"DROP TABLE {TABLE}")
    db.execute(f"CREATE TABLE {TABLE} ({COLUMNS}, {_WKT2_COLUMN} TEXT NOT NULL)")
    for row in rows:
        wkt2 = _described("EPSG:4326").wkt2 if row["srs_id"] == 4326 else _UNDEFINED
        insert(db, TABLE, row | {_WKT2_COLUMN: wkt2})
    extension = {
        "table_name": TABLE,
        "column_name": _WKT2_COLUMN,
        "extension_name": "gpkg_crs_wkt",
        "definition": "http://www.geopackage.org/spec120/#extension_crs_wkt",
        "scope": "read-write",
    }
    insert(db, "gpkg_extensions", extension)


@lru_cache(maxsize=32)
def _described(spelling: str) -> _System:
    crs = CRS(spelling)
    if authority := _equivalent_code(crs):
        crs = CRS.from_authority(*authority)
        return _System(crs.name, authority[0], int(authority[1]), _wkt1(crs) or _UNDEFINED, crs.to_wkt())
    crs = CRS.from_json_dict(_without_code(crs.to_json_dict()))
    wkt1 = _wkt1(crs)
    if not (wkt1 and _is_equivalent(CRS(wkt1), crs)):
        wkt1 = _UNDEFINED
    return _System(crs.name, "NONE", None, wkt1, crs.to_wkt())


def _equivalent_code(crs: CRS) -> tuple[str, str] | None:
    """PROJ's search also offers what is merely alike, and a definition may carry a false code."""
    if crs.is_bound:
        return None  # a code would lose its own way to WGS 84
    if crs.is_geographic and _is_equivalent(crs, CRS.from_epsg(4326)):
        return "EPSG", "4326"
    for authority in ("EPSG", "ESRI"):
        found = crs.to_authority(authority)
        if found and _is_equivalent(CRS.from_authority(*found), crs):
            return found
    return None


def _is_equivalent(one: CRS, other: CRS) -> bool:
    return _east_first(one).equals(_east_first(other), ignore_axis_order=True)


def _east_first(crs: CRS) -> CRS:
    """A GeoPackage holds x before y, whichever order the CRS gives them."""
    description = crs.to_json_dict()
    axes = description.get("coordinate_system", {}).get("axis", [])
    if [axis["direction"] for axis in axes] != ["north", "east"]:
        return crs
    axes.reverse()
    return CRS.from_json_dict(_without_code(description))


def _without_code(description: dict) -> dict:
    """Readers would believe the code, and not the definition."""
    return {
        key: _without_code(value) if key == "source_crs" else value
        for key, value in description.items()
        if key not in ("id", "ids")
    }


def _wkt1(crs: CRS) -> str | None:
    with suppress(CRSError):
        return crs.to_wkt("WKT1_GDAL")
    return None

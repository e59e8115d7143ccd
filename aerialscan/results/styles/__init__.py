"""The QGIS style that each layer carries inside its GeoPackage."""

import sqlite3

from aerialscan.geo.ground import Ground
from aerialscan.results.geopackage.schema import Schema, column_names
from aerialscan.results.styles.cars import car_style
from aerialscan.results.styles.layers import BY_LAYER
from aerialscan.results.styles.metres import Bounds, metres_in
from aerialscan.results.styles.table import store

_USUAL_PIXEL_M = 0.15


def add_default_style(db: sqlite3.Connection, schema: Schema) -> None:
    """Called within the transaction that writes the layer, after its extent and coverage are in the file."""
    if schema.layer == "cars":
        ground = Ground.of(schema.crs) if schema.crs else Ground(None, _pixel_m(db))
        qml = car_style(metres_in(ground, _car_bounds(db)), has_scale=bool(schema.crs))
    elif schema.layer in BY_LAYER:
        qml = BY_LAYER[schema.layer]()
    else:
        return
    query = "SELECT table_name, column_name FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
    for layer, geometry_column in db.execute(query, [schema.layer]).fetchall():
        store(db, layer, geometry_column, qml)


def _car_bounds(db: sqlite3.Connection) -> Bounds | None:
    """Coverage counts too, for the cars that an analyst will add."""
    bounds = db.execute(
        "SELECT min(min_x), min(min_y), max(max_x), max(max_y) FROM gpkg_contents"
        " WHERE lower(table_name) IN ('cars', 'coverage')"
        " AND srs_id = (SELECT srs_id FROM gpkg_contents WHERE table_name = 'cars')"
    ).fetchone()
    return None if None in bounds else bounds


def _pixel_m(db: sqlite3.Connection) -> float:
    """Without a CRS, coordinates are the scene's pixels."""
    if not column_names(db, "coverage") >= {"pixel_m", "layer"}:
        return _USUAL_PIXEL_M
    return (
        db.execute("SELECT max(pixel_m) FROM coverage WHERE layer = 'cars'").fetchone()[0] or _USUAL_PIXEL_M
    )

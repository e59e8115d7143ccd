"""The QGIS style that each layer carries inside its GeoPackage."""

import sqlite3

from aerialscan.output.schema import Schema


def add_default_style(db: sqlite3.Connection, schema: Schema) -> None:
    """Called within the transaction that writes the layer, after its extent is in gpkg_contents."""

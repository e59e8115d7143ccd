"""Which style a layer gets."""

import sqlite3
from collections.abc import Callable, Sequence

from aerialscan.geo.ground import Ground
from aerialscan.results import contract
from aerialscan.results.classes import FORMAT_1
from aerialscan.results.contract import CARS, COVERAGE, SURFACES
from aerialscan.results.geopackage.schema import feature_table
from aerialscan.results.layer import Layer
from aerialscan.results.styles import layers as styles
from aerialscan.results.styles.cars import car_style
from aerialscan.results.styles.changes import change_style
from aerialscan.results.styles.footways import footway_style
from aerialscan.results.styles.kerbs import kerb_style
from aerialscan.results.styles.metres import Bounds, metres_in
from aerialscan.results.styles.review import review_style
from aerialscan.results.styles.table import store

_USUAL_PIXEL_M = 0.15
_FIXED: dict[str, Callable[[], str]] = {
    contract.CROSSINGS.name: styles.crossings,
    contract.PARKING.name: styles.parking,
    contract.STREETS.name: styles.streets,
    contract.KERBS.name: kerb_style,
    contract.FOOTWAYS.name: footway_style,
    contract.ZONES.name: styles.zones,
    contract.USAGE.name: styles.usage,
    contract.STAYS.name: styles.stays,
    contract.CHANGES.name: change_style,
    contract.REVIEW.name: review_style,
}
"""The styles that are the same in every file."""


def add_default_styles(db: sqlite3.Connection, layers: Sequence[Layer]) -> None:
    """Called within the transaction that writes the layers, once they and their coverage are in the file."""
    by_layer = {layer.name: _style(db, layer) for layer in layers}
    if any(layer.coverage for layer in layers):
        by_layer[COVERAGE.name] = styles.coverage()
    for name, qml in by_layer.items():
        if qml and (table := feature_table(db, name)):
            store(db, table.name, table.geometry_column, qml)


def _style(db: sqlite3.Connection, layer: Layer) -> str | None:
    if layer.name == CARS.name:
        # Without a CRS, coordinates are the scene's pixels.
        pixel_m = max((row.pixel_m for row in layer.coverage if row.pixel_m), default=_USUAL_PIXEL_M)
        ground = Ground.of(layer.crs) if layer.crs else Ground(None, pixel_m)
        return car_style(metres_in(ground, _car_bounds(db)), has_scale=bool(layer.crs))
    if layer.name == SURFACES.name:
        recorded = (row.provenance.classes for row in layer.coverage)
        return styles.surfaces(next(filter(None, recorded), FORMAT_1))
    return _FIXED[layer.name]() if layer.name in _FIXED else None


def _car_bounds(db: sqlite3.Connection) -> Bounds | None:
    """Coverage counts too, for the cars that an analyst will add."""
    bounds = db.execute(
        "SELECT min(min_x), min(min_y), max(max_x), max(max_y) FROM gpkg_contents"
        " WHERE lower(table_name) IN (:cars, :coverage)"
        " AND srs_id = (SELECT srs_id FROM gpkg_contents WHERE table_name = :cars)",
        {"cars": CARS.name, "coverage": COVERAGE.name},
    ).fetchone()
    return None if None in bounds else bounds

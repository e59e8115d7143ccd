"""GeoJSON, FlatGeobuf and GeoParquet: one layer in one file."""

import io
import json
import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import array

from aerialscan.errors import DataError, UsageError
from aerialscan.geo.ground import Ground, parsed_crs, reproject
from aerialscan.results.files import replacing
from aerialscan.results.formats.drivers import check_count, drafting, publish, write_draft
from aerialscan.results.formats.tables import Table, distinct_names, fields_of
from aerialscan.results.geojson import write_lines

log = logging.getLogger(__name__)

_NULLABLE_TYPES = {"INTEGER": "Int64", "REAL": "Float64", "BOOLEAN": "boolean", "DATE": "date32[pyarrow]"}
_SAME_PLACE = 1e-9
"""As a share of the coordinates, which is under a centimetre."""


def write_geojson(table: Table, output: Path) -> None:
    crs = table.columns.crs
    if not crs or Ground.of(crs).flat_unit_m:
        raise DataError(
            f"{output} must be in longitude and latitude, and {table.name} has no place on earth: "
            "export it as .fgb or .shp"
        )
    lines = io.StringIO()
    write_lines(table.columns, lines)
    features = ",\n".join(lines.getvalue().splitlines())
    with replacing(output) as unfinished:
        unfinished.write_bytes(
            f'{{"type": "FeatureCollection", "name": {json.dumps(table.name)}, '
            f'"features": [\n{features}\n]}}\n'.encode()
        )


def write_flatgeobuf(table: Table, output: Path) -> None:
    # Its index has no room for a feature without a shape.
    indexed = not shapely.is_missing(table.columns.geometry).any()
    with drafting(output) as draft:
        write_placed_draft(table, draft, output, SPATIAL_INDEX="YES" if indexed else "NO")
        publish(draft, output)


def write_parquet(table: Table, output: Path) -> None:
    if not find_spec("pyarrow"):
        raise UsageError(f"{output} needs pyarrow: install aerialscan with its extra [parquet]")
    fields = {}
    for name, kind, values in fields_of(table):
        if kind == "DATE":
            values = np.array(values, "datetime64[D]").tolist()
        fields[name] = array(values, _NULLABLE_TYPES.get(kind, "string"))
    geometry = distinct_names([*fields, "geometry"])[-1]
    fields[geometry] = GeoSeries(table.columns.geometry, crs=table.columns.crs)
    with replacing(output) as unfinished, unfinished.open("wb") as file:
        GeoDataFrame(fields, geometry=geometry).to_parquet(file)


def write_placed_draft(table: Table, draft: Path, output: Path, **options: Any) -> None:
    """GDAL may store a CRS that is only similar, such as UTM in metres for UTM in feet.

    The shapes then follow it, so that they lie where they belong.
    """
    write_draft(table, draft, **options)
    columns, stored = table.columns, pyogrio.read_info(draft)["crs"]
    if columns.crs and stored and not Ground.of(columns.crs).flat_unit_m:
        moved = reproject(columns.geometry, columns.crs, stored)
        if not np.allclose(
            shapely.get_coordinates(moved), shapely.get_coordinates(columns.geometry), _SAME_PLACE, 0
        ):
            name = getattr(parsed_crs(stored), "name", stored)
            log.warning("%s cannot state the CRS of %s, so its shapes are in %s", output, table.name, name)
            write_draft(
                table._replace(columns=replace(columns, geometry=moved, crs=stored)), draft, **options
            )
    check_count(table, draft)

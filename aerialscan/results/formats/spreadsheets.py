"""Workbooks and CSV files, in which a place is a pair of numbers and text stays text."""

import logging
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import shapely

from aerialscan.errors import OutputError
from aerialscan.geo.ground import Ground
from aerialscan.results.formats.drivers import check_count, drafting, publish, write_draft
from aerialscan.results.formats.tables import Table, distinct_names, fields_of, with_fields

log = logging.getLogger(__name__)

_MOST_ROWS, _MOST_CELL_CHARACTERS, _MOST_SHEET_NAME = 1_048_575, 32_767, 31
_FIRST_INEXACT = 10**15
"""Excel keeps 15 digits."""
_BEFORE_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])(?![+-]?[\d.]+$)|(?<=;)(?=\s*=)")
"""Where Excel separates by semicolons, a cell also starts after each of them."""
_MISREAD_AS_NUMBER = re.compile(r"0\d+|\d{16,}")
_LOST_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_BARRED_FROM_SHEET_NAMES = re.compile(r"[\[\]:*?/\\'\"<>&\x00-\x1f]")


def write_workbook(tables: Sequence[Table], output: Path) -> None:
    wanted = [_BARRED_FROM_SHEET_NAMES.sub("_", table.name) for table in tables]
    with drafting(output) as draft:
        for table, name in zip(tables, distinct_names(wanted, _MOST_SHEET_NAME), strict=True):
            if name != table.name:
                log.warning("%s: the layer %s is on the sheet %s", output, table.name, name)
            write_draft(_as_sheet(table, output)._replace(name=name), draft, append=draft.exists())
        if not zipfile.is_zipfile(draft):
            raise OSError(f"it was cut short in {draft.parent.parent}")
        publish(draft, output)


def write_csv(table: Table, output: Path) -> None:
    flat = _with_text_changed(_flattened(table), as_csv_text)
    for name, kind, values in fields_of(flat):
        if kind == "TEXT" and any(_MISREAD_AS_NUMBER.fullmatch(text or "") for text in values):
            log.warning(
                "%s: Excel would drop digits from the codes in %s: for Excel, use .xlsx", output, name
            )
    with drafting(output) as draft:
        # Without the byte order mark, Excel reads the file in the system's code page.
        write_draft(flat, draft, encoding="UTF-8", WRITE_BOM="YES", LINEFORMAT="CRLF")
        if len(flat.columns.fields) > 1:  # a lone null is an empty line, which GDAL does not count
            check_count(flat, draft)
        publish(draft, output)


def as_csv_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return _BEFORE_FORMULA.sub("'", text)


def _flattened(table: Table) -> Table:
    """With a point on each shape as further fields, in place of the shapes."""
    if not table.has_shapes:
        return table
    points = shapely.point_on_surface(table.columns.geometry)
    x, y, crs = shapely.get_x(points), shapely.get_y(points), table.columns.crs
    added = {"x": x, "y": y}
    if crs and not Ground.of(crs).flat_unit_m:
        longitude, latitude = np.array(Ground.of(crs).lon_lat(x.tolist(), y.tolist()))
        added |= {"longitude": ((longitude + 180) % 360 - 180).round(8), "latitude": latitude.round(8)}
    names = distinct_names([*table.columns.fields, *added])[-len(added) :]
    fields = [
        (name, "REAL", np.where(np.isfinite(values), values.astype(object), None))
        for name, values in zip(names, added.values(), strict=True)
    ]
    return with_fields(table, [*fields_of(table), *fields])._replace(has_shapes=False)


def _with_text_changed(table: Table, change: Callable[[str], str]) -> Table:
    """The names of the fields are cells too."""
    fields = [
        (change(name), kind, [text and change(text) for text in values] if kind == "TEXT" else values)
        for name, kind, values in fields_of(table)
    ]
    return with_fields(table, fields)


def _as_sheet(table: Table, output: Path) -> Table:
    if len(table.columns) > _MOST_ROWS:
        raise OutputError(
            f"{output} cannot hold the {len(table.columns):,} rows of {table.name}, as a sheet ends at "
            f"{_MOST_ROWS:,}: choose other layers with --layer, and export this one as .csv"
        )
    fields = []
    for name, kind, values in fields_of(_flattened(table)):
        if kind == "INTEGER" and any(abs(number or 0) >= _FIRST_INEXACT for number in values):
            kind, values = "TEXT", [None if number is None else str(number) for number in values]
        if kind == "TEXT" and any(len(text or "") > _MOST_CELL_CHARACTERS for text in values):
            raise OutputError(
                f"{output} cannot hold the text in the field {name} of {table.name}, as a cell ends at "
                f"{_MOST_CELL_CHARACTERS:,} characters: choose other layers with --layer, or another format"
            )
        # GDAL writes the names of the fields only above a row, which may be blank.
        fields.append((name, kind, values if len(table.columns) else [None]))
    sheet = with_fields(table, fields)._replace(has_shapes=False)
    return _with_text_changed(sheet, lambda text: _LOST_IN_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", text))

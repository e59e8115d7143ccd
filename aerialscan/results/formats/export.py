"""Which layers go into which format."""

import logging
from collections.abc import Sequence
from pathlib import Path

from aerialscan.errors import DataError, OutputError, UsageError
from aerialscan.results.contract import COVERAGE
from aerialscan.results.files import check_folder, check_new
from aerialscan.results.formats.shapefile import parts_of, write_shapefile
from aerialscan.results.formats.spatial import write_flatgeobuf, write_geojson, write_parquet
from aerialscan.results.formats.spreadsheets import write_csv, write_workbook
from aerialscan.results.formats.tables import read_table, table_names_in
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_WORKBOOK = ".xlsx"
_WRITERS = {
    ".csv": write_csv,
    ".geojson": write_geojson,
    ".fgb": write_flatgeobuf,
    ".shp": write_shapefile,
    ".parquet": write_parquet,
}
"""Of the formats that hold one layer."""
_INPUT_SETTINGS = ("streets", "lots", "no_parking", "zones")


def export_file(path: Path, output: Path, wanted: Sequence[str], overwrite: bool) -> dict[str, int]:
    """Gives the number of rows of each layer that was written."""
    suffix = output.suffix.lower()
    if suffix != _WORKBOOK and suffix not in _WRITERS:
        raise UsageError(f"-o {output} names no format: end it in one of {', '.join([_WORKBOOK, *_WRITERS])}")
    file = ResultFile(path)
    names = _chosen(file, wanted)
    if suffix != _WORKBOOK:
        if not wanted and len(names) == 2 and file.has(COVERAGE):
            names = names[:1]
        if len(names) > 1:
            raise UsageError(
                f"{output} holds one layer: choose one --layer from {', '.join(names)}, or export as .xlsx"
            )
    check_folder(output)
    if output.exists() and output.samefile(path):
        raise OutputError(f"{output} is the result itself: choose another -o")
    if output.exists() and output.name.casefold() in _names_measured_with(file):
        raise OutputError(
            f"{output} has the name of a file that {path} was measured with, "
            "which not even --overwrite replaces: choose another -o"
        )
    for existing in parts_of(output) if suffix == ".shp" else [output]:
        check_new(existing, overwrite)

    tables = [read_table(path, name) for name in names]
    if suffix == _WORKBOOK:
        write_workbook(tables, output)
    elif suffix == ".csv" or tables[0].has_shapes:
        _WRITERS[suffix](tables[0], output)
    else:
        raise DataError(f"{path} has no shapes in its table {names[0]}: export it as .csv or .xlsx")
    if stale := [layer.name for layer in file.stale() if layer.name in map(str.lower, names)]:
        log.warning(
            "%s: these layers are stale, as what they were made from has changed: %s", path, ", ".join(stale)
        )
    return {table.name: len(table.columns) for table in tables}


def _chosen(file: ResultFile, wanted: Sequence[str]) -> list[str]:
    """All that are wanted, or else all, with `coverage` last."""
    present = sorted(table_names_in(file.path), key=lambda name: name.lower() == COVERAGE.name)
    if not present:
        raise DataError(f"{file.path} has no layer: give a file that aerialscan wrote")
    spelt = {name.lower(): name for name in present} | {name: name for name in present}
    for name in wanted:
        if name not in spelt and name.lower() not in spelt:
            raise DataError(f"{file.path} has no layer {name!r}: choose --layer from {', '.join(present)}")
    return list(dict.fromkeys(spelt.get(name) or spelt[name.lower()] for name in wanted)) or present


def _names_measured_with(file: ResultFile) -> set[str]:
    """Of the user's streets, lots and zones. A result records them as FILE or FILE:LAYER, with no folder."""
    settings = [file.settings(layer) or {} for layer in file.layers]
    names = (name for stored in settings for key in _INPUT_SETTINGS for name in stored.get(key) or ())
    return {str(name).partition(":")[0].casefold() for name in names}

"""Shapefiles: several files that must change together, with short names for their fields."""

import csv
import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import shapely

from aerialscan.errors import OutputError
from aerialscan.results.contract import BY_NAME
from aerialscan.results.files import unique_word
from aerialscan.results.formats.drivers import drafting, geometry_kind
from aerialscan.results.formats.spatial import write_placed_draft
from aerialscan.results.formats.spreadsheets import as_csv_text
from aerialscan.results.formats.tables import Table, distinct_names, fields_of, with_fields

log = logging.getLogger(__name__)

_NAMES = ".fields.csv"
_ENDINGS = (".shp", ".shx", ".dbf", ".prj", ".cpg", _NAMES, ".qix", ".sbn", ".sbx", ".qpj")
"""Those that we write, and then the indexes and the CRS that other programs add, which would mislead."""
_MOST_NAME_BYTES, _MOST_TEXT_BYTES, _MOST_FIELDS = 10, 254, 255
_FIRST_INEXACT = 10**17
"""A wider field is read as a real number."""
_FIRST_TOO_WIDE = 1e22
"""A real number has 24 characters, and no exponent."""


def parts_of(output: Path) -> list[Path]:
    """The files of a shapefile by this name that exist."""
    names = {output.stem + spelling for ending in _ENDINGS for spelling in (ending, ending.upper())}
    return sorted(path for path in output.parent.iterdir() if path.name in names or path == output)


def write_shapefile(table: Table, output: Path) -> None:
    kind = geometry_kind(table)
    if not kind and not shapely.is_missing(table.columns.geometry).all():
        raise _unfit(output, f"{table.name} mixes kinds of shape")
    kind = kind or getattr(BY_NAME.get(table.name), "geometry_type", None) or "Point"
    names = list(table.columns.fields)
    if len(names) > _MOST_FIELDS:
        raise _unfit(output, f"{table.name} has over {_MOST_FIELDS} fields")
    short = distinct_names([name.replace(":", "_") for name in names], _MOST_NAME_BYTES)
    fields = [(name, *_fitted(*field, output)) for name, field in zip(short, fields_of(table), strict=True)]
    renamed = [(new, old) for new, old in zip(short, names, strict=True) if new != old]
    with drafting(output) as draft:
        shortened = with_fields(table, fields)._replace(name=draft.stem)
        write_placed_draft(shortened, draft, output, encoding="UTF-8", geometry_type=kind)
        if renamed:
            with draft.with_suffix(_NAMES).open("w", encoding="utf-8-sig", newline="") as file:
                rows = [("field", "full_name"), *renamed]
                csv.writer(file).writerows(map(as_csv_text, row) for row in rows)
        _replace_parts(draft, output)
    if renamed:
        log.warning(
            "%s has shorter names for these fields, as %s records: %s",
            *(output, output.stem + _NAMES, ", ".join(f"{old} is {new}" for new, old in renamed)),
        )


def _fitted(name: str, kind: str, values: Sequence, output: Path) -> tuple[str, Sequence]:
    if kind == "INTEGER" and any(abs(number or 0) >= _FIRST_INEXACT for number in values):
        return "TEXT", [None if number is None else str(number) for number in values]
    if kind == "REAL" and any(abs(number or 0) >= _FIRST_TOO_WIDE for number in values):
        raise _unfit(output, f"the field {name} has a number of over 22 digits")
    if kind == "TEXT" and any(len((text or "").encode()) > _MOST_TEXT_BYTES for text in values):
        raise _unfit(output, f"the field {name} has text of over {_MOST_TEXT_BYTES} bytes")
    return kind, values


def _unfit(output: Path, reason: str) -> OutputError:
    return OutputError(f"{output} is not written, as {reason}, which a shapefile cannot hold: export as .fgb")


def _replace_parts(draft: Path, output: Path) -> None:
    """All the new parts take the place of all the old ones, or else every move is undone."""
    aside = output.with_name(f".aerialscan-{unique_word()}")
    new, old = aside / "new", aside / "old"
    moves = [(part, old / part.name) for part in parts_of(output)]
    done: list[tuple[Path, Path]] = []
    try:
        new.mkdir(parents=True)
        old.mkdir()
        for part in sorted(draft.parent.iterdir()):
            name = output.name if part == draft else output.stem + part.name.removeprefix(draft.stem)
            moves.append((Path(shutil.copyfile(part, new / name)), output.with_name(name)))
        for source, target in moves:
            done.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if target.exists() and not source.exists():
                target.rename(source)  # should this fail too, the old parts stay in `aside`
        shutil.rmtree(aside, ignore_errors=True)
        raise
    with suppress(OSError):
        shutil.rmtree(aside)

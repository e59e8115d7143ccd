"""The users' own fields: found by name, read as numbers, and set beside ours."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

import pandas

from aerialscan.errors import DataError

_NUMBER = re.compile(r"\+?\d+([.,]\d+)?([eE][+-]?\d\d?)?")
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null")
_GROUPED_OR_DECIMAL = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
_NULLABLE = {"i": "Int64", "u": "Int64", "b": "boolean"}


def field_named(fields: Collection[str], name: str) -> str | None:
    """In any letter case, and with any spaces around it."""
    if name in fields:
        return name
    return next((own for own in fields if own.strip().lower() == name.strip().lower()), None)


def amount(value: Any, field: str, file: str, feature: int) -> float:
    """A count, which a CSV holds as text. NaN where it is blank."""
    if pandas.api.types.is_number(value) and 0 <= value < math.inf:
        return float(value)
    text = "" if pandas.isna(value) is True else re.sub(r"\s", "", str(value))
    if text.lower() in _BLANK:
        return math.nan
    where = f"{file}: {field} is {str(value)!r} in feature {feature}"
    if _GROUPED_OR_DECIMAL.fullmatch(text):
        raise DataError(f"{where}, which can be read two ways: write it without a thousands separator")
    if not _NUMBER.fullmatch(text):
        raise DataError(f"{where}: write a plain number of zero or more, or leave it empty")
    return float(text.replace(",", "."))


def stacked(tables: Sequence[pandas.DataFrame]) -> pandas.DataFrame:
    """The rows of all tables. Fields of one name, in any letter case, become one. A missing one is null."""
    names: list[str] = []
    aligned = []
    for table in tables:
        free = [name for name in names if name not in table]
        renamed = {}
        for name in table:
            if name not in names and (earlier := field_named(free, name)):
                renamed[name] = earlier
                free.remove(earlier)
        # Types that have a null, so that district 7 does not become 7.0 where another file has no district.
        nullable = {
            name: _NULLABLE[dtype.kind] for name, dtype in table.dtypes.items() if dtype.kind in _NULLABLE
        }
        aligned.append(table.astype(nullable).rename(columns=renamed))
        names += [name for name in aligned[-1] if name not in names]
    return pandas.concat(aligned, ignore_index=True)


def beside(own: pandas.DataFrame, ours: Collection[str], prefix: str) -> pandas.DataFrame:
    """The user's fields, renamed where a GeoPackage, which ignores letter case, would see a name twice."""
    taken, reserved, names = {*ours, "geometry"}, {name.lower() for name in own}, []
    for name in own:
        if name.lower() in taken:
            while name.lower() in taken or name.lower() in reserved:
                name = prefix + name
        taken.add(name.lower())
        names.append(name)
    return own.set_axis(names, axis=1)

"""Features as plain arrays, so that a scan can write its result without importing pandas."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import Series

_TYPES_BY_KIND = {"f": "REAL", "i": "INTEGER", "u": "INTEGER", "b": "BOOLEAN"}
_TYPES_BY_CONTENT = {
    "floating": "REAL",
    "mixed-integer-float": "REAL",
    "integer": "INTEGER",
    "boolean": "BOOLEAN",
    "bytes": "BLOB",
    "date": "DATE",
    "datetime": "DATETIME",
    "datetime64": "DATETIME",
}
"""By what `pandas.api.types.infer_dtype` finds. All else is text."""


@dataclass(frozen=True)
class Columns:
    geometry: np.ndarray
    fields: dict[str, np.ndarray]
    """Arrays of numbers, or of objects with None for null."""
    crs: str | None
    types: dict[str, str] = field(default_factory=dict)
    """The GeoPackage types of those arrays of objects that do not hold text."""

    def __len__(self) -> int:
        return len(self.geometry)

    def type_of(self, name: str) -> str:
        return self.types.get(name) or _TYPES_BY_KIND.get(self.fields[name].dtype.kind, "TEXT")

    def where(self, chosen: np.ndarray) -> Columns:
        fields = {name: values[chosen] for name, values in self.fields.items()}
        return replace(self, geometry=self.geometry[chosen], fields=fields)


def as_columns(features: Columns | GeoDataFrame) -> Columns:
    if isinstance(features, Columns):
        return features
    typed = {str(name): _typed(values) for name, values in features.items() if name != features.geometry.name}
    return Columns(
        features.geometry.to_numpy(),
        {name: values for name, (_, values) in typed.items()},
        features.crs.srs if features.crs else None,
        {name: kind for name, (kind, _) in typed.items()},
    )


def _typed(column: Series) -> tuple[str, np.ndarray]:
    """A column's GeoPackage type, and its values as SQLite takes them."""
    from pandas.api.types import infer_dtype

    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fib":
        return _TYPES_BY_KIND[column.dtype.kind], column.to_numpy()
    known = column.notna().to_numpy()
    present = column[known].astype(object).tolist()
    kind = _TYPES_BY_KIND.get(column.dtype.kind) or _TYPES_BY_CONTENT.get(infer_dtype(present), "TEXT")
    if column.dtype.kind == "M":
        kind = "DATETIME"
    elif kind == "INTEGER" and not all(-(2**63) <= value < 2**63 for value in present):
        kind = "TEXT"  # keeps every digit
    convert: dict[str, Callable] = {
        "REAL": float,
        "INTEGER": int,
        "BOOLEAN": bool,
        "BLOB": bytes,
        "DATETIME": _moment,
    }
    values = np.full(len(column), None)
    values[known] = np.array(list(map(convert.get(kind, str), present)), object)
    return kind, values


def _moment(value: datetime.datetime) -> str:
    """To the millisecond, and in UTC if it has a time zone, as the standard asks."""
    if value.tzinfo is None:
        return value.isoformat(timespec="milliseconds")
    return value.astimezone(datetime.UTC).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"

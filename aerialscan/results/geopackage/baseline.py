"""A short record of each feature as `scan` found it, by which an update tells an analyst's work from ours.

It goes by content and not by key, since saving a layer anew renumbers its rows.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from aerialscan.results.columns import Columns
from aerialscan.results.geopackage.database import table_names

TABLE = "aerialscan_baselines"
RECORD = np.dtype([("digest", "<i8"), ("kind", "<u4"), ("bounds", "<f8", 4)])
"""`kind` stands for a feature's class."""


def records(geometry: np.ndarray, names: Sequence[str], rows: Iterable[Sequence[object]]) -> np.ndarray:
    """Of features with these fields and values. A polygon counts as the same in a multipolygon."""
    xy, ends = shapely.get_coordinates(geometry), np.cumsum(shapely.get_num_coordinates(geometry)).tolist()
    class_at = names.index("class") if "class" in names else None
    digests, kinds = [], []
    for start, end, row in zip([0, *ends], ends, rows, strict=False):
        values = [None if value != value else value for value in row]  # SQLite stores NaN as null
        digests.append(
            hashlib.blake2b(xy[start:end].tobytes() + ascii(values).encode(), digest_size=8).digest()
        )
        kinds.append(0 if class_at is None else zlib.crc32(ascii(values[class_at]).encode()))
    found = np.empty(len(geometry), RECORD)
    found["digest"], found["kind"] = np.frombuffer(b"".join(digests), "<i8"), kinds
    found["bounds"] = shapely.bounds(geometry)
    return found


def records_of(batch: Columns) -> np.ndarray:
    rows = zip(*(values.tolist() for values in batch.fields.values()), strict=True)
    return records(batch.geometry, list(batch.fields), rows)


def stored(db: sqlite3.Connection, layer: str) -> np.ndarray | None:
    if TABLE in table_names(db):
        for (blob,) in db.execute(f"SELECT features FROM {TABLE} WHERE layer = ?", [layer]):
            if isinstance(blob, bytes) and len(blob) % RECORD.itemsize == 0:
                return np.frombuffer(blob, RECORD)
    return None


def store(db: sqlite3.Connection, layer: str, features: Iterable[Columns] | None) -> None:
    """None only forgets the earlier one."""
    if TABLE in table_names(db):
        db.execute(f"DELETE FROM {TABLE} WHERE layer = ?", [layer])
    if features is not None:
        db.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (layer TEXT PRIMARY KEY NOT NULL, features BLOB)")
        blob = b"".join(records_of(batch).tobytes() for batch in features)
        db.execute(f"INSERT INTO {TABLE} VALUES (?, ?)", [layer, blob])

"""Opening a GeoPackage as the SQLite database that it is, and what plain SQL lacks."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from aerialscan.errors import DataError, OutputError
from aerialscan.geo import locks
from aerialscan.results.files import unwritable

LOCK_WAIT_S = 25.0
_SPILL_PAGES = 16384
"""Changes up to this size stay in memory until the commit, so a kill before it leaves the file untouched."""
_WITHOUT_SYSTEM_LOCKS = "nolock=1" if os.name == "nt" else "vfs=unix-dotfile"
"""`unix-dotfile` keeps writers apart by a folder named FILE.lock. SQLite has no such thing for Windows."""


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view of a file that exists."""
    try:
        with closing(_connect(path, None if locks.can_lock_for_reading(path) else "nolock=1")) as db:
            db.execute("BEGIN")
            yield db
    except sqlite3.Error as error:
        if locks.is_busy(error):
            raise DataError(_locked(path)) from None
        raise DataError(
            f"{path} cannot be read as a GeoPackage ({error}): give a file that aerialscan wrote"
        ) from None


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction. Whatever is not committed is rolled back."""
    try:
        with closing(
            _connect(path, None if locks.can_lock_for_writing(path) else _WITHOUT_SYSTEM_LOCKS)
        ) as db:
            db.execute("PRAGMA foreign_keys = OFF")  # as is usual: a renamed layer changes in several tables
            # Exclusive from the start, so that there is one wait for a lock and none at the commit.
            db.execute("BEGIN EXCLUSIVE")
            db.execute(f"PRAGMA cache_size = {_SPILL_PAGES}")
            yield db
    except sqlite3.Error as error:
        if locks.is_busy(error):
            raise OutputError(_locked(path)) from None
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise OutputError(f"{path} is not a sound GeoPackage ({error}): choose another -o") from None
        raise unwritable(path, error) from None


def _connect(path: Path, parameter: str | None) -> sqlite3.Connection:
    # Not `as_uri`, which makes the server of a Windows share an authority, and SQLite takes none.
    address = f"file://{quote(os.fsencode(_rooted(path)))}?{parameter}" if parameter else path.absolute()
    db = sqlite3.connect(address, timeout=LOCK_WAIT_S, isolation_level=None, uri=bool(parameter))
    db.text_factory = lambda text: text.decode(errors="replace")
    return db


def _rooted(path: Path) -> str:
    posix = path.absolute().as_posix()
    return posix if posix.startswith("/") else f"/{posix}"


def _locked(path: Path) -> str:
    if os.path.isdir(folder := f"{path}.lock"):
        return f"{path} is locked by another run: wait for it or, if it was killed, delete {folder}"
    return f"{path} is locked by another program: save or end its edits, then run again"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def select(db: sqlite3.Connection, query: str, *values: object) -> list[dict]:
    """Rows by column name, in lower case."""
    cursor = db.execute(query, values)
    names = [column[0].lower() for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def insert(db: sqlite3.Connection, table: str, row: Mapping[str, object], verb: str = "INSERT") -> None:
    columns, marks = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    db.execute(f"{verb} INTO {quoted(table)} ({columns}) VALUES ({marks})", list(row.values()))


def table_names(db: sqlite3.Connection) -> set[str]:
    """Of tables and views, in lower case, as SQLite compares them."""
    query = "SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'view')"
    return {name for (name,) in db.execute(query)}


def is_view(db: sqlite3.Connection, name: str) -> bool:
    return bool(select(db, "SELECT 1 FROM sqlite_master WHERE type = 'view' AND lower(name) = ?", name))


def column_names(db: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT lower(name) FROM pragma_table_info(?)", [table])}

"""Telling a locked SQLite file from a folder in which no lock works, as on some network shares.

SQLite reports both alike. A new file that nobody else knows tells them apart.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_REFUSED_LOCKS = (sqlite3.SQLITE_IOERR_LOCK, sqlite3.SQLITE_IOERR_RDLOCK, sqlite3.SQLITE_IOERR_UNLOCK)


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def can_lock_for_writing(path: Path) -> bool:
    probe = path.resolve().with_name(f".aerialscan-{os.urandom(4).hex()}")
    try:
        return not _is_refused_a_lock(probe, "BEGIN EXCLUSIVE")
    finally:
        with suppress(OSError):
            probe.unlink()


def can_lock_for_reading(path: Path) -> bool:
    """Of a file that exists. Nothing is written to its folder unless it seems to be locked."""
    return not _is_refused_a_lock(path, "PRAGMA schema_version") or can_lock_for_writing(path)


def _is_refused_a_lock(path: Path, statement: str) -> bool:
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=0, isolation_level=None)) as db:
            db.execute(statement)
    except sqlite3.Error as error:
        return is_busy(error) or error.sqlite_errorcode in _REFUSED_LOCKS
    return False

"""Writing layers into a GeoPackage, in place and in one SQLite transaction.

The file is never deleted or renamed over, so other layers stay, other programs may have it open,
and a pending write-ahead log keeps its meaning.
"""

import logging
import os
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import OutputError
from aerialscan.results.contract import BY_NAME
from aerialscan.results.files import check_folder, unwritable
from aerialscan.results.geopackage import coverage, ledger
from aerialscan.results.geopackage.rows import insert_features
from aerialscan.results.geopackage.schema import (
    add_triggers,
    create_layer,
    drop_layer,
    quoted,
    select,
    table_names,
)
from aerialscan.results.layer import Layer
from aerialscan.results.styles import add_default_style

log = logging.getLogger(__name__)

LOCK_WAIT_S = 25.0
_SPILL_PAGES = 16384
"""Changes up to this size stay in memory until the commit, so a kill before it leaves the file untouched."""
_MEASURED_FROM = {"cars": ("parking", "streets", "zones"), "surfaces": ("parking", "streets", "zones")}


@dataclass(frozen=True)
class GeoPackage:
    path: Path

    def scanned_sources(self, layer: str) -> set[str] | None:
        """The `source` of each scene that a layer was made from, or None without the layer."""
        if not self.path.is_file():
            return None
        with self._connection() as db:
            return coverage.sources(db, layer) if layer in table_names(db) else None

    def check(self, layers: Sequence[str], overwrite: bool) -> None:
        """Raise now what writing these layers would raise after the work."""
        check_folder(self.path)
        if self.path.exists():
            with self._transaction() as db:
                self._check(db, layers, overwrite)
                db.execute("PRAGMA user_version = 0")  # only a write shows a read-only file
                db.execute("ROLLBACK")

    def write(self, layers: Sequence[Layer], overwrite: bool) -> None:
        """Add all the layers or none. If the file refuses them, they are saved beside it."""
        try:
            self._write(layers, overwrite)
        except OutputError as error:
            if rescued := self._rescue(layers):
                raise OutputError(f"{error}. The result is saved in {rescued}") from None
            raise

    def _write(self, layers: Sequence[Layer], overwrite: bool) -> None:
        names = [layer.name for layer in layers]
        try:
            with self._transaction() as db:
                self._check(db, names, overwrite)
                before = table_names(db)
                for layer in layers:
                    _put(db, layer)
                for layer in layers:
                    if layer.name in BY_NAME:
                        ledger.record(db, BY_NAME[layer.name], layer.settings)
                db.execute("COMMIT")
        except BaseException:
            if self.path.is_file() and not self.path.stat().st_size:
                self.path.unlink()
            raise
        for name in before.intersection(names):
            if stale := [other for other in _MEASURED_FROM.get(name, ()) if other in before]:
                log.warning(
                    "%s: %s was replaced, so these layers are stale: %s. "
                    "Run `aerialscan measure --overwrite` again, with the same options",
                    *(self.path, name, ", ".join(stale)),
                )

    def _rescue(self, layers: Sequence[Layer]) -> Path | None:
        try:
            handle, name = tempfile.mkstemp(".gpkg", f"{self.path.stem}.rescued-", self.path.parent)
            os.close(handle)
            GeoPackage(Path(name))._write(layers, overwrite=False)
        except (OSError, OutputError):
            return None
        return Path(name)

    def _check(self, db: sqlite3.Connection, layers: Sequence[str], overwrite: bool) -> None:
        present = table_names(db)
        if present and "gpkg_contents" not in present:
            raise OutputError(f"{self.path} is a database but not a GeoPackage: choose another -o")
        if (taken := sorted(present.intersection(layers))) and not overwrite:
            raise OutputError(
                f"{self.path} already has the layer {', '.join(taken)}: replace it with --overwrite"
            )
        if _MEASURED_FROM.keys() & layers and coverage.is_foreign(db):
            raise OutputError(
                f"{self.path} has a layer of your own named coverage: rename it, or choose another -o"
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Whatever is not committed is rolled back."""
        with self._connection() as db:
            # Exclusive from the start, so that there is one wait for a lock and none at the commit.
            db.execute("BEGIN EXCLUSIVE")
            db.execute(f"PRAGMA cache_size = {_SPILL_PAGES}")
            yield db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_S, isolation_level=None)) as db:
                yield db
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise OutputError(
                    f"{self.path} is locked by another program: save or end its edits, then run again"
                ) from None
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise OutputError(
                    f"{self.path} is not a sound GeoPackage ({error}): choose another -o"
                ) from None
            raise unwritable(self.path, error) from None


def _put(db: sqlite3.Connection, layer: Layer) -> None:
    drop_layer(db, layer.name)
    srs_id, count = create_layer(db, layer.schema), 0
    for frame in layer:
        insert_features(db, layer.schema, frame, srs_id, count + 1)
        count += len(frame)
    add_triggers(db, layer.schema)
    db.execute("UPDATE gpkg_ogr_contents SET feature_count = ? WHERE table_name = ?", [count, layer.name])
    _note_change(db, layer.name)
    if layer.coverage:
        coverage.replace_rows(db, layer)
        _note_change(db, coverage.NAME)
    add_default_style(db, layer.schema)


def _note_change(db: sqlite3.Connection, layer: str) -> None:
    (row,) = select(db, "SELECT * FROM gpkg_geometry_columns WHERE lower(table_name) = ?", layer)
    rtree = f"rtree_{layer}_{row['column_name']}".lower()
    extent = f"SELECT min(minx), min(miny), max(maxx), max(maxy) FROM {quoted(rtree)}"
    if rtree not in table_names(db):
        extent = "NULL, NULL, NULL, NULL"
    db.execute(
        f"UPDATE gpkg_contents SET (min_x, min_y, max_x, max_y) = ({extent}),"
        " last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE lower(table_name) = ?",
        [layer],
    )

"""Writing layers into a GeoPackage, in place and in one SQLite transaction.

The file is never deleted or renamed over, so other layers stay, other programs may have it open,
and a pending write-ahead log keeps its meaning.
"""

import logging
import sqlite3
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import OutputError
from aerialscan.results.contract import LayerSpec
from aerialscan.results.files import check_folder, unique_word
from aerialscan.results.geopackage import baseline, coverage, ledger, merging, schema, systems
from aerialscan.results.geopackage.added import Additions, add_fields
from aerialscan.results.geopackage.database import is_view, writing
from aerialscan.results.geopackage.keeping import Kept, check_room, make_room
from aerialscan.results.geopackage.rows import insert_features
from aerialscan.results.layer import Layer
from aerialscan.results.styles.defaults import add_default_styles

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GeoPackage:
    path: Path
    remade_next: Collection[str] = ()
    """Layers that the caller is about to make again, and that need no warning of being stale."""

    def check(self, layers: Sequence[str], overwrite: bool) -> None:
        """Raise now what writing these layers would raise after the work."""
        check_folder(self.path)
        if self.path.exists():
            with writing(self.path) as db:
                check_room(db, self.path, layers, overwrite)
                db.execute("PRAGMA user_version = 0")  # only a write shows a read-only file
                db.execute("ROLLBACK")

    def write(
        self, layers: Sequence[Layer], overwrite: bool, additions: Additions | None = None
    ) -> dict[str, str]:
        """Add all the layers or none. Gives the new name of each layer that was in the way and is kept.

        `additions` are fields for layers that the file has, which are filled in the same transaction.
        On any failure the layers are saved in a file of their own, which the OutputError names.
        """
        try:
            kept, set_aside, stale = self._write(layers, overwrite, additions=additions)
        except Exception as error:  # whatever it is, hours of scanning may be at stake
            rescued = self._rescue(layers)
            if not rescued:
                raise
            cause = error if isinstance(error, OutputError) else f"{self.path} was not written ({error!r})"
            raise OutputError(f"{cause}. The result is saved in {rescued}") from error
        for item in kept:
            log.warning(
                "%s: the layer %s %s, so it is kept as %s", self.path, item.layer, item.reason, item.new_name
            )
        for name, count, new_name in set_aside:
            log.warning(
                "%s: the ground under %s of your corrections to %s was scanned again, so they go to %s",
                *(self.path, f"{count:,}", name, new_name),
            )
        if stale := [layer for layer in stale if layer.name not in self.remade_next]:
            log.warning(
                "%s: these layers are stale: %s. What they were made from has changed: "
                "run `aerialscan %s --overwrite` again, with the same options",
                *(self.path, ", ".join(map(str, stale)), stale[0].verb),
            )
        return {item.layer: item.new_name for item in kept}

    def _write(
        self,
        layers: Sequence[Layer],
        overwrite: bool,
        styled: bool = True,
        additions: Additions | None = None,
    ) -> tuple[list[Kept], list[merging.SetAside], list[LayerSpec]]:
        names, is_new = [layer.name for layer in layers], not self.path.exists()
        try:
            with writing(self.path) as db:
                check_room(db, self.path, names, overwrite)
                schema.prepare(db)
                ledger.adopt_derived(db)
                merged = [layer.name for layer in layers if merging.needs_merging(db, layer)]
                kept = make_room(db, names, merged)
                set_aside = [_put(db, layer, layer.name in merged) for layer in layers]
                _add_in_place(db, self.path, additions or {})
                if styled:
                    add_default_styles(db, layers)
                ledger.record(db, layers, merged)
                stale = ledger.stale_layers(db)
                db.execute("COMMIT")
        except BaseException:
            with suppress(OSError):
                if is_new and not self.path.stat().st_size:
                    self.path.unlink()
            raise
        return kept, [item for item in set_aside if item], stale

    def _rescue(self, layers: Sequence[Layer]) -> Path | None:
        """Beside the file or else in the temporary folder, and without styles if they are what fails."""
        name = f"{self.path.stem}.rescued-{unique_word()}.gpkg"
        for folder in (lambda: self.path.parent, tempfile.gettempdir):
            for styled in (True, False):
                with suppress(Exception):
                    rescued = Path(folder(), name)
                    GeoPackage(rescued)._write(layers, overwrite=False, styled=styled)
                    return rescued
        return None


def _add_in_place(db: sqlite3.Connection, path: Path, additions: Additions) -> None:
    for layer, fields in additions.items():
        table = schema.feature_table(db, layer.name)
        if is_view(db, layer.name):
            log.warning("%s: %s is a view, so it gets no new fields: save it as a layer", path, layer)
        elif not (table and add_fields(db, table, fields)):
            raise OutputError(f"{path}: the layer {layer} changed while it was measured: run again")


def _put(db: sqlite3.Connection, layer: Layer, merge: bool) -> merging.SetAside | None:
    srs_id, set_aside = systems.srs_id_for(db, layer.crs), None
    if merge:
        set_aside = merging.merge(db, layer)
    else:
        table, count = schema.create_layer(db, layer.name, layer.geometry_type, srs_id, layer.field_types), 0
        for batch in layer:
            insert_features(db, table, batch, count + 1)
            count += len(batch)
        schema.finish_layer(db, table)
    baseline.store(db, layer.name, layer if layer.keeps_baseline else None)
    if layer.coverage:
        coverage.replace_rows(db, layer, srs_id)
    return set_aside

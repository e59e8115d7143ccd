"""Making room for a layer. We replace only what we wrote, as we wrote it, and rename all else."""

import itertools
import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from aerialscan.errors import OutputError
from aerialscan.results.contract import COVERAGE, LAYERS, SCANNED
from aerialscan.results.geopackage import coverage, ledger, schema
from aerialscan.results.geopackage.database import is_view, table_names
from aerialscan.results.geopackage.ledger import State
from aerialscan.results.styles import table as styles


class Kept(NamedTuple):
    layer: str
    new_name: str
    reason: str


def check_room(db: sqlite3.Connection, path: Path, layers: Sequence[str], overwrite: bool) -> None:
    present = table_names(db)
    if present and "gpkg_contents" not in present:
        raise OutputError(f"{path} is a database but not a GeoPackage: choose another -o")
    taken = _in_the_way(db, layers)
    for name in taken:
        # Renaming a raster would break the address by which projects and results know it.
        if schema.is_raster(db, name) or is_view(db, name):
            what = "view" if is_view(db, name) else "raster"
            raise OutputError(
                f"{path} has a {what} named {name}, which is never replaced: "
                "rename it, or scan into a GeoPackage of its own with -o"
            )
    if taken and not overwrite:
        noun, pronoun = ("layer", "it") if len(taken) == 1 else ("layers", "them")
        message = f"{path} already has the {noun} {', '.join(taken)}: replace {pronoun} with --overwrite"
        if theirs := [name for name in taken if ledger.state(db, name) is not State.AS_WRITTEN]:
            message += f", which keeps your {theirs[0]} as {free_name(db, theirs[0])}"
        raise OutputError(message)


def make_room(db: sqlite3.Connection, layers: Sequence[str], merged: Collection[str] = ()) -> list[Kept]:
    """Those that are to be `merged` stay where they are."""
    taken = (*_in_the_way(db, layers), *_left_over(db, layers))
    kept = [_retire(db, name) for name in taken if name not in merged]
    for name in layers:
        if ledger.coverage_is_edited(db, name):
            new_name = free_name(db, COVERAGE.name)
            coverage.copy_rows(db, name, new_name)
            kept.append(Kept(COVERAGE.name, new_name, f"has edits in its rows for {name}"))
    return [item for item in kept if item]


def _in_the_way(db: sqlite3.Connection, layers: Sequence[str]) -> list[str]:
    taken = sorted(table_names(db).intersection(layers))
    if any(scanned.name in layers for scanned in SCANNED) and coverage.is_foreign(db):
        taken.append(COVERAGE.name)
    return taken


def _left_over(db: sqlite3.Connection, layers: Sequence[str]) -> list[str]:
    """What the replaced scan made and the new one does not, such as `crossings` with another model."""
    present = table_names(db)
    return [
        layer.name
        for layer in LAYERS
        if layer.scanned_with and layer.scanned_with.name in layers and layer.name in present - {*layers}
        if ledger.state(db, layer.name) is not State.UNRECORDED
    ]


def _retire(db: sqlite3.Connection, layer: str) -> Kept | None:
    state, like_ours = ledger.state(db, layer), ledger.has_our_fields(db, layer)
    if state is State.AS_WRITTEN:
        schema.drop_layer(db, layer)
        return None
    new_name = free_name(db, layer)
    schema.rename_layer(db, layer, new_name)
    # A style for a layer with our fields suits the new layer too.
    styles.hand_over(db, layer, new_name, also_keep=like_ours)
    if state is State.EDITED:
        return Kept(layer, new_name, "was changed after aerialscan wrote it")
    if like_ours:
        return Kept(layer, new_name, "may hold edits, which releases before 0.3 gave no way to tell")
    return Kept(layer, new_name, "is your own")


def free_name(db: sqlite3.Connection, layer: str) -> str:
    present = table_names(db)
    names = itertools.chain([f"{layer}_kept"], (f"{layer}_kept_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in present)

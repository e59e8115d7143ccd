"""What `--update` makes of an earlier result: which ground counts as scanned again, and which dates stay.

What is really computed again is decided by the cache, window by window.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from aerialscan.geo.ground import Ground
from aerialscan.inference.aoi import only_polygons
from aerialscan.results.contract import COVERAGE, spec_of
from aerialscan.results.layer import Covered, Layer, Rescanned
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


def cache_folder(result: Path) -> Path:
    return result.with_name(f"{result.name}.cache")


def as_update(layers: Sequence[Layer], path: Path, first_ground: Ground) -> None:
    """Tell each layer of a new scan where it differs from the one in the file."""
    if not path.is_file() or not path.stat().st_size:  # A run that was killed can leave an empty file.
        return
    result, by_name = ResultFile(path), {layer.name: layer for layer in layers}
    crs = layers[0].crs
    ground = Ground.of(crs) if crs and crs != first_ground.crs else first_ground
    gone: set[str] = set()
    for layer in layers:
        if main := spec_of(layer.name).scanned_with:
            layer.rescanned = by_name[main.name].rescanned
        elif earlier := result.coverage(layer.name):
            sources, imagery = (
                {row.source for row in layer.coverage},
                {_scan_of(row)[0] for row in layer.coverage},
            )
            gone |= {
                row.source for row in earlier if row.source not in sources and _scan_of(row)[0] not in imagery
            }
            if result.has(layer.name) and result.crs(layer.name) == result.crs(COVERAGE):
                layer.rescanned = _rescanned(earlier, layer.coverage, ground)
            layer.coverage = _with_earlier_dates(earlier, layer.coverage)
    if gone:
        more = f" and {len(gone) - 1:,} more scenes" if len(gone) > 1 else ""
        log.warning("%s no longer holds %s%s, which this run lacks", path, min(gone), more)


def _scan_of(row: Covered) -> tuple:
    """Rows that agree in this are of the same scan, even if the scene was renamed or moved."""
    made = row.provenance
    return made.imagery, made.bands, made.model_digest, made.threshold, made.min_area_m2


def _rescanned(earlier: Sequence[Covered], now: Sequence[Covered], ground: Ground) -> Rescanned:
    def covered(rows: Sequence[Covered]) -> shapely.Geometry:
        return shapely.union_all([only_polygons(row.geometry) for row in rows if row.geometry is not None])

    same = {_scan_of(row) for row in earlier} & {_scan_of(row) for row in now}
    shape = covered([row for row in (*earlier, *now) if _scan_of(row) not in same])
    if {row.provenance.aoi_digest for row in earlier} != {row.provenance.aoi_digest for row in now}:
        shape |= covered(earlier) ^ covered(now)
    sample = next((row.geometry for row in now if row.geometry), shapely.box(0, 0, 1, 1))
    unit_m = float(np.sqrt(ground.area_m2(np.array([sample]))[0] / sample.area))
    return Rescanned(only_polygons(shape), ground, unit_m)


def _with_earlier_dates(earlier: Sequence[Covered], now: Sequence[Covered]) -> list[Covered]:
    """So `--flown` dates only the scenes that are new, replaced, or still without a date."""
    flown = {row.provenance.imagery: row.provenance.flown for row in earlier}
    scanned = {(_scan_of(row), row.provenance.aoi_digest): row.provenance.scanned for row in earlier}
    rows = []
    for row in now:
        made = row.provenance
        dated = replace(
            made,
            flown=flown.get(made.imagery) or made.flown,
            scanned=scanned.get((_scan_of(row), made.aoi_digest)) or made.scanned,
        )
        rows.append(replace(row, provenance=dated))
    return rows

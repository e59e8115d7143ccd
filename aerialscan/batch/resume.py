"""What `--skip-existing` makes of an earlier result.

A result is skipped if it is of this imagery and ground. One that is out of date is made again, but only
where that loses nothing: every scene and all the ground that it holds are scanned, in the same way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from aerialscan.batch.scanner import Scanner
from aerialscan.errors import OutputError
from aerialscan.geo.grid import Box
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.aoi import only_polygons
from aerialscan.inference.task import Task, main_layer
from aerialscan.results.contract import COVERAGE
from aerialscan.results.layer import Covered
from aerialscan.results.provenance import Provenance
from aerialscan.results.reader import ResultFile

_SLIVER_M = 1.0
"""Ground narrower than this comes of rounding, as along the edge of a collar."""
_PROBES_A_SIDE = 16
_OPTIONS = {
    "model_digest": "--model",
    "threshold": "--threshold",
    "min_area_m2": "--min-area",
    "bands": "--bands",
}


@dataclass(frozen=True)
class Earlier:
    """An earlier layer, held against the scenes of this run."""

    outdated: str | None
    """Why it must be made again, if it must."""
    seen: frozenset[Source]
    """The scenes of which it holds some ground."""
    obstacle: str | None
    """Why making it again would lose something, if it would."""


def examine(result: ResultFile, task: Task, scenes: Mapping[Source, Scene], scanner: Scanner) -> Earlier:
    """Raises an OutputError for a layer that was made in another way, and so is no part of this run."""
    layer = main_layer(task)
    records: dict[str, list[Covered]] = defaultdict(list)
    for row in result.coverage(layer):
        records[row.source].append(row)
    if not records:
        raise OutputError(
            f"{result.path} has a layer {layer} that does not record its scenes, so --skip-existing cannot "
            "judge it: scan again with --overwrite, or choose another -o"
        )
    reasons, obstacles, seen, matched = [], [], set(), set()
    crs = next(iter(scenes.values())).aoi_crs
    for source, scene in scenes.items():
        now = scanner.provenance(task, scene)
        recorded_as = _recorded_source(scene, now, records, result.path.parent)
        if recorded_as is None:
            reasons.append(f"it lacks {source}")
            continue
        matched.add(recorded_as)
        rows = records[recorded_as]
        _refuse_other_settings(rows[0].provenance, now, result.path)
        if any(row.geometry is not None for row in rows):
            seen.add(source)
        if _imagery_changed(scene, now, rows[0], result.path):
            reasons.append(f"{source} has changed")
        if rows[0].provenance.aoi_digest != now.aoi_digest:
            asked = scanner.aoi.on(scene.grid, crs) if scanner.aoi else None
            covered = _covered_ground(scene, rows, result)
            if _lacks_ground(scene, covered, asked, rows[0].provenance):
                reasons.append(f"it lacks ground of {source}")
            if asked is not None and _wide_parts(covered - asked, scene).size:
                obstacles.append(f"it holds ground of {source} outside this --aoi")
    obstacles += [
        f"it holds {source}, which is not scanned now" for source in records if source not in matched
    ]
    return Earlier(next(iter(reasons), None), frozenset(seen), next(iter(obstacles), None))


def _recorded_source(
    scene: Scene, now: Provenance, records: Mapping[str, Sequence[Covered]], folder: Path
) -> str | None:
    """By its path or, once either file has moved, by its imagery. Releases 0.1 and 0.2 left only the name."""
    if (path := scene.source.relative_to(folder)) in records:
        return path
    for source, (row, *_) in records.items():
        if row.provenance.imagery is None:
            if row.scene == scene.source.name and Source(source).resolved_from(folder).missing:
                return source
        elif row.provenance.imagery == now.imagery:
            return source
    return None


def _refuse_other_settings(then: Provenance, now: Provenance, path: Path) -> None:
    """What an old result does not record is taken to be the same, so that an upgrade redoes no region."""
    for field, option in _OPTIONS.items():
        if getattr(then, field) not in (None, getattr(now, field)):
            raise OutputError(
                f"{path} was made with another {option} than this run's, so it is not skipped: "
                "give the same, choose another -o, or replace it with --overwrite"
            )


def _imagery_changed(scene: Scene, now: Provenance, row: Covered, path: Path) -> bool:
    if row.pixel_m and abs(row.pixel_m / scene.pixel_m - 1) > 0.01:
        return True
    if row.provenance.imagery is not None:
        return row.provenance.imagery != now.imagery
    # GDAL and QGIS keep statistics in an .aux.xml, which they write on merely showing a raster.
    files = [file for file in scene.files if not file.name.lower().endswith(".aux.xml") and file.exists()]
    return any(file.stat().st_mtime > path.stat().st_mtime for file in files)


def _covered_ground(scene: Scene, rows: Sequence[Covered], result: ResultFile) -> shapely.Geometry:
    """In the scene's pixels."""
    crs, ground = result.crs(COVERAGE), scene.grid.ground
    if ground.flat_unit_m or crs is None:
        if not ground.crs:
            return scene.stored  # Without coordinates there was no --aoi.
        crs = ground.crs
    shapes = [scene.grid.to_pixels(row.geometry, crs) for row in rows if row.geometry is not None]
    return only_polygons(shapely.union_all([only_polygons(shape) for shape in shapes]))


def _lacks_ground(
    scene: Scene, covered: shapely.Geometry, asked: shapely.Geometry | None, then: Provenance
) -> bool:
    if then.aoi_digest == "":
        return False
    missing = _wide_parts((scene.stored if asked is None else scene.stored & asked) - covered, scene)
    if then.aoi_digest is None and missing.size:
        # An old result does not say whether this ground was outside its area, or without imagery.
        return _has_imagery(scene, missing, covered)
    return bool(missing.size)


def _wide_parts(ground: shapely.Geometry, scene: Scene) -> np.ndarray:
    parts = shapely.get_parts(only_polygons(ground))
    return parts[2 * shapely.area(parts) > shapely.length(parts) * _SLIVER_M / scene.pixel_m]


def _has_imagery(scene: Scene, parts: np.ndarray, covered: shapely.Geometry) -> bool:
    """Judged by a lattice of single pixels over the parts, and one in each."""
    left, top, right, bottom = shapely.total_bounds(parts)
    shares = (np.arange(_PROBES_A_SIDE) + 0.5) / _PROBES_A_SIDE
    x, y = (
        axis.ravel() for axis in np.meshgrid(left + shares * (right - left), top + shares * (bottom - top))
    )
    inside = shapely.contains_xy(shapely.multipolygons(parts), x, y)
    probes = np.concatenate([shapely.point_on_surface(parts), shapely.points(x[inside], y[inside])])
    probes = probes[~shapely.dwithin(covered, probes, _SLIVER_M / scene.pixel_m)]
    with closing(Datasets()) as datasets:
        mosaic, crs = Mosaic([scene], scene.pixel_m, datasets), scene.grid.ground.crs
        on_mosaic = shapely.get_coordinates(mosaic.grid.to_pixels(scene.grid.to_map(probes, crs), crs))
        return any(
            mosaic.read(Box(col, row, col + 1, row + 1)).valid().any()
            for col, row in on_mosaic.astype(int).tolist()
        )

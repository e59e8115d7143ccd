"""Taking what a job's scan yields to where it belongs: layers, standard output and rasters."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import shapely

from aerialscan.batch.flown import date_in_tags
from aerialscan.batch.jobs import Destination
from aerialscan.batch.outcome import Totals
from aerialscan.batch.scanner import Scanner
from aerialscan.errors import OutputError
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.scan import Found, MosaicDone, Scan, SceneDone
from aerialscan.inference.task import main_layer
from aerialscan.results.contract import spec_of
from aerialscan.results.files import unwritable
from aerialscan.results.geojson import write_lines
from aerialscan.results.layer import Covered, Layer
from aerialscan.results.provenance import Provenance


@dataclass(frozen=True)
class SceneHarvest:
    done: SceneDone
    totals: Totals
    rasters: Sequence[Path]
    raster_error: str | None


def harvest(
    scan: Scan, sources: Sequence[Source], destination: Destination, take: Callable[[Found], object]
) -> dict[Source, SceneHarvest]:
    """Run a scan, hand its features to `take`, and write its rasters. `sources` are its scenes' keys."""
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    areas_m2: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    scenes = {}
    for item in scan:
        if isinstance(item, Found):
            take(item)
            for owner, count in Counter(item.owners.tolist()).items():
                counts[owner][item.layer] += count
            if "class" in (fields := item.columns.fields):
                rows = zip(item.owners.tolist(), fields["class"], fields["area_m2"].tolist(), strict=True)
                for owner, name, area_m2 in rows:
                    areas_m2[owner][name] += area_m2
            continue
        for done in item.scenes:
            source = sources[done.index]
            written, error = _write_rasters(item, done, source, destination)
            scenes[source] = SceneHarvest(
                done, Totals(counts[done.index], areas_m2[done.index]), written, error
            )
    return {source: scenes[source] for source in sources}


def _write_rasters(
    mosaic: MosaicDone, done: SceneDone, source: Source, destination: Destination
) -> tuple[list[Path], str | None]:
    """Those written, and the first error. It is not raised, since the features must still be saved."""
    written, errors = [], []
    if mosaic.rasters and done.seen:
        for kind, path in destination.raster_paths(source).items():
            try:
                mosaic.rasters.write(kind, path, done.scene.grid)
                written.append(path)
            except OutputError as error:
                errors.append(str(error))
            except (OSError, MemoryError) as error:
                errors.append(str(unwritable(path, repr(error))))
    return written, next(iter(errors), None)


def print_features(found: Found) -> None:
    """Only a verb's main layer, since a line does not say which layer it is of."""
    if spec_of(found.layer).scanned_with is None:
        if sys.stdout is None:
            raise OutputError("standard output is closed: write a GeoPackage instead")
        write_lines(found.columns, sys.stdout)


@dataclass
class PendingLayers:
    """A scan's layers, from their first feature until they are written."""

    empty: Sequence[Found]
    scenes: Sequence[Scene]
    _layers: dict[str, Layer] = field(default_factory=dict)
    _of_namesakes: list[Found] = field(default_factory=list)
    """A layer drops a failed scene's features by its name. So those of scenes that share one wait here."""

    def __post_init__(self) -> None:
        names = Counter(scene.source.name for scene in self.scenes)
        self._has_namesake = np.array([names[scene.source.name] > 1 for scene in self.scenes])

    def take(self, found: Found) -> None:
        waits = self._has_namesake[found.owners]
        if waits.any():
            self._of_namesakes.append(found.where(waits))
        self._append(found.where(~waits))

    def layers(
        self,
        folder: Path,
        harvested: Mapping[Source, SceneHarvest],
        scanner: Scanner,
        destination: Destination,
    ) -> list[Layer]:
        """For a file in this folder, and without the scenes that failed."""
        scenes = [one.done for one in harvested.values()]
        failed = np.array([done.error is not None for done in scenes])
        for found in self._of_namesakes:
            self._append(found.where(~failed[found.owners]))
        layers = {none.layer: self._layers.get(none.layer) or _layer(none) for none in self.empty}
        dropped = {
            done.scene.source.name for done in scenes if done.error and not self._has_namesake[done.index]
        }
        for layer in layers.values():
            layer.dropped_scenes, layer.keeps_baseline = dropped, destination.updatable
        good = [done for done in scenes if not done.error]
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        flown = [destination.flown or date_in_tags(done.scene) for done in good]
        for index, task in enumerate(scanner.tasks):
            layers[main_layer(task)].coverage = [
                _covered(
                    done.scene,
                    done.grounds[index],
                    folder,
                    replace(scanner.provenance(task, done.scene), flown=day, scanned=now),
                )
                for done, day in zip(good, flown, strict=True)
            ]
        return list(layers.values())

    def _append(self, found: Found) -> None:
        if not len(found.columns):
            return
        if found.layer in self._layers:
            self._layers[found.layer].append(found.columns)
        else:
            self._layers[found.layer] = _layer(found)


def _layer(first: Found) -> Layer:
    return Layer(first.layer, spec_of(first.layer).geometry_type or "", first.columns)


def _covered(scene: Scene, ground: shapely.Geometry, folder: Path, provenance: Provenance) -> Covered:
    source = scene.source
    return Covered(ground, source.name, source.relative_to(folder), round(scene.pixel_m, 4), provenance)

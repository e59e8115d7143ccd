"""Running jobs side by side, so that one bad scene does not stop the rest."""

from __future__ import annotations

import logging
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from aerialscan import __version__
from aerialscan.batch.jobs import Destination, Job
from aerialscan.batch.scanner import Scanner, refuse_dates
from aerialscan.errors import AerialscanError, OutputError, SceneError, UsageError
from aerialscan.imagery.groups import repeated_ground
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.scan import Found, Scan
from aerialscan.inference.task import layer_names
from aerialscan.pictures import companion
from aerialscan.results.files import check_new
from aerialscan.results.geojson import write_lines
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Covered, Layer
from aerialscan.surfaces.rasters import is_our_raster

log = logging.getLogger(__name__)

_MOST_JOBS_AT_ONCE = 8


@dataclass
class Outcome:
    """What became of one job."""

    job: Job
    path: Path | None = None
    """The GeoPackage that has the layer."""
    skipped: bool = False
    failures: dict[Source, str] = field(default_factory=dict)
    features: Counter[Source] = field(default_factory=Counter)
    written: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    scanner: Scanner
    destination: Destination
    on_progress: Callable[[float], object]
    """Called with the number of scenes, often a fraction, done since the last call."""

    def run(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        """Outcomes in the jobs' order. Those that are refused or skipped come first, before any work."""
        waiting = []
        for job in jobs:
            if settled := self._settle(job):
                self.on_progress(len(job.sources))
                yield settled
            else:
                waiting.append(job)
        # A small scene has too few windows to keep every core busy, and writing it keeps none.
        pool = ThreadPoolExecutor(min(self.scanner.scheduler.threads, _MOST_JOBS_AT_ONCE))
        try:
            yield from pool.map(self._run, waiting)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _settle(self, job: Job) -> Outcome | None:
        layer, destination = layer_names(self.scanner.task)[0], self.destination
        try:
            if job.path:
                file = GeoPackage(job.path)
                if destination.skip_existing and (scanned := file.scanned_sources(layer)) is not None:
                    _refuse_partial(job.sources, job.path, scanned)
                    skipped = Outcome(job, job.path, skipped=True)
                    return self._previewed(skipped, map(self.scanner.open, job.sources))
                file.check(layer_names(self.scanner.task), destination.overwrite)
                if destination.preview:
                    companion.check(job.path, job.sources, destination.overwrite)
            for source in job.sources:
                for path in destination.raster_paths(source).values():
                    # A resumed run may find the rasters of the scene that it was stopped in.
                    check_new(
                        path, destination.overwrite or (destination.skip_existing and is_our_raster(path))
                    )
        except OutputError as error:
            return Outcome(job, failures=dict.fromkeys(job.sources, str(error)))
        return None

    def _run(self, job: Job) -> Outcome:
        outcome, scenes = Outcome(job), {}
        for source in job.sources:
            try:
                scenes[source] = self.scanner.open(source)
            except SceneError as error:
                outcome.failures[source] = str(error)
                self.on_progress(1)
        try:
            if scenes and job.path:
                self._write(scenes, job.path, outcome)
            elif scenes:
                self._stream(scenes, outcome)
        except OutputError as error:
            outcome.failures = dict.fromkeys(job.sources, str(error)) | outcome.failures
        return self._previewed(outcome, (s for source, s in scenes.items() if source not in outcome.failures))

    def _previewed(self, outcome: Outcome, scenes: Iterable[Scene]) -> Outcome:
        path = outcome.path
        # A resumed run may have been stopped between a layer and its picture.
        if self.destination.preview and path and not (outcome.skipped and companion.is_current(path)):
            try:
                outcome.written.append(companion.write(path, list(scenes), self.destination.overwrite))
            except AerialscanError as error:
                message = f"{path} is written, but not its preview: {error}"
                outcome.failures = dict.fromkeys(outcome.job.sources, message) | outcome.failures
        return outcome

    def _write(self, scenes: dict[Source, Scene], path: Path, outcome: Outcome) -> None:
        task = self.scanner.task
        refuse_dates(list(scenes.values()))
        scan = self._scan(scenes, outcome)
        layers = {
            name: Layer(name, "Point" if name == "cars" else "Polygon", empty)
            for name, empty in scan.empty_frames().items()
        }
        for found in self._frames(scan, scenes, outcome):
            layers[found.layer].append(found.frame)
        layer = next(iter(layers.values()))
        good = [(scene, ground) for scene, ground in scan.scanned if scene not in scan.failures]
        if not good:
            return
        if outcome.failures:
            path = self._beside_if_needed(path, outcome)
        for each in layers.values():
            each.dropped_scenes = {s.source.name for s in scan.failures} - {s.source.name for s, _ in good}
        model = task.model.metadata.name
        layer.coverage = [
            Covered(
                ground,
                s.source.name,
                s.source.relative_to(path.parent),
                model,
                round(s.pixel_m, 4),
                __version__,
            )
            for s, ground in good
        ]
        GeoPackage(path).write(list(layers.values()), self.destination.overwrite)
        outcome.path = path
        outcome.written.insert(0, path)

    def _beside_if_needed(self, path: Path, outcome: Outcome) -> Path:
        """Replacing a layer must not lose what it holds of the scenes that failed this time."""
        held = GeoPackage(path).scanned_sources(layer_names(self.scanner.task)[0]) or set()
        if not any(source.relative_to(path.parent) in held for source in outcome.failures):
            return path
        partial = path.with_suffix(".partial.gpkg")
        log.warning(
            "%s holds scenes that failed this time, so it is kept, and the rest goes to %s", path, partial
        )
        return partial

    def _stream(self, scenes: dict[Source, Scene], outcome: Outcome) -> None:
        if unplaced := next(
            (source for source, scene in scenes.items() if scene.grid.ground.flat_unit_m), None
        ):
            raise UsageError(f"{unplaced} has no place on earth, and -o - writes WGS 84: write a GeoPackage")
        groups = [scenes]
        if pair := repeated_ground(list(scenes.values())):
            log.warning(
                "%s and %s look like several dates, so each scene is scanned on its own",
                *(s.source for s in pair),
            )
            groups = [{source: scene} for source, scene in scenes.items()]
        for group in groups:
            for found in self._frames(self._scan(group, outcome), group, outcome):
                write_lines(found.frame, sys.stdout)

    def _scan(self, scenes: dict[Source, Scene], outcome: Outcome) -> Scan:
        scan = self.scanner.scan(list(scenes.values()))
        scan.on_progress = lambda share: self.on_progress(share * len(scenes))
        return scan

    def _frames(self, scan: Scan, scenes: dict[Source, Scene], outcome: Outcome) -> Iterator[Found]:
        for item in scan:
            if isinstance(item, Found):
                yield item
            elif item.rasters:
                for scene in (scene for scene in item.scenes if scene not in scan.failures):
                    for kind, path in self.destination.raster_paths(scene.source).items():
                        item.rasters.write(kind, path, scene.grid)
                        outcome.written.append(path)
        outcome.features.update({source: scan.counts[s.source] for source, s in scenes.items()})
        outcome.failures |= {source: scan.failures[s] for source, s in scenes.items() if s in scan.failures}


def _refuse_partial(sources: Sequence[Source], path: Path, scanned: set[str]) -> None:
    """A layer cannot grow by a scene, since the mosaic's seams would have to be scanned again."""
    names = {Path(source).name for source in scanned}
    # A result that was moved has lost its way to its scene, and knows only the name.
    if len(sources) == 1 and not any((path.parent.resolve() / source).exists() for source in scanned):
        missing = [source for source in sources if scanned and Path(str(source)).name not in names]
    else:
        missing = [source for source in sources if source.relative_to(path.parent) not in scanned]
    if missing:
        raise OutputError(
            f"{path} lacks {len(missing)} of these scenes, such as {missing[0]}, which --skip-existing "
            "cannot add: scan them all again with --overwrite, or write one file a scene with -o DIR/"
        )

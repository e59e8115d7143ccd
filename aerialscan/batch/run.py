"""Running jobs side by side, so that one bad scene does not stop the rest.

Each job goes through the same steps: its scenes are opened, it is judged, scanned, saved, measured and
previewed, and its `Outcome` is made from the state that they leave.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from aerialscan.batch.checks import Verdict, judge
from aerialscan.batch.harvest import PendingLayers, SceneHarvest, harvest, print_features
from aerialscan.batch.jobs import Destination, Job, Member, plan_jobs
from aerialscan.batch.outcome import Outcome, SceneOutcome, Totals
from aerialscan.batch.scanner import Scanner, no_imagery, refuse_dates
from aerialscan.batch.threads import JobThreads
from aerialscan.batch.update import as_update, cache_folder
from aerialscan.errors import AerialscanError, DataError, SceneError, UsageError
from aerialscan.imagery.groups import repeated_ground
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.cache import Cache
from aerialscan.inference.scan import Scan
from aerialscan.inference.task import layer_names, main_layer
from aerialscan.pictures import companion
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_MOST_JOBS_AT_ONCE = 8
_WINDOWS_SHARE = 0.9
"""Of a job's progress. The rest stands for tracing, writing and measuring."""


class Measuring(Protocol):
    """What `scan` does with a result once it is saved."""

    @property
    def layers(self) -> Sequence[str]:
        """Those that it may add."""

    @property
    def files(self) -> Sequence[Path]:
        """Those of the user's that it reads."""

    def check(self, results: Sequence[Path]) -> None:
        """Raises what cannot be done for these results."""

    def is_due(self, result: Path) -> bool:
        """Of a result that needs no scan."""

    def run(self, result: Path) -> dict:
        """Gives the totals."""


@dataclass(frozen=True)
class _State:
    """A job after some of its steps. Each step makes a new one."""

    job: Job
    verdict: Verdict = Verdict.SCAN
    scanned: Mapping[Source, SceneHarvest] = field(default_factory=dict)
    pending: PendingLayers | None = None
    cache: Cache | None = None
    windows: int = 0
    windows_reused: int = 0
    output: Path | None = None
    """The GeoPackage that has the layer."""
    measured: dict | None = None
    preview: Path | None = None
    error: str | None = None
    """Of the job as a whole."""

    def scan_error(self, member: Member) -> str | None:
        scanned = self.scanned.get(member.source)
        return scanned.done.error if scanned else member.error

    @property
    def saw_imagery(self) -> bool:
        return any(scene.done.seen for scene in self.scanned.values())

    @property
    def is_blank(self) -> bool:
        return not self.saw_imagery and any(scene.done.unseen for scene in self.scanned.values())


@dataclass(frozen=True)
class Batch:
    scanner: Scanner
    destination: Destination
    on_progress: Callable[[float], object] = lambda scenes: None
    """Called from any thread with the number of scenes, often a fraction, done since the last call."""
    measuring: Measuring | None = None

    def run(self, sources: Sequence[Source]) -> Generator[Outcome, None, None]:
        """Outcomes in the jobs' order, after those of the jobs that need no scan, which come before any."""
        self.destination.check_rasters(len(sources))
        # A small scene has too few windows to keep every core busy, and writing it keeps none.
        with closing(JobThreads(min(self.scanner.scheduler.threads, _MOST_JOBS_AT_ONCE))) as threads:
            try:
                yield from map(self._outcome, self._ended(sources, threads))
            except BaseException:
                self.scanner.scheduler.close()
                raise

    def _ended(self, sources: Sequence[Source], threads: JobThreads) -> Iterator[_State]:
        # All are opened first, since one job's output could be a file that another job's scene reads.
        members = list(threads.map(self._opened, sources))
        vector_files = [self.scanner.aoi_file, *(self.measuring.files if self.measuring else ())]
        jobs = plan_jobs(members, self.destination, filter(None, vector_files))
        if self.measuring:
            self.measuring.check([job.path for job in jobs if job.path])
        waiting, saw_imagery = [], False
        for state in threads.map(self._judged, jobs):
            if state.error or state.verdict is Verdict.SKIP or not state.job.scenes:
                saw_imagery |= state.verdict is Verdict.SKIP
                self.on_progress(len(state.job.members))
                yield state
            else:
                waiting.append(state)
        # A blank scene is ordinary among others, but alone a failure. So it waits until that is known.
        blank: list[_State] = []
        for state in threads.map(self._scanned, waiting):
            self.on_progress((1 - _WINDOWS_SHARE) * len(state.job.scenes))
            saw_imagery |= state.saw_imagery
            if state.is_blank:
                blank.append(state)
            if saw_imagery:
                yield from map(self._saved, blank)
                blank = []
            if not state.is_blank:
                yield state
        for state in blank:
            yield replace(state, error=str(no_imagery([scene.done for scene in state.scanned.values()])))

    def _opened(self, source: Source) -> Member:
        try:
            return Member(source, self.scanner.open(source))
        except SceneError as error:
            return Member(source, None, str(error))

    def _judged(self, job: Job) -> _State:
        if not job.scenes:
            return _State(job)
        try:
            verdict = judge(
                job, self.destination, self.scanner, self.measuring.layers if self.measuring else ()
            )
        except AerialscanError as error:
            return _State(job, error=str(error))
        if verdict is Verdict.SKIP:
            return self._previewed(self._measured(_State(job, verdict, output=job.path)))
        return _State(job, verdict)

    def _scanned(self, state: _State) -> _State:
        """Scanned and, unless it is blank, saved."""
        scenes = state.job.scenes
        self.on_progress(len(state.job.members) - len(scenes))
        try:
            if state.job.path is None:
                return replace(state, scanned=self._streamed(scenes))
            refuse_dates(list(scenes.values()))
            cache = self._cache(state.job, state.job.path)
            scan = self._scan(scenes, cache)
            pending = PendingLayers(scan.nothing_found(), scan.scenes)
            scanned = harvest(scan, list(scenes), self.destination, pending.take)
        except UsageError:
            raise
        except AerialscanError as error:
            return replace(state, error=str(error))
        state = replace(
            state,
            scanned=scanned,
            pending=pending,
            cache=cache,
            windows=scan.window_count,
            windows_reused=scan.windows_reused,
        )
        return self._saved(state) if state.saw_imagery else state

    def _cache(self, job: Job, path: Path) -> Cache | None:
        """A mosaic gets one unasked, since it cannot be known that it will not be stopped."""
        wanted = self.destination
        if wanted.update or (wanted.updatable and len(job.members) > 1):
            return Cache(cache_folder(path), reuse=wanted.update or wanted.skip_existing)
        return None

    def _scan(self, scenes: Mapping[Source, Scene], cache: Cache | None = None) -> Scan:
        scan = self.scanner.scan(list(scenes.values()), cache)
        scan.on_progress = lambda share: self.on_progress(_WINDOWS_SHARE * share * len(scenes))
        return scan

    def _streamed(self, scenes: Mapping[Source, Scene]) -> dict[Source, SceneHarvest]:
        for source, scene in scenes.items():
            if scene.grid.ground.flat_unit_m:
                raise UsageError(
                    f"{source} has no place on earth, and -o - writes WGS 84: write a GeoPackage"
                )
        groups = [scenes]
        if pair := repeated_ground(list(scenes.values())):
            log.warning(
                "%s and %s look like several dates, so each scene is scanned on its own",
                *(scene.source for scene in pair),
            )
            groups = [{source: scene} for source, scene in scenes.items()]
        scanned: dict[Source, SceneHarvest] = {}
        for group in groups:
            scanned |= harvest(self._scan(group), list(group), self.destination, print_features)
        return scanned

    def _saved(self, state: _State) -> _State:
        if not (state.pending and state.job.path):
            return state
        path = self._safe_path(state, state.job.path)
        try:
            layers = state.pending.layers(path.parent, state.scanned, self.scanner, self.destination)
            if self.destination.update:
                as_update(layers, path, state.pending.scenes[0].grid.ground)
            remade = self.measuring.layers if self.measuring else ()
            GeoPackage(path, remade).write(layers, state.verdict is Verdict.REPLACE)
        except AerialscanError as error:
            return replace(state, pending=None, error=str(error))
        if state.cache and path == state.job.path:
            state.cache.end_run()
        return self._previewed(self._measured(replace(state, pending=None, output=path)))

    def _measured(self, state: _State) -> _State:
        path = state.output
        if not (self.measuring and path):
            return state
        try:
            # A resumed run may have been stopped between the scan and its measuring.
            if state.saw_imagery or (state.verdict is Verdict.SKIP and self.measuring.is_due(path)):
                return replace(state, measured=self.measuring.run(path))
        except AerialscanError as error:
            return replace(
                state, error=f"{path} is scanned, but `aerialscan measure` is still to do: {error}"
            )
        return state

    def _safe_path(self, state: _State, path: Path) -> Path:
        """Replacing a layer must not lose what it holds of the scenes that failed this time."""
        if state.verdict is not Verdict.REPLACE or not any(map(state.scan_error, state.job.members)):
            return path
        try:
            recorded_sources = {row.source for row in ResultFile(path).coverage(self._layer)}
        except DataError:
            return path
        # A scene that failed may be recorded under another path, so any that is not made again counts.
        good = (scene.done.scene for scene in state.scanned.values() if not scene.done.error)
        if recorded_sources <= {scene.source.relative_to(path.parent) for scene in good}:
            return path
        partial = path.with_suffix(".partial.gpkg")
        log.warning(
            "%s holds scenes that this run lacks, so it is kept, and the rest goes to %s", path, partial
        )
        return partial

    def _previewed(self, state: _State) -> _State:
        path = state.output
        # A resumed run may have been stopped between a layer and its picture.
        if not (self.destination.preview and path) or (
            state.verdict is Verdict.SKIP and companion.is_current(path)
        ):
            return state
        scenes = [
            member.scene for member in state.job.members if member.scene and not state.scan_error(member)
        ]
        try:
            return replace(state, preview=companion.write(path, scenes, self.destination.overwrite))
        except AerialscanError as error:
            return replace(state, error=f"{path} is written, but not its preview: {error}")

    @property
    def _layer(self) -> str:
        return main_layer(self.scanner.task)

    def _outcome(self, state: _State) -> Outcome:
        written = [] if state.verdict is Verdict.SKIP and not state.measured else [state.output]
        written += [*(path for scene in state.scanned.values() for path in scene.rasters), state.preview]
        seen = [scene.totals for scene in state.scanned.values() if scene.done.seen]
        delivered = state.output or state.job.path is None
        return Outcome(
            [self._scene_outcome(state, member) for member in state.job.members],
            [path for path in written if path],
            Totals.summed(seen, layer_names(self.scanner.tasks)) if seen and delivered else None,
            state.measured,
            state.windows,
            state.windows_reused,
        )

    def _scene_outcome(self, state: _State, member: Member) -> SceneOutcome:
        scanned, scan_error = state.scanned.get(member.source), state.scan_error(member)
        error = scan_error or state.error or (scanned.raster_error if scanned else None)
        unseen = scanned.done.unseen if scanned else None
        return SceneOutcome(
            scene=(member.scene.source if member.scene else member.source).name,
            source=str(member.source),
            status="failed" if error else "skipped" if state.verdict is Verdict.SKIP else "done",
            output=None if scan_error else state.output,
            layer=self._layer,
            count=scanned.totals.features.get(self._layer, 0) if scanned and not (error or unseen) else None,
            error=error,
            note=str(unseen) if unseen and not error else None,
        )

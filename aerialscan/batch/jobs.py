"""Which scenes go to which output, such that no output lands on an input or on another output."""

import os
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import DataError, UsageError
from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.task import RasterKind
from aerialscan.pictures import companion
from aerialscan.results.contract import COVERAGE
from aerialscan.results.reader import ResultFile

STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Destination:
    """Each field but the last is the command-line option of the same name."""

    output: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    mask: str | None = None
    probabilities: str | None = None
    preview: bool = False
    flown: str | None = None
    update: bool = False
    updatable: bool = False
    """Whether to record what a later --update needs."""

    def __post_init__(self) -> None:
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing cannot go together: give one of them")
        if self.update and (self.overwrite or self.skip_existing):
            raise UsageError("--update cannot go with --overwrite or --skip-existing: give one of them")
        if self.update and not self.is_one_file:
            raise UsageError("--update needs -o FILE.gpkg. For one file a scene, use --skip-existing")
        if self.output == STANDARD_OUTPUT:
            if self.skip_existing or self.preview:
                raise UsageError(
                    "--skip-existing and --preview need a GeoPackage, so they cannot go with -o -"
                )
        elif self.output is not None and not (_is_folder(self.output) or _ends_in(self.output, ".gpkg")):
            raise UsageError(
                f"-o {self.output} is neither FILE.gpkg, a folder ending in /, nor - for standard output"
            )

    @property
    def is_one_file(self) -> bool:
        """Whether all scenes go to one GeoPackage, as a mosaic."""
        return self.output not in (None, STANDARD_OUTPUT) and not _is_folder(self.output or "")

    def check_rasters(self, scene_count: int) -> None:
        for name in self._rasters.values():
            if not _is_folder(name) and (scene_count > 1 or not _ends_in(name, ".tif", ".tiff")):
                raise UsageError(f"{name}: give FILE.tif for one scene, or a folder ending in / for several")

    def raster_paths(self, source: Source) -> dict[RasterKind, Path]:
        return {
            kind: Path(name, f"{Path(source.name).stem}.{kind}.tif") if _is_folder(name) else Path(name)
            for kind, name in self._rasters.items()
        }

    @property
    def _rasters(self) -> dict[RasterKind, str]:
        asked: dict[RasterKind, str | None] = {"mask": self.mask, "probabilities": self.probabilities}
        return {kind: name for kind, name in asked.items() if name is not None}


@dataclass(frozen=True)
class Member:
    """A scene of a job, which either opened or has an error."""

    source: Source
    """As the user gave it. Outputs are named after it, and it is the key of whatever is said of the scene."""
    scene: Scene | None
    error: str | None = None

    @property
    def files(self) -> list[Path]:
        return [*filter(None, [self.source.file]), *(self.scene.files if self.scene else ())]


@dataclass(frozen=True)
class Job:
    members: Sequence[Member]
    path: Path | None
    """None for standard output."""

    @property
    def scenes(self) -> dict[Source, Scene]:
        """Those that opened."""
        return {member.source: member.scene for member in self.members if member.scene}


class _Files:
    """Files by all that may tell one from another, whatever links, mounts and letter case lead to it."""

    def __init__(self, owners: Iterable[tuple[Path, Source]] = ()) -> None:
        self._owners: dict[Hashable, Source] = {}
        for path, owner in owners:
            self.add(path, owner)

    def add(self, path: Path, owner: Source) -> None:
        for key in _keys(path):
            self._owners.setdefault(key, owner)

    def owner(self, path: Path) -> Source | None:
        return next((self._owners[key] for key in _keys(path) if key in self._owners), None)


def plan_jobs(members: Sequence[Member], destination: Destination, vector_files: Iterable[Path]) -> list[Job]:
    """`vector_files` are the other inputs, such as the area and the lots."""
    inputs = _Files((path, member.source) for member in members for path in member.files)
    for path in vector_files:
        if not _is_result(path):
            inputs.add(path, Source(str(path)))
    output = destination.output
    if output == STANDARD_OUTPUT:
        jobs = [Job(members, None)]
    elif output and destination.is_one_file:
        jobs = [Job(members, Path(output))]
    else:
        jobs = [Job([member], _result_path(member.source, output, inputs)) for member in members]
    _refuse_clashes(jobs, destination, inputs)
    return jobs


def _result_path(source: Source, folder: str | None, inputs: _Files) -> Path:
    """`scene.gpkg`, unless that is an input, as a raster in a GeoPackage is."""
    path = Path(folder or source.folder, f"{Path(source.name).stem}.gpkg")
    while inputs.owner(path):
        path = path.with_suffix(".results.gpkg")
    return path


def _refuse_clashes(jobs: Sequence[Job], destination: Destination, inputs: _Files) -> None:
    """A GeoPackage only gains layers, so the user may name an input for it. The rest are replaced whole."""
    results = [(job.path, job.members[0].source) for job in jobs if job.path]
    sources = [member.source for job in jobs for member in job.members]
    pictures = [(path, source) for source in sources for path in destination.raster_paths(source).values()]
    if destination.preview:
        pictures += [(companion.path_for(path), source) for path, source in results]
    for path, _ in pictures:
        if reader := inputs.owner(path):
            raise UsageError(f"{path} would be written over, but {reader} needs it: choose another name")
    outputs = _Files()
    for path, source in results + pictures:
        if other := outputs.owner(path):
            who = "--mask and --probabilities" if other == source else f"{other} and {source}"
            raise UsageError(f"{who} would both write {path}: rename one, or use different folders")
        outputs.add(path, source)


def _keys(path: Path) -> list[Hashable]:
    # Many file systems take names that differ only in letter case for the same.
    keys: list[Hashable] = [os.path.realpath(path).casefold()]
    with suppress(OSError):
        status = path.stat()
        if status.st_ino:  # Some network drives give every file the number 0.
            keys.append((status.st_dev, status.st_ino))
    return keys


def _is_result(path: Path) -> bool:
    """An area or the lots may be a layer of the very file that earlier scans wrote."""
    try:
        return ResultFile(path).has(COVERAGE)
    except DataError:
        return False


def _is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)


def _ends_in(name: str, *suffixes: str) -> bool:
    return name.lower().endswith(suffixes)

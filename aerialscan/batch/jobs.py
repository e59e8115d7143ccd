"""Which scenes go to which output."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aerialscan.errors import UsageError
from aerialscan.imagery.sources import Source

STANDARD_OUTPUT = "-"


@dataclass(frozen=True)
class Destination:
    """Each field is the command-line option of the same name."""

    output: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    mask: str | None = None
    probabilities: str | None = None
    preview: bool = False

    def __post_init__(self) -> None:
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing cannot go together: give one of them")
        if self.output == STANDARD_OUTPUT and (self.skip_existing or self.preview):
            raise UsageError("--skip-existing and --preview need a GeoPackage, so they cannot go with -o -")

    def raster_paths(self, source: Source) -> dict[str, Path]:
        """The rasters to write for a scene, by kind."""
        asked = {"mask": self.mask, "probabilities": self.probabilities}
        return {
            kind: Path(name, f"{Path(source.name).stem}.{kind}.tif") if _is_folder(name) else Path(name)
            for kind, name in asked.items()
            if name
        }


@dataclass(frozen=True)
class Job:
    sources: Sequence[Source]
    path: Path | None
    """None for standard output."""


def plan_jobs(sources: Sequence[Source], destination: Destination) -> list[Job]:
    output = destination.output
    _check_rasters(sources, destination)
    if output == STANDARD_OUTPUT:
        return [Job(sources, None)]
    if output is not None and not _is_folder(output):
        if not output.lower().endswith(".gpkg"):
            raise UsageError(
                f"-o {output} is neither FILE.gpkg, a folder ending in /, nor - for standard output"
            )
        return [Job(sources, Path(output))]
    jobs = [Job([s], Path(output or s.folder, f"{Path(s.name).stem}.gpkg")) for s in sources]
    _refuse_clash(
        [(job.path, job.sources[0]) for job in jobs if job.path],
        lambda a, b, path: (
            f"{a} and {b} would both write {path}: rename one, or scan them into different folders"
        ),
    )
    return jobs


def _check_rasters(sources: Sequence[Source], destination: Destination) -> None:
    for name in (destination.mask, destination.probabilities):
        if (
            name
            and not _is_folder(name)
            and (len(sources) > 1 or not name.lower().endswith((".tif", ".tiff")))
        ):
            raise UsageError(f"{name}: give FILE.tif for one scene, or a folder ending in / for several")
    if destination.mask or destination.probabilities:
        scenes = [(Path(source.address), source) for source in sources if not source.is_url]
        rasters = [(path, source) for source in sources for path in destination.raster_paths(source).values()]
        _refuse_clash(
            scenes + rasters, lambda a, b, path: f"{path} would be written over, for {b}: choose another name"
        )


def _refuse_clash(paths: list[tuple[Path, Source]], message: Callable[[Source, Source, Path], str]) -> None:
    seen: dict[str, Source] = {}
    for path, source in paths:
        # Many file systems take names that differ only in letter case for the same.
        key = os.path.realpath(path).casefold()
        if key in seen:
            raise UsageError(message(seen[key], source, path))
        seen[key] = source


def _is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)

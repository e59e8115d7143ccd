"""Scoring a model against labelled images."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from aerialscan.api.arguments import as_path
from aerialscan.batch.scanner import read_options
from aerialscan.errors import DataError, UsageError
from aerialscan.evaluation import cars, surfaces
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions

Folders = str | os.PathLike | Iterable[str | os.PathLike]


def evaluate(
    task: Literal["cars", "segment"],
    data: Folders,
    *,
    model: str | Path = "default",
    threshold: float | None = None,
    crs: str | None = None,
    gsd: float | None = None,
    bands: tuple[int, ...] | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> list[cars.CarRow] | list[surfaces.SurfaceRow]:
    """Scan labelled images, and score the result against their labels.

    `data` is a folder of images with their labels, or several. The keywords are those of a scan.
    Gives the rows that `aerialscan evaluate --json` prints, as dictionaries.
    """
    if not isinstance(task, str) or task not in ("cars", "segment"):
        raise UsageError(f"the task is 'cars' or 'segment', not {task!r}")
    options = ScanOptions(
        model=model,
        threshold=threshold,
        crs=crs,
        gsd=gsd,
        bands=bands,
        allow_coarse=True,
        threads=threads,
        device=device,
    )
    folders = labelled_folders(data, options)
    return cars.evaluate(folders, options) if task == "cars" else surfaces.evaluate(folders, options)


def labelled_folders(data: Folders, options: ScanOptions) -> list[Folder]:
    """A folder that is named twice counts once."""
    names = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise UsageError("data is the path of a folder with images and their labels, or a list of such paths")
    paths = [as_path(name, "data") for name in names]
    for path in paths:
        if not os.path.isdir(path):
            raise DataError(f"{path} is no folder: name a folder with images and their labels")
    distinct = {path.resolve(): path for path in paths}
    return [Folder(path, read_options(options)) for path in distinct.values()]

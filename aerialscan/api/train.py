"""`train`: make a model from labelled images."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal

from aerialscan.errors import UsageError
from aerialscan.imagery.settings import gdal_settings


def train(
    task: Literal["cars", "segment"],
    data: str | os.PathLike | Iterable[str | os.PathLike],
    output: str | os.PathLike,
    *,
    start: str | Path | None = None,
    classes: Sequence[str] = (),
    minutes: float | None = None,
    recipe: str | Path | None = None,
    crs: str | None = None,
    gsd: float | None = None,
    bands: tuple[int, ...] | None = None,
    threads: int | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
    overwrite: bool = False,
    report: Callable[[str], object] = lambda line: None,
) -> Path:
    """Train a model on one or more labelled folders, and give the path of its ONNX file.

    `start` is the command's `--from`, and the other keywords are its options. `report` is called with each
    line that the command would print about the run. After Ctrl-C the same call goes on from where it stopped.
    """
    from aerialscan.api.evaluate import labelled_folders
    from aerialscan.options import ScanOptions, refuse_address

    if task not in ("cars", "segment"):
        raise UsageError(f"{task!r} is no task: choose cars or segment")
    if not isinstance(output, str | os.PathLike):
        raise UsageError(f"{output!r} is no path: name the model to write, such as mine.onnx")
    refuse_address(output)
    if minutes is not None and not (isinstance(minutes, int | float) and 0 < minutes < math.inf):
        raise UsageError("--minutes is a number above 0")
    names = classes.split(",") if isinstance(classes, str) else classes
    if not (isinstance(names, Sequence) and all(isinstance(name, str) for name in names)):
        raise UsageError("--classes takes names, such as pool,solar")
    reading = ScanOptions(model=start or "default", crs=crs, gsd=gsd, bands=bands, threads=threads)
    try:
        from aerialscan.training.train import TrainOptions, train_model
    except ModuleNotFoundError as error:
        raise UsageError(
            f"training needs {error.name}: install aerialscan with its extra, '.[train]'"
        ) from None

    options = TrainOptions(recipe, start, tuple(names), minutes, threads, device, overwrite)
    with gdal_settings():
        train_model(task, labelled_folders(data, reading), Path(output), options, report)
    return Path(output)

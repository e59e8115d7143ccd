"""What a scan asks of the thing that it looks for. Cars and surfaces differ only in their Task.

pixels --model--> output --Task.decode--> decoded --Collector--> Features, Rasters
`---------------- in a worker ------------------'   `-- in order, in the caller --'
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import shapely

from aerialscan.geo.grid import Box, Grid
from aerialscan.imagery.mosaic import Mosaic, Pixels
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.model import Model
from aerialscan.inference.windows import Window
from aerialscan.inference.workers import Workers

RasterKind = Literal["mask", "probabilities"]

_CONTEXTS_A_CORE = 8
"""With cores this many contexts wide, the network sees a pixel about one and a half times at most."""


@dataclass(frozen=True)
class Features:
    """Some of a layer's features. A collector gives their geometry in its mosaic's pixels."""

    layer: str
    geometry: np.ndarray
    fields: Mapping[str, np.ndarray]


class Rasters(Protocol):
    """A mosaic's result as pixels. It can be written until its collector is closed."""

    def write(self, kind: RasterKind, path: Path, grid: Grid) -> None:
        """Write it on one scene's grid, or raise an OutputError and leave the path as it was."""


@dataclass(frozen=True)
class Finished:
    """What a collector still holds after a mosaic's last window."""

    features: Iterable[Features]
    rasters: Rasters | None = None
    """They can be written once the features are taken."""


class Collector(Protocol):
    """Turns one mosaic's decoded windows into features."""

    def add(self, core: Box, decoded: np.ndarray) -> Sequence[Features]:
        """Take a window, and give the features that need no later one."""

    def finish(self, scanned: shapely.Geometry, workers: Workers) -> Finished:
        """`scanned` is the ground that had imagery and was asked for, in the mosaic's pixels."""

    def close(self) -> None:
        """Called last, also after a failure."""


class Task(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def settings(self) -> Mapping[str, float]:
        """What shapes the result besides the model and the imagery, such as the `threshold` in force."""

    @property
    def window_settings(self) -> Mapping[str, float]:
        """Those that `decode` uses. The others can change without the network running again."""

    @property
    def core_px(self) -> int:
        """The largest side of a window without its context. Results barely depend on it."""

    @property
    def margin_px(self) -> int:
        """How far beyond a core `decode` looks at the network's output or at the pixels."""

    def no_features(self) -> Sequence[Features]:
        """Each layer that it makes, empty but with its fields. The main layer comes first."""

    def decode(self, output: np.ndarray, pixels: Pixels, window: Window) -> np.ndarray:
        """Positions in it count from the core's corner, so it holds wherever the mosaic begins."""

    def collector(self, mosaic: Mosaic, aoi: shapely.Geometry | None) -> Collector: ...


def core_px_for(metadata: Metadata, usual_px: int) -> int:
    """A task's usual size, or more for a model that looks far and so pays much for each border."""
    return metadata.core_px or max(usual_px, _CONTEXTS_A_CORE * metadata.context_px)


def as_tasks(tasks: Task | Sequence[Task]) -> list[Task]:
    return list(tasks) if isinstance(tasks, Sequence) else [tasks]


def main_layer(task: Task) -> str:
    return task.no_features()[0].layer


def layer_names(tasks: Sequence[Task]) -> list[str]:
    return [features.layer for task in tasks for features in task.no_features()]

"""Labels as 8-bit rasters on their image's grid."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from aerialscan.errors import DataError
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.settings import gdal_settings
from aerialscan.labels.class_sets import PAVED, ClassSets, Vocabulary
from aerialscan.labels.folders import Patch
from aerialscan.results.classes import BACKGROUND, FORMAT_1, STANDARD, Role
from aerialscan.surfaces.rasters import CLASSES_TAG

NO_CROSSING, CROSSING, UNKNOWN = 0, 1, 255
_PAVED_VALUE, _OTHER_VALUE = 253, 254


@dataclass(frozen=True)
class _Legend:
    """What one mask's values stand for."""

    names: dict[int, str]
    """Of the values that occur in it, apart from 254 and 255."""
    listed: frozenset[str]
    """The classes that its tags say it labels."""


class ClassMasks:
    """A folder's masks of one kind. Together they are one source, which knows the classes that any uses."""

    def __init__(self, paths: Sequence[Path], sets: ClassSets) -> None:
        self._legends = {path: _legend(path, sets) for path in paths if path.exists()}
        used = {
            name for legend in self._legends.values() for name in (*legend.names.values(), *legend.listed)
        }
        if PAVED in used and used & {member.name for member in FORMAT_1.outlined}:
            # Masks that set yards and squares apart leave none in their background.
            used.update(STANDARD.names_with(Role.PAVING))
        self._vocabulary = Vocabulary(sets, frozenset(used))

    def __contains__(self, path: Path) -> bool:
        return path in self._legends

    def read(self, path: Path, patch: Patch) -> np.ndarray:
        """The set of classes that each pixel may have."""
        legend, vocabulary = self._legends[path], self._vocabulary
        allowed = np.full(256, vocabulary.sets.unknown, vocabulary.sets.dtype)
        allowed[_OTHER_VALUE] = vocabulary.none_of(legend.listed)
        for value, name in legend.names.items():
            allowed[value] = vocabulary.unmarked if value == BACKGROUND else vocabulary.meaning(name)
        return allowed[_values(path, patch)]


def read_crossings(path: Path, patch: Patch) -> np.ndarray:
    values = _values(path, patch)
    if not np.isin(values, (NO_CROSSING, CROSSING, UNKNOWN)).all():
        raise DataError(
            f"{path} has other values than 0, 1 for a crossing and 255 for unknown: reclassify it"
        )
    return values


def _legend(path: Path, sets: ClassSets) -> _Legend:
    with _opened(path) as dataset:
        tags, nodata = dataset.tags(), dataset.nodata
        occurring = np.flatnonzero(Image.fromarray(dataset.read(1)).histogram()).tolist()
        listed = [int(text) for text in tags.get("LABELLED_CLASSES", "").split(",") if text]
    known = [*STANDARD.names, *(name for name in sets.classes.names if name not in STANDARD.names)]
    # A mask that a scan wrote names its model's classes.
    names = dict(enumerate(tags[CLASSES_TAG].split(",") if CLASSES_TAG in tags else known))
    names[_PAVED_VALUE] = PAVED
    occurring = [value for value in occurring if value < _OTHER_VALUE and (value in names or value != nodata)]
    for value in (*occurring, *listed):
        if names.get(value) not in (*known, PAVED):
            choices = ", ".join(f"{value} {name}" for value, name in enumerate(known))
            raise DataError(
                f"{path} has the value {value}, which is none of the model's classes ({choices}): "
                "reclassify it, to 255 if it is unknown"
            )
    return _Legend({value: names[value] for value in occurring}, frozenset(names[value] for value in listed))


def _values(path: Path, patch: Patch) -> np.ndarray:
    whole = patch.scene.grid.box
    with _opened(path) as dataset:
        if dataset.shape != (whole.height, whole.width):
            raise DataError(f"{path} is not of its image's size: export it on the image's grid")
        return dataset.read(1, window=patch.box.within(whole))


@contextmanager
def _opened(path: Path) -> Iterator[rasterio.DatasetReader]:
    try:
        with gdal_settings(), rasterio.open(path) as dataset:
            if dataset.dtypes[0] != "uint8":
                raise DataError(f"{path} is not an 8-bit mask: export it with the data type Byte")
            yield dataset
    except (*GDAL_ERRORS, ValueError) as error:
        raise DataError(f"{path} cannot be read as a mask ({error}): export it again") from None

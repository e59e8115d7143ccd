"""From the command's arguments to its scenes."""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeAlias, cast

import rasterio.shutil
from rasterio._io import DatasetReaderBase
from rasterio.io import DatasetReader, MemoryFile
from rasterio.vrt import WarpedVRT

from aerialscan.errors import UsageError
from aerialscan.imagery.datasets import GDAL_ERRORS, damaged
from aerialscan.imagery.settings import gdal_settings
from aerialscan.imagery.sources import Source, is_scene_name

_OPENERS = ("/vsiriopener", "/vsipythonfilelike")
"""How rasterio names what it reads through Python objects, which only the opening thread can use."""

Scenes: TypeAlias = str | os.PathLike | DatasetReaderBase | Iterable[str | os.PathLike | DatasetReaderBase]
"""One scene or several: paths, URLs and open rasterio datasets."""


def gather_sources(scenes: Scenes) -> list[Source]:
    """Files, URLs, open datasets, the images in folders and zip files, and for `-` those listed on stdin."""
    several = isinstance(scenes, list | tuple | Set | Iterator) or getattr(scenes, "ndim", None) == 1
    unique: dict[str, Source] = {}
    listed = cast(Iterable[object], scenes if several else [scenes])
    for source in (source for given in listed for source in _sources(given)):
        unique.setdefault(source.with_path(os.path.realpath).address, source)
    if not unique:
        raise UsageError("the list of scenes is empty: name some, or check the command that lists them")
    return list(unique.values())


def _sources(given: object) -> Iterator[Source]:
    if isinstance(given, DatasetReaderBase):
        yield _of_dataset(given)
    elif isinstance(given, str) and given == "-":
        for name in _listed():
            yield from _expand(name)
    elif isinstance(given, str | os.PathLike) and os.fspath(given) and "\0" not in os.fsdecode(given):
        yield from _expand(os.fsdecode(given))
    else:
        what = repr(given) if isinstance(given, str) else f"a value of type {type(given).__name__}"
        raise UsageError(f"{what} is no scene: give a path, a URL or an open rasterio dataset")


def _of_dataset(dataset: DatasetReaderBase) -> Source:
    """Threads cannot share a dataset, so each opens it again: by its name, or else from a copy in memory."""
    if dataset.closed:
        raise UsageError(
            f"the dataset {Source(dataset.name)} is closed: pass it while it is open, or its path"
        )
    named = Source(dataset.name)
    if isinstance(dataset, DatasetReader) and not dataset.options and not named.address.startswith(_OPENERS):
        return replace(named, memory=dataset) if named.in_memory else named
    # It is being written, is warped as it is read, or was opened in a way that its name does not tell.
    driver, suffix = ("VRT", "vrt") if isinstance(dataset, WarpedVRT) else ("GTiff", "tif")
    memory = MemoryFile(filename=f"dataset.{suffix}")
    try:
        with gdal_settings():
            rasterio.shutil.copy(dataset, memory.name, driver)
    except GDAL_ERRORS as error:
        raise damaged(named, error) from None
    return Source(memory.name, memory)


def _listed() -> list[str]:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError("the list on standard input is not UTF-8 text: save it as UTF-8, one scene a line")
    # Windows' "Copy as path" and spreadsheets add quotes.
    return [os.fsdecode(name.encode()) for line in text.splitlines() if (name := line.strip().strip('"'))]


def _expand(name: str) -> Iterator[Source]:
    if os.path.isdir(name):
        try:
            members = [entry.name for entry in os.scandir(name) if entry.is_file()]
        except OSError as error:
            raise UsageError(f"{name} cannot be listed ({error.strerror}): check its permissions") from None
    elif name.lower().endswith(".zip") and zipfile.is_zipfile(name):
        try:
            with zipfile.ZipFile(name) as archive:
                members = archive.namelist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            raise UsageError(f"{name} is a damaged zip file ({error}): download or copy it again") from None
    else:
        yield Source(name)
        return
    images = sorted(member for member in members if is_scene_name(PurePosixPath(member).name))
    if not images:
        raise UsageError(f"{name} holds no images: name the folder that the scenes are in, or the scenes")
    yield from (Source(str(Path(name, member))) for member in images)

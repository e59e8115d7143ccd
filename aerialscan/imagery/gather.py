"""From the command's arguments to its scenes."""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from aerialscan.errors import UsageError
from aerialscan.imagery.sources import Source, is_scene_name


def gather_sources(arguments: Iterable[str]) -> list[Source]:
    """Files and URLs, the images in folders and zip files, and for `-` those listed on standard input."""
    names = (name for argument in arguments for name in (_listed() if argument == "-" else [argument]))
    unique: dict[str, Source] = {}
    for source in (source for name in names for source in _expand(name)):
        unique.setdefault(source.address if source.is_url else os.path.realpath(source.address), source)
    if not unique:
        raise UsageError("the list of scenes is empty: check the command that feeds standard input")
    return list(unique.values())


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

"""Plain files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aerialscan.errors import OutputError


def check_folder(path: Path) -> None:
    """Make sure now that a file can be created at this path."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder: name a file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise unwritable(path, error.strerror) from None


def check_new(path: Path, overwrite: bool) -> None:
    check_folder(path)
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists: replace it with --overwrite, or choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` once the block has ended well."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".aerialscan-", dir=target.parent) as folder:
            unfinished = Path(folder, path.name)
            yield unfinished
            with unfinished.open("r+b") as file:
                os.fsync(file.fileno())
            unfinished.replace(target)
    except OSError as error:
        raise unwritable(path, error.strerror) from None


def unwritable(path: Path | str, reason: object) -> OutputError:
    return OutputError(
        f"{path} cannot be written ({reason}): check free space and permissions, or choose another path"
    )

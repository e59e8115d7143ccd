"""Plain files that appear whole or not at all.

Nothing here uses `tempfile`. What it makes stays private to its owner when moved into place, and on Windows
it retries for hours in a folder that cannot be written.
"""

import atexit
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from aerialscan.errors import OutputError


def unique_word() -> str:
    return os.urandom(4).hex()


def check_folder(path: Path) -> None:
    """Make sure now that a file can be created at this path."""
    try:
        if path.is_dir():
            raise OutputError(f"{path} is a folder: name a file")
        path.parent.mkdir(parents=True, exist_ok=True)
        probe = path.parent / f".aerialscan-{unique_word()}"
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise unwritable(path, error.strerror) from None


def check_new(path: Path, overwrite: bool) -> None:
    check_folder(path)
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists: replace it with --overwrite, or choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` once the block has ended well.

    If the old file cannot be replaced, as on Windows while QGIS has it open, the new one is kept beside it,
    and the OutputError names it.
    """
    target = path.resolve()
    folder = target.with_name(f".aerialscan-{unique_word()}")
    clean_up = partial(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(clean_up)  # after Ctrl-C, the process ends without waiting for its other threads
    try:
        folder.mkdir()
        unfinished = folder / path.name
        yield unfinished
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        _move(unfinished, target)
    except OSError as error:
        raise unwritable(path, error.strerror) from None
    finally:
        clean_up()
        atexit.unregister(clean_up)


def _move(finished: Path, target: Path) -> None:
    try:
        finished.replace(target)
    except OSError as error:
        # The name keeps its ending, by which a mask or a preview is told from a scene.
        rescued = finished.rename(target.with_name(f"rescued-{unique_word()}.{target.name}"))
        raise OutputError(
            f"{target} cannot be replaced ({error.strerror}): close it in other programs. "
            f"The new file is saved as {rescued}"
        ) from None


def unwritable(path: Path | str, reason: object) -> OutputError:
    return OutputError(
        f"{path} cannot be written ({reason}): check free space and permissions, or choose another path"
    )

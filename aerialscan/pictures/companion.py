"""The picture that `--preview` keeps beside a GeoPackage.

It follows its file, so that `segment` redraws the one that `cars` drew. Any other picture of that name,
and ours once it has been painted on, is the user's, and needs --overwrite.
"""

import threading
from collections.abc import Sequence
from pathlib import Path

from aerialscan.imagery.scene import Scene
from aerialscan.imagery.sources import Source
from aerialscan.pictures import png
from aerialscan.results.files import check_new

_drawing = threading.Semaphore(2)
"""Jobs run side by side, and a picture takes more memory than a scan's window."""


def path_for(result: Path) -> Path:
    return result.with_suffix(".preview.png")


def is_current(result: Path) -> bool:
    path = path_for(result)
    return path.is_file() and path.stat().st_mtime >= result.stat().st_mtime


def check(result: Path, sources: Sequence[Source], overwrite: bool) -> None:
    path = path_for(result)
    png.refuse_scenes(path, sources)
    check_new(path, overwrite or png.is_signed(path))


def write(result: Path, scenes: Sequence[Scene], overwrite: bool) -> Path:
    """`scenes` are open already, with the bands, CRS and credentials that the scan was given."""
    from aerialscan.pictures.picture import draw_scanned  # slow to import, and `check` precedes the scan

    check(result, [scene.source for scene in scenes], overwrite)
    with _drawing:
        png.save(draw_scanned(result, scenes), path_for(result), signed=True)
    return path_for(result)

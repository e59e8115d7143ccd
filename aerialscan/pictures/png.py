"""The PNG file: written whole, never over a scene, and recognised later as ours."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from aerialscan.errors import OutputError
from aerialscan.imagery.sources import Source
from aerialscan.results.files import replacing

_SIGNATURE = "aerialscan-preview"


def save(picture: Image.Image, path: Path, signed: bool = False) -> None:
    info = PngInfo()
    if signed:
        info.add_text(_SIGNATURE, _checksum(picture))
    with replacing(path) as unfinished:
        picture.save(unfinished, "PNG", pnginfo=info)


def is_signed(path: Path) -> bool:
    """An image editor may keep our note, so the note is a checksum of the pixels."""
    try:
        with PngImageFile(path) as picture:
            return _SIGNATURE in picture.info and picture.info[_SIGNATURE] == _checksum(picture)
    except (OSError, SyntaxError, ValueError):  # Pillow's SyntaxError means "not a PNG"
        return False


def refuse_scenes(path: Path, sources: Iterable[Source]) -> None:
    """A scene can be a PNG too, and --overwrite is not meant for it."""
    if path.is_file() and any(s.file and not s.missing and path.samefile(s.file) for s in sources):
        raise OutputError(f"{path} is a scene, and the preview would replace it: choose another -o")


def _checksum(picture: Image.Image) -> str:
    return f"{zlib.crc32(picture.tobytes()):08x}"

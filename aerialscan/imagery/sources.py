"""The names of rasters: paths, URLs and zip members, and how they are shown without secrets."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

_URL = re.compile(r"(?:/vsi\w+/|[a-z][a-z0-9+]+://)", re.IGNORECASE)
_IMAGE_SUFFIXES = (
    ".tif",
    ".tiff",
    ".jp2",
    ".j2k",
    ".vrt",
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".img",
    ".ecw",
    ".sid",
)
_DERIVED_SUFFIXES = (".mask.tif", ".model.tif", ".probabilities.tif", ".preview.png")


def is_scene_name(name: str) -> bool:
    """Whether a file in a folder is taken for a scene. Our own rasters, labels and hidden files are not."""
    name = name.lower()
    return (
        name.endswith(_IMAGE_SUFFIXES) and not name.endswith(_DERIVED_SUFFIXES) and not name.startswith(".")
    )


def redact(text: str) -> str:
    """Take the password and the query out of every URL in the text."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"((?:://|/vsi)[^\s?]*)\?[^\s!'\"]*", r"\1", text)


@dataclass(frozen=True)
class Source:
    """Where a raster is. `address` may hold secrets and goes to GDAL alone; `str()` is safe to show."""

    address: str = field(repr=False)

    def __str__(self) -> str:
        return redact(self.address) if self.is_url else self.address

    @property
    def is_url(self) -> bool:
        return bool(_URL.match(self.address))

    @property
    def name(self) -> str:
        if not self.is_url:
            return Path(self.address).name
        return PurePosixPath(unquote(str(self)).replace("!", "/")).name

    @property
    def archive(self) -> Path | None:
        """The zip file in an address such as `tiles.zip/a.tif`."""
        parents = () if self.is_url else Path(self.address).parents
        return next((p for p in parents if p.suffix.lower() == ".zip" and p.is_file()), None)

    @property
    def folder(self) -> Path:
        """Where this scene's result goes by default."""
        return Path() if self.is_url else (self.archive or Path(self.address)).parent

    @property
    def gdal_path(self) -> str:
        if self.is_url:
            return self.address
        return ("/vsizip/" if self.archive else "") + os.path.abspath(self.address)

    def relative_to(self, folder: Path) -> str:
        if self.is_url:
            return str(self)
        return Path(os.path.relpath(os.path.realpath(self.address), folder.resolve())).as_posix()

    def absolute(self) -> "Source":
        return self if self.is_url else Source(os.path.abspath(self.address))

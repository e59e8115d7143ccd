"""The names of rasters: paths, zip members, parts of a file, URLs and services."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from aerialscan.imagery.secrets import shown_address
from aerialscan.imagery.services.address import Address

_URL = re.compile(r"/vsi\w+[/?]|[a-z][a-z0-9+]+://", re.IGNORECASE)
_SERVICE = re.compile(r"\s*<\w|(?:georaster|geor):|[a-z]\w+:.*(?:=|://)", re.IGNORECASE | re.DOTALL)
"""A description in XML, or a driver's name with its settings, such as `WMS:https://…` or `PG:dbname=…`."""
_PARTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(vrt://)([^?]+)(.*)",
        r"((?:GTIFF_DIR|NITF_IM|PDF|HEIF):(?:off:)?\d+:|GTIFF_RAW:)(.+)()",
        r'(\w\w+:(?:\w+:)?")([^"]*://.+)(".*)',  # A URL's key may hold a quotation mark.
        r'(\w\w+:(?:\w+:)?")([^"]+)(".*)',
        r"(HDF5:)(.+)(://.*)",
        r"((?:GPKG|NETCDF|ZARR):)(.+)(:[^:]+)",
    )
]
"""How GDAL names a part of a file: what comes before the file's name, that name, and what follows."""
_LOCAL_ARCHIVE = re.compile(r"(?:/vsi(?:zip|tar|gzip|7z)/\{?|(?:zip|tar|gzip|file)(?:\+file)?://)(.+)")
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


class _Part(NamedTuple):
    before: str
    container: "Source"
    after: str


@dataclass(frozen=True)
class Source:
    """Where a raster is. `address` may hold secrets and goes to GDAL alone; `str()` is safe to show."""

    address: str = field(repr=False)
    memory: object = field(default=None, repr=False, compare=False)
    """For a raster in memory, the object that keeps it there."""

    def __reduce__(self) -> tuple:
        return Source, (self.address,)

    def __str__(self) -> str:
        if (service := self.service) and service.protocol:
            return str(service)
        return shown_address(self.address) if self.is_url else self.address

    @property
    def service(self) -> Address | None:
        """The address taken apart, if it is a service's or may be."""
        return Address.parse(self.address)

    @property
    def is_url(self) -> bool:
        """Whether the address is for GDAL to resolve, and holds no path that we could."""
        if part := self._part:
            return part.container.is_url
        return bool(_URL.match(self.address) or (_SERVICE.match(self.address) and not self._on_disk))

    @property
    def is_remote(self) -> bool:
        """Whether it is on a server."""
        return self.is_url and not self.in_memory and not self.file

    @property
    def in_memory(self) -> bool:
        """Whether only this process can read it."""
        return self.memory is not None or "/vsimem/" in self.address

    @property
    def is_part(self) -> bool:
        """Whether this is a page, a table or a view of a file, such as `GPKG:file.gpkg:table`."""
        return self._part is not None

    @property
    def name(self) -> str:
        """A file name. That of a part, such as `file-table.gpkg`, differs from its siblings'."""
        if part := self._part:
            file = PurePosixPath(part.container.name)
            if part.before.lower() == "vrt://":
                return file.name
            labels = re.findall(r"\w+", part.before + part.after.partition("?")[0])[1:]
            return "-".join([file.stem, *labels]) + file.suffix
        if not self.is_url:
            return Path(self.address).name
        if service := self.service:
            return service.name
        name = PurePosixPath(unquote(str(self)).replace("!", "/")).name
        return re.sub(r'[<>:"\\|?*]+', "-", name).strip("- ")

    @property
    def archive(self) -> Path | None:
        """The zip file in an address such as `tiles.zip/a.tif`."""
        parents = () if self.is_url or self._part else Path(self.address).parents
        return next((p for p in parents if p.suffix.lower() == ".zip" and p.is_file()), None)

    @property
    def file(self) -> Path | None:
        """The local file that holds the raster, whether or not it exists."""
        if part := self._part:
            return part.container.file
        if inner := _LOCAL_ARCHIVE.match(self.address):
            path = Path(re.sub(r"[!}]", "/", inner[1]))
            return next((p for p in (path, *path.parents) if os.path.isfile(p)), None)
        return None if self.is_url else self.archive or Path(self.address)

    @property
    def missing(self) -> bool:
        """Whether it is on a local disk, and not there."""
        return self.file is not None and not os.path.exists(self.file)

    @property
    def folder(self) -> Path:
        """Where this scene's result goes by default."""
        return self.file.parent if self.file else Path()

    @property
    def gdal_path(self) -> str:
        def for_gdal(path: str) -> str:
            if Source(path).archive:
                # GDAL looks a member up by its name in the zip file, which has forward slashes.
                return "/vsizip/" + os.path.abspath(path).replace(os.sep, "/")
            return os.path.abspath(path)

        return self.with_path(for_gdal).address

    def read_bytes(self) -> bytes:
        """The content of a local file or a zip member."""
        if not self.archive:
            return Path(self.address).read_bytes()
        try:
            with zipfile.ZipFile(self.archive) as archive:
                return archive.read(Path(self.address).relative_to(self.archive).as_posix())
        except (zipfile.BadZipFile, KeyError, RuntimeError, zlib.error) as error:
            raise OSError(error) from error

    def relative_to(self, folder: Path) -> str:
        """How a result in `folder` names this source. `resolved_from` is the way back."""

        def relative(path: str) -> str:
            path = os.path.realpath(path)
            with suppress(ValueError):  # No relative path leads to another drive.
                path = os.path.relpath(path, os.path.realpath(folder))
            return path.replace(os.sep, "/")

        return str(self) if self.is_url else self.with_path(relative).address

    def resolved_from(self, folder: Path) -> "Source":
        """With a relative path taken to start in `folder`."""
        return self.with_path(lambda path: os.path.normpath(os.path.join(folder, path)))

    def absolute(self) -> "Source":
        return self.with_path(os.path.abspath)

    def with_path(self, change: Callable[[str], str]) -> "Source":
        """With the local path in the address changed, if it has one."""
        if part := self._part:
            return replace(self, address=part.before + part.container.with_path(change).address + part.after)
        return self if self.is_url else replace(self, address=change(self.address))

    @property
    def _part(self) -> _Part | None:
        match = next(filter(None, (pattern.fullmatch(self.address) for pattern in _PARTS)), None)
        return _Part(match[1], Source(match[2]), match[3]) if match and not self._on_disk else None

    @property
    def _on_disk(self) -> bool:
        """A file can have a name that looks like a service's."""
        return os.path.lexists(self.address)

"""What lies behind a dataset: its files, its blocks, and the ground that it stores."""

import hashlib
import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio import features
from rasterio.io import DatasetReader
from rasterio.windows import Window

from aerialscan.errors import SceneError
from aerialscan.geo.grid import ceil_div, transformed
from aerialscan.imagery.datasets import GDAL_ERRORS, ReadError, damaged
from aerialscan.imagery.sources import Source

_SAMPLES, _SAMPLE_BYTES = 128, 4096
_SAMPLE_PX = 64
_LARGEST_SMALL_BLOCK_PX = 512
_DEEPEST_VRT = 16


@dataclass(frozen=True)
class Storage:
    files: tuple[Path, ...]
    """Every local file that is read."""
    remote: tuple[Source, ...]
    """Every raster that is read from a server."""
    digest: str
    """Of the content alone: no name or date goes into it."""
    stored: shapely.Geometry | None
    """The pixels that a sparse file or a VRT holds, or None for all."""
    with_overviews: tuple[shapely.Geometry, ...]
    """The pixels of each file that has overviews."""
    block_rows: int
    """The height of the blocks that are too wide to decode anew for each window, such as strips. Else 0."""


def survey(dataset: DatasetReader, source: Source, depth: int = 0) -> Storage:
    """Look through a dataset and its sources, raising now what a missing part would raise hours later."""
    if dataset.driver == "VRT":
        return _survey_vrt(dataset, source, depth)
    block_sizes = _block_sizes(dataset)
    # A truncated file fails here.
    dataset.read(dataset.count, window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
    rows, columns = dataset.block_shapes[0]
    wide = columns >= dataset.width or columns > _LARGEST_SMALL_BLOCK_PX
    return Storage(
        files=_local_files([source, *map(Source, dataset.files)]),
        remote=(source,) if source.is_remote else (),
        digest=_digest(block_sizes.tobytes(), _content(dataset, source)),
        stored=None if block_sizes.all() else _stored_blocks(block_sizes > 0, dataset),
        with_overviews=(_whole(dataset),) if dataset.overviews(1) else (),
        block_rows=rows if wide else 0,
    )


def _block_sizes(dataset: DatasetReader) -> np.ndarray:
    """The bytes of each of a TIFF's blocks, by (row, column). A sparse file leaves some at zero."""
    if dataset.driver != "GTiff":
        return np.ones((1, 1), "<i8")
    rows, columns = map(ceil_div, dataset.shape, dataset.block_shapes[0])
    sizes = (
        int(dataset.get_tag_item(f"BLOCK_SIZE_{column}_{row}", "TIFF", bidx=1) or 0)
        for row in range(rows)
        for column in range(columns)
    )
    blocks = np.fromiter(sizes, "<i8", rows * columns).reshape(rows, columns)
    # GDAL shows one huge strip as a block for each row, and knows a size only for the first.
    is_split_strip = dataset.block_shapes[0] == (1, dataset.width) and not blocks[1:].any()
    return blocks[:1] if is_split_strip else blocks


def _stored_blocks(is_stored: np.ndarray, dataset: DatasetReader) -> shapely.Geometry:
    rows, columns = dataset.block_shapes[0]
    shapes = features.shapes(is_stored.view(np.uint8), is_stored, transform=Affine.scale(columns, rows))
    blocks = shapely.make_valid([shapely.geometry.shape(shape) for shape, _ in shapes])
    return shapely.union_all(blocks) & _whole(dataset)


def _survey_vrt(dataset: DatasetReader, source: Source, depth: int) -> Storage:
    if depth > _DEEPEST_VRT:
        raise SceneError(f"{source} refers to itself: rebuild the VRT from the images alone")
    xml = ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])
    listed = [Source(path) for path in dataset.files]
    parts: dict[Source, Storage] = {}
    placed: list[tuple[Storage, shapely.Geometry | None, Affine]] = []
    raw = []
    for parent in list(xml.iter()):
        for name in [*parent.findall("SourceFilename"), *parent.findall("SourceDataset")]:
            part = _referred(name, source)
            parent.remove(name)  # so that the digest does not depend on it
            if part.missing:
                raise SceneError(
                    f"{source} refers to {part}, which is missing: restore it or rebuild the VRT"
                )
            listed.append(part)
            if parent.get("subClass") == "VRTRawRasterBand":
                _check_raw_band(parent, part, dataset, source)
                raw.append(part)
            elif parent.tag != "Overview":
                if part not in parts:
                    parts[part] = _survey_part(part, source, depth)
                placed.append((parts[part], *_placement(parent)))
    whole = _whole(dataset)
    stored, with_overviews = set(), set()
    for storage, target, to_vrt in placed:
        if target is None:
            stored.add(whole)
            with_overviews |= {whole} if storage.with_overviews else set()
        else:
            stored.add(target if storage.stored is None else transformed(storage.stored, to_vrt) & target)
            with_overviews |= {transformed(area, to_vrt) & target for area in storage.with_overviews}
    if dataset.overviews(1):
        with_overviews.add(whole)
    # Half a pixel closes the hairlines between sources that lie at fractions of a pixel.
    union = shapely.union_all(shapely.buffer(list(stored), 0.5, join_style="mitre"))
    union = union.buffer(-0.5, join_style="mitre").simplify(0) & whole
    return Storage(
        files=tuple(
            dict.fromkeys([*_local_files([source, *listed]), *(f for p in parts.values() for f in p.files)])
        ),
        remote=tuple(
            dict.fromkeys(s for s in (source, *raw) if s.is_remote)
            | dict.fromkeys(s for p in parts.values() for s in p.remote)
        ),
        digest=_digest(
            _without_metadata(xml),
            *(part.digest.encode() for part in parts.values()),
            *(_sampled_bytes(part.file) for part in raw if part.file),
        ),
        stored=None if raw or union.area > whole.area - 1 else union,
        with_overviews=tuple(sorted((a for a in with_overviews if a.area), key=lambda area: area.bounds)),
        block_rows=max((part.block_rows for part in parts.values()), default=1),
    )


def _referred(name: ElementTree.Element, vrt: Source) -> Source:
    """The source that an element of a VRT names."""
    part = Source(name.text or "")
    if name.get("relativeToVRT") != "1":
        return part
    # A VRT on a server or in a zip file has its folder there.
    folder = re.sub(r"[^/\\]*$", "", vrt.gdal_path.partition("?")[0] if vrt.is_url else vrt.gdal_path)
    if vrt.is_url or vrt.archive:
        return part.with_path(lambda path: folder + path)
    # GDAL follows a link to the VRT first.
    return part.resolved_from(Path(os.path.realpath(vrt.address)).parent)


def _check_raw_band(band: ElementTree.Element, part: Source, dataset: DatasetReader, vrt: Source) -> None:
    """GDAL reads zeros beyond the end of a raw file."""
    first, per_pixel, per_line = (
        int(band.findtext(f"{unit}Offset", "0")) for unit in ("Image", "Pixel", "Line")
    )
    last = first + max(0, per_pixel * (dataset.width - 1)) + max(0, per_line * (dataset.height - 1))
    if os.path.isfile(part.address) and os.path.getsize(part.address) <= last:
        raise SceneError(f"{vrt} refers to {part}, which is truncated: copy or download it again")


def _survey_part(part: Source, vrt: Source, depth: int) -> Storage:
    try:
        with rasterio.open(part.gdal_path) as dataset:
            return survey(dataset, part, depth + 1)
    except GDAL_ERRORS as error:
        raise ReadError(f"{vrt} refers to a bad file: {damaged(part, error)}") from None


def _placement(source: ElementTree.Element) -> tuple[shapely.Geometry | None, Affine]:
    """Where a source lies in its VRT, if that says so, and the transform from its pixels to the VRT's."""
    rectangles = [source.find("SrcRect"), source.find("DstRect")]
    from_unit_square = [
        Affine(
            float(r.attrib["xSize"]),
            0,
            float(r.attrib["xOff"]),
            0,
            float(r.attrib["ySize"]),
            float(r.attrib["yOff"]),
        )
        for r in rectangles
        if r is not None
    ]
    if len(from_unit_square) < 2:
        return None, Affine.identity()
    in_source, in_vrt = from_unit_square
    return transformed(shapely.box(0, 0, 1, 1), in_vrt), in_vrt @ ~in_source


def _without_metadata(xml: ElementTree.Element) -> bytes:
    """What places a VRT's sources. QGIS adds statistics to a VRT merely by showing it."""
    placing = ("SrcRect", "DstRect", "SourceBand")
    return repr([(e.tag, e.attrib, e.text) for e in xml.iter() if e.tag in placing]).encode()


def _content(dataset: DatasetReader, source: Source) -> bytes:
    """A sample of the file's bytes, or else its pixels: a GeoPackage's bytes change with other tables."""
    if source.archive:
        member = Path(source.address).relative_to(source.archive).as_posix()
        with zipfile.ZipFile(source.archive) as archive:
            if member in archive.NameToInfo:
                return str(archive.getinfo(member).CRC).encode()
    elif not (source.is_url or source.is_part or dataset.driver == "GPKG") and os.path.isfile(source.address):
        return _sampled_bytes(Path(source.address))
    corners = [(int(share * dataset.width), int(share * dataset.height)) for share in (0.2, 0.5, 0.8)]
    return b"".join(dataset.read(window=Window(*at, _SAMPLE_PX, _SAMPLE_PX)).tobytes() for at in corners)


def _sampled_bytes(path: Path) -> bytes:
    """A small file whole, and of a large one its size and pieces from all over it."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= 4 * _SAMPLES * _SAMPLE_BYTES:
            return file.readall()
        pieces = [str(size).encode()]
        for sample in range(_SAMPLES):
            file.seek(sample * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
            pieces.append(file.read(_SAMPLE_BYTES))
    return b"".join(pieces)


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()


def _local_files(sources: list[Source]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.abspath(s.file)) for s in sources if s.file))


def _whole(dataset: DatasetReader) -> shapely.Polygon:
    return shapely.box(0, 0, dataset.width, dataset.height)

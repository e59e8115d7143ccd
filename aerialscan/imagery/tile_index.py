"""A tile index: a vector layer of outlines with the tiles' paths, as gdaltindex writes and GDAL's GTI reads.

Its tiles become scenes of one mosaic. GDAL's GTI driver would hide them behind one raster, fill in zeros for
one that is missing, and leave `coverage` unable to say which of them has changed.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
import shapely

from aerialscan.errors import DataError, NoImageryError
from aerialscan.geo.ground import known_crs, reproject
from aerialscan.imagery.area import Area
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.settings import gdal_settings
from aerialscan.imagery.sources import Source

_VECTOR_SUFFIXES = (".shp", ".fgb", ".geojson", ".gti", ".gti.gpkg")
_PIECES_AROUND = 64


class _Index(NamedTuple):
    """Where its layer is, and the settings that GTI keeps in an XML file or in the layer's metadata."""

    path: Path
    settings: dict[str, str]
    """By their names in lower case and without underscores."""


def index_path(source: Source) -> Path | None:
    """The file, if this is a tile index."""
    if source.address[:4].upper() == "GTI:":
        return Path(source.address[4:])
    if source.is_url or source.is_part or not os.path.isfile(source.address):
        return None
    name, path = source.address.lower(), Path(source.address)
    is_index = name.endswith(_VECTOR_SUFFIXES) or (name.endswith(".gpkg") and _lists_tiles(path))
    return path if is_index else None


def expanded(sources: Sequence[Source], area: Area | None) -> list[Source]:
    """With the tiles that the area touches in place of each index. No other tile is opened."""
    unique: dict[str, Source] = {}
    for source in sources:
        path = index_path(source)
        for each in _tiles(path, area) if path else [source]:
            unique.setdefault(each.with_path(os.path.realpath).address, each)
    return list(unique.values())


def result_path(sources: Sequence[Source], folder: str | None) -> str | None:
    """The one file that the mosaic of an index goes to, if an index is all that was given."""
    if len(sources) != 1 or not (index := index_path(sources[0])):
        return None
    return str(Path(folder or index.parent, f"{index.stem.removesuffix('.gti')}.results.gpkg"))


def _lists_tiles(path: Path) -> bool:
    """Whether a GeoPackage has no raster, but a layer with the usual field."""
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        columns = database.execute(
            "SELECT data_type, lower(name) FROM gpkg_contents, pragma_table_info(table_name)"
        ).fetchall()
        return ("features", "location") in columns and not any(kind == "tiles" for kind, _ in columns)
    return False


def _tiles(path: Path, area: Area | None) -> list[Source]:
    """The topmost first: GDAL draws an index in order, and in a mosaic the first scene wins."""
    import pyogrio

    index = _index(path)
    try:
        layer = index.settings.get("indexlayer") or _layer_with_paths(index.path)
        info = pyogrio.read_info(index.path, layer=layer)
        settings = _normalised(info["layer_metadata"] or {}) | index.settings
        meta, _, outlines, columns = pyogrio.raw.read(index.path, layer=layer, where=settings.get("filter"))
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, ValueError) as error:
        raise DataError(
            f"{path} cannot be read as a tile index ({error}): make it again with gdaltindex"
        ) from None
    fields = {name.lower(): column for name, column in zip(meta["fields"], columns, strict=True)}
    names = fields.get(settings.get("locationfield", "location").lower())
    if (
        names is None
        or outlines is None
        or not all(isinstance(name, str) for name in names)
        or not len(names)
    ):
        raise DataError(
            f"{path} is neither a raster nor a tile index, which has the path of each tile in the field "
            "`location`: make one with gdaltindex, or give an area with --aoi"
        )
    order = np.arange(len(names))
    if (keys := fields.get(settings.get("sortfield", "").lower())) is not None:
        order = np.array(sorted(order, key=lambda row: (keys[row] is not None, keys[row] or 0)))
    if settings.get("sortfieldasc", "yes").lower() not in ("no", "false", "off", "0"):
        order = order[::-1]
    if area:
        first = _located(names[0], index.path)
        order = order[_touched(shapely.from_wkb(outlines[order]), known_crs(meta["crs"]), area, first)]
        if not order.size:
            raise NoImageryError(
                f"{path} lies outside --aoi: check the area and its CRS "
                "(XMIN,YMIN,XMAX,YMAX is in the tiles')"
            )
    return [_located(name, index.path) for name in names[order]]


def _index(path: Path) -> _Index:
    if path.suffix.lower() != ".gti":
        return _Index(path, {})
    try:
        settings = _normalised({e.tag: (e.text or "").strip() for e in ElementTree.parse(path).getroot()})
        return _Index(path.parent / settings["indexdataset"], settings)
    except (ElementTree.ParseError, KeyError, OSError):
        raise DataError(
            f"{path} names no IndexDataset: make it again with gdaltindex -gti_filename"
        ) from None


def _normalised(settings: dict[str, str]) -> dict[str, str]:
    return {name.lower().replace("_", ""): value for name, value in settings.items()}


def _layer_with_paths(path: Path) -> str | None:
    import pyogrio

    layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    listing = (n for n in layers if "location" in map(str.lower, pyogrio.read_info(path, layer=n)["fields"]))
    return next(listing, next(iter(layers), None))


def _located(name: str, index: Path) -> Source:
    """GTI starts a relative path at the index, and gdaltindex wherever it was run."""
    given = Source(name)
    places = [given] if given.is_url else [Source(name.replace("\\", "/")).resolved_from(index.parent), given]
    return next((source for source in places if not source.missing), places[0])


def _touched(outlines: np.ndarray, crs: str | None, area: Area, first: Source) -> np.ndarray:
    """Bare numbers are in the tiles' CRS. Only where that is not the index's is a tile asked for it."""

    def overlaps(shapes: np.ndarray) -> np.ndarray:
        polygons = np.array(area.polygons, object)
        tile, polygon = shapely.STRtree(polygons).query(shapes, "intersects")
        is_touched = np.zeros(len(shapes), bool)
        is_touched[tile[~shapely.touches(shapes[tile], polygons[polygon])]] = True
        return is_touched

    if not area.crs and (is_touched := overlaps(outlines)).any():
        return is_touched
    own = None if crs and area.crs else _crs_of(first)
    if not ((crs or own) and (area.crs or own)):
        return overlaps(outlines) if not area.crs else np.ones(len(outlines), bool)
    dense = shapely.segmentize(outlines, np.fmax(shapely.length(outlines) / _PIECES_AROUND, 1e-9))
    return overlaps(reproject(dense, crs or own, area.crs or own, lenient=True))


def _crs_of(tile: Source) -> str | None:
    with gdal_settings(), suppress(*GDAL_ERRORS), rasterio.open(tile.gdal_path) as dataset:
        return dataset.crs.to_wkt() if dataset.crs else None
    return None

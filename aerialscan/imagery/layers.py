"""Choosing among the pages of a TIFF, the tables of a GeoPackage or the layers of a service."""

import re
from urllib.parse import unquote

import rasterio
import shapely
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.imagery.sources import Source

_MOST_NAMED = 12


def chosen_layer(dataset: DatasetReader, source: Source, wanted: str | None) -> Source:
    """The part of a file to scan, by its name or its number from 1. A file of one raster is its own."""
    listed = dataset.tags(ns="SUBDATASETS")
    parts = [Source(name, source.memory) for key, name in listed.items() if key.endswith("_NAME")]
    if source.is_part or (dataset.count and len(parts) < 2):
        return source
    if not parts:
        raise SceneError(f"{source} holds no raster: name a file that has imagery")
    names = [_name(part) for part in parts]
    if wanted is None:
        if len(parts) == 1:
            return parts[0]
        if dataset.count and not any(_shows_more(part, dataset) for part in parts[1:]):
            return source
        problem = f"{source} holds {len(parts)} rasters"
    else:
        for choices in (names, [name.casefold() for name in names], [str(n + 1) for n in range(len(parts))]):
            if matches := [
                p for p, choice in zip(parts, choices, strict=True) if choice in (wanted, wanted.casefold())
            ]:
                return matches[0]
        problem = f"{source} has no layer {wanted}"
    choices = [f"{number} {name}".strip() for number, name in enumerate(names, 1)]
    if len(choices) > _MOST_NAMED:
        choices[_MOST_NAMED:] = ["…"]
    raise SceneError(f"{problem}: choose one by name or number with --layer ({', '.join(choices)})")


def _name(part: Source) -> str:
    if part.address.startswith("GTIFF_DIR:"):
        with rasterio.open(part.gdal_path) as page:
            tags = page.tags()
        return tags.get("TIFFTAG_DOCUMENTNAME") or tags.get("TIFFTAG_IMAGEDESCRIPTION", "")[:40]
    if layer := re.search(r"[?&,](?:layers?|coverage(?:id)?)=([^&,]*)", part.address, re.IGNORECASE):
        return unquote(layer[1])
    return re.split(r"[:/]", part.address)[-1] if part.is_part else ""


def _shows_more(part: Source, first: DatasetReader) -> bool:
    """Whether a later page is imagery of its own, and no thumbnail or coarser copy of the first."""
    with rasterio.open(part.gdal_path) as page:
        if page.width >= first.width or page.height >= first.height:
            return True
        if page.transform.is_identity:
            same_shape = abs(page.width / first.width - page.height / first.height) < 0.02
            return not same_shape and page.width * page.height > first.width * first.height / 16
        own, firsts = shapely.box(*page.bounds), shapely.box(*first.bounds)
        return page.crs != first.crs or (own ^ firsts).area > 0.05 * firsts.area

"""Opening a raster: what it is, where it lies, and whether it can be scanned correctly."""

import hashlib
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader

from aerialscan.errors import NOTICE, SceneError, UsageError
from aerialscan.geo.grid import Grid, transformed
from aerialscan.geo.ground import parsed_crs
from aerialscan.imagery.area import Area
from aerialscan.imagery.bands import Bands, choose_bands
from aerialscan.imagery.datasets import (
    GDAL_ERRORS,
    READING,
    ReadError,
    damaged,
    gdal_reason,
    reading_settings,
    with_retries,
)
from aerialscan.imagery.layers import chosen_layer
from aerialscan.imagery.padding import is_only_padded
from aerialscan.imagery.placing import MAX_AREA_KM2, has_coordinates, place, prj_file
from aerialscan.imagery.services.judging import ENLARGEMENT
from aerialscan.imagery.services.opening import Extract, NoServiceError, open_service
from aerialscan.imagery.services.places import Wanted
from aerialscan.imagery.settings import gdal_settings, retry_delays_s
from aerialscan.imagery.sources import Source
from aerialscan.imagery.storage import Storage, survey

log = logging.getLogger(__name__)

_PROPRIETARY = {".ecw": "ECW", ".sid": "MrSID"}
_LISTING_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": False, "GDAL_READDIR_LIMIT_ON_OPEN": 0}
"""With these GDAL finds a world file whose name is in another letter case."""
_ALLOWING_PADDING = {"GDAL_ERROR_ON_LIBJPEG_WARNING": False}


@dataclass(frozen=True)
class ReadOptions:
    """What the user supplies where a file does not say it."""

    crs: str | None = None
    gsd_m: float | None = None
    bands: tuple[int, ...] | None = None
    layer: str | None = None
    """The name or number of a page, table or layer. A file of one raster ignores it."""
    area: Area | None = None
    """The ground that is wanted of a service."""
    pixel_m: float = 0.15
    """The pixel size that is wanted of a service."""


@dataclass(frozen=True)
class Scene:
    source: Source
    """Where a layer was chosen, this names it."""
    grid: Grid
    bands: Bands
    storage: Storage = field(compare=False, repr=False)
    """With its geometry in map coordinates."""
    settings: Mapping[str, object] = field(compare=False, repr=False)
    """Those of GDAL's with which it is read."""
    row_bytes: int
    """The size of a decoded row, if the blocks are strips or large. Zero for a file in small tiles."""
    extract: Extract | None = field(default=None, compare=False, repr=False)
    """For a service, the tiles that the scene is made of."""

    @property
    def aoi_crs(self) -> str | None:
        """The CRS of an area that is given as bare numbers."""
        return self.extract.place.crs if self.extract else self.grid.ground.crs

    def for_picture(self, pixel_m: float) -> "Scene":
        """The same ground, as it is cheapest to read at a larger pixel size."""
        return _of_service(self.extract.coarsened(pixel_m), self.bands) if self.extract else self

    @property
    def pixel_m(self) -> float:
        return float(self.grid.pixel_m.max())

    @property
    def files(self) -> tuple[Path, ...]:
        """Every local file that is read: sidecars, a zip file, and a VRT's sources at any depth."""
        return self.storage.files

    @property
    def identity(self) -> str:
        """Changes when the imagery or its place does, but not when its files are copied, moved or touched."""
        crs = parsed_crs(self.grid.ground.crs)
        where = [f"{term:.12g}" for term in self.grid.transform[:6]], crs.name if crs else None
        content = self.storage.digest, self.grid.width, self.grid.height
        return hashlib.sha256(repr((content, where)).encode()).hexdigest()[:16]

    @cached_property
    def stored(self) -> shapely.Geometry:
        """The pixels that are stored: all, but for the gaps of a sparse file or a VRT."""
        if self.storage.stored is None:
            return self.grid.box.polygon
        stored = shapely.set_precision(transformed(self.storage.stored, ~self.grid.transform), 1)
        return (stored & self.grid.box.polygon).buffer(0)

    def footprint(self, crs: str | None) -> shapely.Geometry:
        """The ground that is stored."""
        if self.storage.stored is None:
            return self.grid.outline(crs)
        return self.grid.to_map(self.stored.segmentize(self.grid.box.polygon.length / 64), crs)


def checked_crs(crs: str | None) -> str | None:
    try:
        with gdal_settings():
            return CRS.from_user_input(crs).to_wkt(version="WKT2_2019") if crs else None
    except (CRSError, ValueError):
        raise UsageError(f"--crs {crs} is not a known CRS: give one such as EPSG:25832") from None


def open_scene(source: Source, options: ReadOptions | None = None) -> Scene:
    """Describe a raster, or raise a SceneError where it cannot be read correctly."""
    options = options or ReadOptions()
    if not (address := source.service):
        return _open_file(source, options)
    try:
        extract = open_service(address, Wanted(options.area, options.pixel_m, options.layer, options.crs))
    except NoServiceError as no_service:
        if address.protocol:
            raise
        try:
            return _open_file(source, options)
        except ReadError:
            raise no_service from None
    indexes = options.bands or (1, 2, 3)
    if max(indexes) > 3:
        raise SceneError(f"{source} has 3 bands, but --bands names band {max(indexes)}: count from 1")
    grey = len(set(indexes)) == 1
    return _of_service(
        extract, Bands(indexes[:1] if grey else indexes, None, None, None, (), None, None, grey)
    )


def check_detail(scene: Scene, limit_m: float) -> None:
    """A service draws pixels of any size, however coarse its imagery is, and does not say."""
    if scene.extract and scene.extract.looks_enlarged and ENLARGEMENT * scene.pixel_m > limit_m:
        raise SceneError(
            f"{scene.source} looks enlarged from imagery that is too coarse for this model's limit of "
            f"{limit_m:g} m: use a finer layer, or accept unreliable results with --allow-coarse"
        )


def announce(scene: Scene) -> None:
    """Say how much a scan will fetch from a service."""
    if not scene.extract:
        return
    level, count = scene.extract.tiles.level, scene.extract.tile_count
    crs = parsed_crs(scene.grid.ground.crs)
    log.log(
        NOTICE,
        "%s: fetching up to %s tiles (%s megapixels) of %s",
        scene.source,
        f"{count:,}",
        f"{count * level.tile.width * level.tile.height / 1e6:,.1f}",
        ", ".join(filter(None, [f"{scene.pixel_m:.2g} m pixels", level.name, crs.name if crs else None])),
    )


def _of_service(extract: Extract, bands: Bands) -> Scene:
    source = Source(extract.offer.address.whole)
    stored = transformed(extract.stored, extract.grid.transform)
    return Scene(
        source, extract.grid, bands, Storage((), (source,), extract.digest, stored, (), 0), {}, 0, extract
    )


def _open_file(source: Source, options: ReadOptions) -> Scene:
    remote = (source,) if source.is_remote else ()
    describe = partial(_describe, source, options)
    try:
        return with_retries(partial(describe, reading_settings(source)), remote, retry_delays_s())
    except ReadError:
        if not _is_padded_jpeg(source):
            raise
    return describe({**READING, **_ALLOWING_PADDING})


def check_area(scene: Scene) -> None:
    area_km2 = scene.stored.area * scene.grid.pixel_m.prod() / 1e6
    if area_km2 > MAX_AREA_KM2:
        raise SceneError(
            f"{scene.source} covers {area_km2:,.0f} km², past the limit of {MAX_AREA_KM2:,}: scan it in parts"
        )


def _describe(source: Source, options: ReadOptions, settings: Mapping[str, object]) -> Scene:
    """Open a raster, and again where it turns out to need a layer chosen, or other settings."""
    with gdal_settings(settings), _open(source) as dataset:
        try:
            layer = chosen_layer(dataset, source, options.layer)
            if layer != source:
                source, options = layer, replace(options, layer=None)
            elif not (
                has_coordinates(dataset) or source.is_url or _LISTING_SIDECARS.items() <= settings.items()
            ):
                settings = {**settings, **_LISTING_SIDECARS}
            else:
                return _scene(dataset, source, options, settings)
        except GDAL_ERRORS as error:
            raise damaged(source, error) from None
    return _describe(source, options, settings)


def _scene(
    dataset: DatasetReader, source: Source, options: ReadOptions, settings: Mapping[str, object]
) -> Scene:
    grid = place(dataset, source, options.crs, options.gsd_m)
    storage = survey(dataset, source)
    bands = choose_bands(dataset, source, options.bands, storage.stored)
    prj = None if source.archive or (dataset.crs and dataset.crs.is_projected) else prj_file(source)
    storage = replace(
        storage,
        files=(*storage.files, prj.absolute()) if prj else storage.files,
        stored=None if storage.stored is None else transformed(storage.stored, grid.transform),
        with_overviews=tuple(transformed(area, grid.transform) for area in storage.with_overviews),
    )
    row_bytes = dataset.width * (dataset.count + 1) * np.dtype(dataset.dtypes[0]).itemsize
    return Scene(source, grid, bands, storage, settings, row_bytes if storage.block_rows else 0)


def _open(source: Source) -> DatasetReader:
    if source.missing:
        raise SceneError(f"{source} does not exist: check the path")
    try:
        return rasterio.open(source.gdal_path)
    except UnicodeError:
        raise SceneError(
            f"{source} has a path or metadata that is not UTF-8: "
            "rename it or export it again, and run in a UTF-8 locale"
        ) from None
    except (*GDAL_ERRORS, ValueError) as error:
        if kind := _PROPRIETARY.get(os.path.splitext(source.name)[1].lower()):
            raise SceneError(
                f"{source} is in the proprietary {kind} format: export it as a GeoTIFF from QGIS, "
                f"or with a gdal_translate that has the {kind} driver"
            ) from None
        check = (
            "the address, the connection, and that the link has not expired"
            if source.is_remote
            else "that it is an image, readable, and not truncated"
        )
        raise ReadError(
            f"{source} cannot be opened as a raster ({gdal_reason(error, source)}): check {check}"
        ) from None


def _is_padded_jpeg(source: Source) -> bool:
    if source.is_url or not source.name.lower().endswith((".jpg", ".jpeg")):
        return False
    try:
        return is_only_padded(source.read_bytes())
    except OSError:
        return False

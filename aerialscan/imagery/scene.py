"""Opening a raster: what it is, where it lies, and whether it can be scanned correctly."""

import logging
import os
from dataclasses import dataclass

import numpy as np
import rasterio
from affine import Affine
from pyproj.exceptions import ProjError
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from aerialscan.errors import SceneError, UsageError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground
from aerialscan.imagery.bands import Bands, choose_bands
from aerialscan.imagery.datasets import GDAL_ERRORS, damaged, gdal_env, gdal_reason
from aerialscan.imagery.sources import Source, redact

log = logging.getLogger(__name__)

MAX_SIDE_PX = 2_000_000
MAX_AREA_KM2 = 25_000
FINEST_PIXEL_M = 0.002
_PROPRIETARY = {".ecw": "ECW", ".sid": "MrSID"}


@dataclass(frozen=True)
class ReadOptions:
    """What the user supplies where a file does not say it."""

    crs: str | None = None
    gsd_m: float | None = None
    bands: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Scene:
    source: Source
    grid: Grid
    bands: Bands
    row_bytes: int
    """For a file that decodes only in whole rows, the size of one. Zero for a tiled file."""

    @property
    def pixel_m(self) -> float:
        return float(self.grid.pixel_m.max())


def checked_crs(crs: str | None) -> str | None:
    try:
        with gdal_env():
            return CRS.from_user_input(crs).to_wkt(version="WKT2_2019") if crs else None
    except (CRSError, ValueError):
        raise UsageError(f"--crs {crs} is not a known CRS: give one such as EPSG:25832") from None


def open_scene(source: Source, options: ReadOptions | None = None) -> Scene:
    """Describe a raster, or raise a SceneError where it cannot be read correctly."""
    options = options or ReadOptions()
    with gdal_env(), _open(source) as dataset:
        if not dataset.count:
            raise SceneError(f"{source} holds several rasters or none: export one with gdal_translate")
        grid = _place(dataset, source, options)
        _check_size(grid, source)
        try:
            _check_complete(dataset, source)
            bands = choose_bands(dataset, source, options.bands)
        except GDAL_ERRORS as error:
            raise damaged(source, error) from None
        return Scene(source, grid, bands, _row_bytes(dataset))


def _open(source: Source) -> DatasetReader:
    if not (source.is_url or source.archive or os.path.exists(source.address)):
        raise SceneError(f"{source} does not exist: check the path")
    try:
        return rasterio.open(source.gdal_path)
    except UnicodeError:
        raise SceneError(
            f"{source} has a path or metadata that is not UTF-8: "
            "rename it or export it again, and run in a UTF-8 locale"
        ) from None
    except GDAL_ERRORS as error:
        if kind := _PROPRIETARY.get(os.path.splitext(source.name)[1].lower()):
            raise SceneError(
                f"{source} is in the proprietary {kind} format: export it as a GeoTIFF from QGIS, "
                f"or with a gdal_translate that has the {kind} driver"
            ) from None
        raise SceneError(
            f"{source} cannot be opened as a raster ({gdal_reason(error, source)}): "
            "check that it is an image, readable, and not truncated"
        ) from None


def _place(dataset: DatasetReader, source: Source, options: ReadOptions) -> Grid:
    placed = not dataset.transform.is_identity and not dataset.transform.is_degenerate
    if not placed and (dataset.gcps[0] or dataset.rpcs):
        raise SceneError(
            f"{source} has only control points and is not orthorectified: rectify it first, with gdalwarp"
        )
    given = CRS.from_user_input(options.crs) if options.crs else None
    if given and dataset.crs and given != dataset.crs:
        log.warning("%s states its own CRS, so --crs does not apply to it", source)
    crs = dataset.crs or given
    if placed and crs:
        if options.gsd_m:
            log.warning("%s is georeferenced, so --gsd does not apply to it", source)
        return Grid(
            dataset.width, dataset.height, dataset.transform, Ground.of(crs.to_wkt(version="WKT2_2019"))
        )
    if options.gsd_m:
        return Grid(dataset.width, dataset.height, Affine.scale(1, -1), Ground(None, options.gsd_m))
    if placed:
        raise SceneError(f"{source} has coordinates but no CRS: name it with --crs, such as --crs EPSG:25832")
    raise SceneError(
        f"{source} has no georeference, so its pixel size is unknown: give it in metres, such as --gsd 0.15"
    )


def _check_size(grid: Grid, source: Source) -> None:
    try:
        fits = np.isfinite(grid.pixel_m).all() and grid.pixel_m.min() >= FINEST_PIXEL_M
    except ProjError:
        raise SceneError(
            f"{source} has a CRS that cannot be tied to the earth: assign one with gdal_edit -a_srs"
        ) from None
    if not fits:
        raise SceneError(
            f"{source} has coordinates that do not fit its CRS: "
            "assign the right one (--crs for a file without one, else gdal_edit -a_srs)"
        )
    if max(grid.width, grid.height) > MAX_SIDE_PX:
        raise SceneError(
            f"{source} is {grid.width:,} × {grid.height:,} pixels, past the limit of {MAX_SIDE_PX:,} a side: "
            "scan it in parts"
        )


def check_area(scene: Scene) -> None:
    area_km2 = scene.grid.width * scene.grid.height * scene.grid.pixel_m.prod() / 1e6
    if area_km2 > MAX_AREA_KM2:
        raise SceneError(
            f"{scene.source} covers {area_km2:,.0f} km², past the limit of {MAX_AREA_KM2:,}: scan it in parts"
        )


def _check_complete(dataset: DatasetReader, source: Source) -> None:
    """Raise now what a missing part would raise hours into the scan."""
    if dataset.driver != "VRT":
        dataset.read(window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
        return
    for path in dataset.files[1:]:
        if not Source(path).is_url and not os.path.exists(path):
            raise SceneError(
                f"{source} refers to {redact(path)}, which is missing: restore it or rebuild the VRT"
            )
        if not path.endswith((".xml", ".ovr", ".msk")):
            try:
                with rasterio.open(path) as part:
                    _check_complete(part, source)
            except GDAL_ERRORS as error:
                raise SceneError(f"{source} refers to a bad file: {damaged(Source(path), error)}") from None


def _row_bytes(dataset: DatasetReader) -> int:
    layout = dataset
    if dataset.driver == "VRT" and len(dataset.files) > 1:
        with rasterio.open(dataset.files[-1]) as layout:
            striped = layout.block_shapes[0][1] >= layout.width
    else:
        striped = layout.block_shapes[0][1] >= layout.width
    return dataset.width * (dataset.count + 1) * np.dtype(dataset.dtypes[0]).itemsize if striped else 0

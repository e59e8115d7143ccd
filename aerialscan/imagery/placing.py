"""Where a raster lies: by its own georeference, its .prj file, or what the user supplies."""

import logging
import zipfile
from pathlib import Path

import numpy as np
from affine import Affine
from pyproj.exceptions import ProjError
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import Ground, known_crs
from aerialscan.imagery.sources import Source

log = logging.getLogger(__name__)

MAX_AREA_KM2 = 25_000
MAX_SIDE_PX = 2_000_000
FINEST_PIXEL_M = 0.002


class MissingCRSError(SceneError):
    """A raster has coordinates but no CRS."""


def has_coordinates(dataset: DatasetReader) -> bool:
    return not dataset.transform.is_identity and not dataset.transform.is_degenerate


def place(dataset: DatasetReader, source: Source, crs: str | None, gsd_m: float | None) -> Grid:
    """The raster's grid. `crs` and `gsd_m` apply where the file does not say better."""
    if has_coordinates(dataset):
        if ground := _ground(dataset, source, crs):
            if gsd_m:
                log.warning("%s is georeferenced, so --gsd does not apply to it", source)
            return _checked(Grid(dataset.width, dataset.height, dataset.transform, ground), source)
        if not gsd_m:
            raise MissingCRSError(
                f"{source} has coordinates but no CRS: name it with --crs, such as --crs EPSG:25832"
            )
    elif dataset.gcps[0] or dataset.rpcs:
        raise SceneError(
            f"{source} has only control points and is not orthorectified: rectify it first, with gdalwarp"
        )
    elif not gsd_m:
        raise SceneError(
            f"{source} has no georeference, so its pixel size is unknown: "
            "give it in metres, such as --gsd 0.15"
        )
    return _checked(Grid(dataset.width, dataset.height, Affine.scale(1, -1), Ground(None, gsd_m)), source)


def prj_file(source: Source) -> Path | None:
    """The .prj beside an image, in any letter case. GDAL reads one only for a few formats."""
    if source.is_url or source.is_part:
        return None
    path = Path(source.address)
    if source.archive:
        with zipfile.ZipFile(source.archive) as archive:
            siblings = [source.archive / name for name in archive.namelist()]
    elif path.with_suffix(".prj").is_file():
        return path.with_suffix(".prj")
    else:
        siblings = list(path.parent.glob("*.[pP][rR][jJ]"))
    names = {f"{path.stem}.prj".casefold(), f"{path.name}.prj".casefold()}
    return next((s for s in sorted(siblings) if s.parent == path.parent and s.name.casefold() in names), None)


def _ground(dataset: DatasetReader, source: Source, crs: str | None) -> Ground | None:
    own, given = dataset.crs, CRS.from_user_input(crs) if crs else None
    if own and known_crs(_wkt(own)) and not Ground.of(_wkt(own)).flat_unit_m:
        if given and given != own:
            log.warning("%s states its own CRS, so --crs does not apply to it", source)
        return Ground.of(_wkt(own))
    # What is left has no CRS, or one that has no place on earth.
    chosen = given or _crs_of_prj(source) or own
    return Ground.of(_wkt(chosen)) if chosen else None


def _crs_of_prj(source: Source) -> CRS | None:
    if not (prj := prj_file(source)):
        return None
    try:
        return CRS.from_wkt(Source(str(prj)).read_bytes().decode("utf-8-sig", "replace").strip())
    except (CRSError, OSError):
        raise MissingCRSError(
            f"{source} has a {prj.name} that cannot be read as a CRS: "
            "name the CRS with --crs, such as --crs EPSG:25832"
        ) from None


def _wkt(crs: CRS) -> str:
    return crs.to_wkt(version="WKT2_2019")


def _checked(grid: Grid, source: Source) -> Grid:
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
    return grid

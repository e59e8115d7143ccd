"""Reading the vector inputs that users supply. No other module hands a user's path to pyogrio."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeGuard
from urllib.parse import quote

import numpy as np
import pandas
import pyogrio
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path
from pyproj.exceptions import CRSError

from aerialscan.errors import DataError
from aerialscan.geo import geojson, locks
from aerialscan.geo.shapes import GeometryType, of_type, repaired, shapeless, with_shapes
from aerialscan.options import refuse_address

log = logging.getLogger(__name__)

Vectors: TypeAlias = (
    str | os.PathLike | GeoDataFrame | GeoSeries | shapely.Geometry | Sequence[shapely.Geometry]
)

_PLURALS = {"Point": "points", "LineString": "lines", "Polygon": "polygons", None: "shapes"}
_NULLABLE_TYPES = {"int16": "Int64", "int32": "Int64", "int64": "Int64", "bool": "boolean"}


def read_vectors(given: Vectors, geometry_type: GeometryType | None = None) -> GeoDataFrame:
    """The features of a vector input, valid and in two dimensions, with the user's fields and CRS.

    `given` is a path, `FILE:LAYER`, a GeoDataFrame or GeoSeries, or one or more geometries, which have no
    CRS. With `geometry_type`, only such shapes count, also within collections, and a file needs no `:LAYER`
    if just one of its layers has any.
    """
    name, wanted = name_of(given), _PLURALS[geometry_type]
    with _remarks_logged(name):
        layers = _layers_in(*split_layer(given)) if _is_path(given) else {"": _in_memory(given)}
    usable = {layer: of_type(frame, geometry_type) for layer, frame in layers.items()}
    usable = {layer: frame for layer, frame in usable.items() if len(frame)}
    if not usable:
        remedy = ", or buffer its points or lines" if geometry_type == "Polygon" else ""
        raise DataError(f"{name} holds no {wanted} that can be read: check its coordinates{remedy}")
    if len(usable) > 1:
        raise DataError(
            f"{name} has several layers of {wanted} ({', '.join(usable)}): "
            f"choose one, as in {name}:{next(iter(usable))}"
        )
    ((layer, frame),) = usable.items()
    if left_out := len(layers[layer]) - len(frame):
        log.warning("%s: %d features have no %s and are left out", name, left_out, wanted[:-1])
    return frame


def read_polygons(given: Vectors) -> GeoDataFrame:
    return read_vectors(given, "Polygon")


def name_of(given: Vectors) -> str:
    """What to call a vector input in a message."""
    return os.fsdecode(given) if _is_path(given) else f"the given {type(given).__name__}"


def split_layer(given: str | os.PathLike) -> tuple[Path, str | None]:
    r"""The file and the layer of `FILE:LAYER`. Any other colon, as in `C:\`, is part of one of them."""
    text = os.fsdecode(given)
    # The layer is tried first, since Windows takes what follows a colon for a stream within the file.
    for at in range(len(os.path.splitdrive(text)[0]) + 1, len(text)):
        if text[at] == ":" and os.path.exists(text[:at]) and (os.name == "nt" or not os.path.exists(text)):
            return Path(text[:at]), text[at + 1 :]
    refuse_address(text)
    return Path(text), None


def layer_names(path: Path) -> list[str]:
    """The layers that have geometry."""
    if not os.path.exists(path):
        raise DataError(f"{path} does not exist: check the path")
    with _reading(path):
        if collection := _as_geojson(path):
            return [collection["name"]]
        return [name for name, kind in pyogrio.list_layers(_gdal_path(path)) if kind]


def read_layer(
    path: Path, layer: str, keep_shapeless: bool = False, keys: np.ndarray | None = None
) -> GeoDataFrame:
    """A layer's features, or those with these keys, in two dimensions and repaired."""
    with _reading(path):
        collection = _as_geojson(path)
        source = geojson.strict(collection, path) if collection else _gdal_path(path)
        which = None if collection else layer
        frame = pyogrio.read_dataframe(source, layer=which, fids=keys, force_2d=True, on_invalid="fix")
        if keys is None:
            _restore_whole_numbers(frame, source, which)
        else:
            frame.index = keys - 1  # so that an error names the feature, and not its place among these
    if collection and len(frame) != len(collection["features"]):
        raise DataError(f"{path} has features that GDAL cannot read: save it again from QGIS")
    _refuse_damaged_text(frame, path)
    frame = repaired(frame, str(path))
    return frame if keep_shapeless else frame[~shapeless(frame)].reset_index(drop=True)


def read_bounds(path: Path, layer: str) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the features that have a shape, and their bounds as (feature, 4)."""
    with _reading(path):
        keys, bounds = pyogrio.read_bounds(_gdal_path(path), layer=layer)
    placed = np.isfinite(bounds).all(0) & bounds.any(0)  # GDAL gives an empty shape four zeros
    if not placed.all():
        read_layer(path, layer, keys=keys[~placed])  # refuses those whose coordinates are no numbers
    return keys[placed], bounds.T[placed]


def _is_path(given: object) -> TypeGuard[str | os.PathLike]:
    return isinstance(given, str | os.PathLike)


def _gdal_path(path: Path) -> str:
    """pyogrio takes a path for a URL, in which `!` ends an archive's name and `;` starts parameters.

    It leaves alone what starts with a driver's prefix or with `/vsi`.
    """
    plain = str(path.absolute())
    suffix = path.suffix.lower()
    is_geopackage = suffix == ".gpkg"
    if is_geopackage and not locks.can_lock_for_reading(path):
        return f"/vsisubfile/0,{plain}"  # GDAL takes no locks on its virtual files
    if suffix == ".zip":
        return f"/vsizip/{plain}"
    if vsi_path(plain) == plain:
        return plain
    if is_geopackage:  # as a virtual file, its write-ahead log would be missed
        return 'GPKG:"' + plain.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"/vsicached?file={quote(os.fsencode(plain))}"


def _as_geojson(path: Path) -> dict | None:
    # Closing a GeoPackage would release the locks that other threads hold on it.
    return geojson.read_collection(path) if path.is_file() and path.suffix.lower() != ".gpkg" else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise DataError(f"{path} is not in UTF-8: save it again with that encoding") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}): check its permissions") from None
    except (DataSourceError, DataLayerError, CRSError, NotImplementedError) as error:
        reason = str(error).partition("; It might help")[0]  # pyogrio's advice is for programmers
        raise DataError(
            f"{path} cannot be read as a vector file ({reason}): "
            "check that it holds the data and nothing else, or save it again from QGIS"
        ) from None


@contextmanager
def _remarks_logged(name: str) -> Iterator[None]:
    """pyogrio gives GDAL's remarks as Python warnings, which a user would see with our source lines."""
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", RuntimeWarning)
        yield
    for remark in dict.fromkeys(str(remark.message) for remark in remarks):
        log.warning("%s: %s", name, remark)


def _layers_in(path: Path, chosen: str | None) -> dict[str, GeoDataFrame]:
    names = layer_names(path)
    if not names and path.suffix.lower() == ".csv":
        raise DataError(
            f"{path} has no geometry: its first line must name the columns, "
            "with the polygons in one named WKT, and it must be saved as UTF-8"
        )
    if chosen is not None:
        matching = [chosen] if chosen in names else [n for n in names if n.lower() == chosen.lower()]
        if not matching:
            raise DataError(f"{path} has no layer {chosen!r}: choose from {', '.join(names)}")
        names = matching
    return {name: read_layer(path, name, keep_shapeless=True) for name in names}


def _in_memory(given: object) -> GeoDataFrame:
    name = name_of(given)
    if isinstance(given, GeoDataFrame):
        if given.active_geometry_name not in given:
            raise DataError(f"{name} has no geometry: call its set_geometry")
        frame = given if given.geometry.name == "geometry" else _with_usual_geometry_name(given)
    elif isinstance(given, GeoSeries):
        frame = GeoDataFrame(geometry=given.to_numpy(), crs=given.crs)
    else:
        is_list = isinstance(given, list | tuple | pandas.Series) or getattr(given, "ndim", 0) == 1
        shapes = list(given) if is_list else [given]  # type: ignore[call-overload]
        if not all(isinstance(shape, shapely.Geometry) for shape in shapes):
            raise DataError(f"{name} is no vector input: give a path, a GeoDataFrame or shapely geometries")
        frame = GeoDataFrame(geometry=shapes)
    # An index with a name holds a field, as after `dissolve`.
    named = [level for level in frame.index.names if level is not None and level not in frame]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str).reset_index(drop=True)
    return repaired(with_shapes(frame, shapely.force_2d(frame.geometry.to_numpy())), name)


def _with_usual_geometry_name(frame: GeoDataFrame) -> GeoDataFrame:
    return frame.rename(columns={"geometry": "geometry_"}).rename_geometry("geometry")


def _restore_whole_numbers(frame: GeoDataFrame, source: str | bytes, layer: str | None) -> None:
    """One null turns a column of whole numbers into floats, and district 7 into 7.0."""
    if not frame.select_dtypes("floating").isna().any(axis=None):
        return
    info = pyogrio.read_info(source, layer=layer)
    for name, dtype in zip(info["fields"], info["dtypes"], strict=True):
        if dtype in _NULLABLE_TYPES and frame[name].dtype.kind == "f":
            known, whole = frame[name].notna(), pandas.Series(None, frame.index, _NULLABLE_TYPES[dtype])
            if frame[name].abs().max() < 2**53:
                whole[known] = frame[name][known].astype(dtype)
            else:  # floats have lost the last digits of such keys
                only_known = '"' + name.replace('"', '""') + '" IS NOT NULL'
                exact = pyogrio.read_dataframe(source, layer, columns=[name], where=only_known)
                whole[known] = exact[name].to_numpy()
            frame[name] = whole


def _refuse_damaged_text(frame: GeoDataFrame, path: Path) -> None:
    """GDAL gives a CSV's shape as missing if its text is damaged, as when a spreadsheet has cut it short."""
    for name in frame if path.suffix.lower() == ".csv" else ():
        if name.upper() == "WKT":
            is_missing = shapely.is_missing(frame.geometry.to_numpy())
            for row in np.flatnonzero(is_missing & (frame[name].fillna("").str.strip() != "")):
                raise DataError(f"{path}: feature {row + 1} has damaged WKT: export it again, or delete it")

"""Reading the vector files that users supply."""

import os
from collections.abc import Sequence
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from aerialscan.errors import DataError

Vectors = (
    str
    | os.PathLike
    | geopandas.GeoDataFrame
    | geopandas.GeoSeries
    | shapely.Geometry
    | Sequence[shapely.Geometry]
)


def layer_names(path: Path) -> list[str]:
    """The layers that have geometry."""
    if not path.exists():
        raise DataError(f"{path} does not exist: check the path")
    try:
        return [name for name, kind in pyogrio.list_layers(path) if kind]
    except DataSourceError as error:
        reason = str(error).partition("; It might help")[0]  # pyogrio's advice is for programmers
        raise DataError(
            f"{path} cannot be read as a vector file ({reason}): "
            "check that it holds the data and nothing else, or save it again from QGIS"
        ) from None


def read_layer(
    path: Path, layer: str, keep_shapeless: bool = False, keys: np.ndarray | None = None
) -> geopandas.GeoDataFrame:
    """A layer's features, in two dimensions and repaired."""
    try:
        frame = pyogrio.read_dataframe(path, layer=layer, fids=keys, force_2d=True, on_invalid="fix")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not in UTF-8: save it again with that encoding") from None
    except (DataSourceError, DataLayerError) as error:
        raise DataError(f"{path} cannot be read ({error}): save it again as a GeoPackage") from None
    return _cleaned(frame, str(path), keep_shapeless)


def read_bounds(path: Path, layer: str) -> tuple[np.ndarray, np.ndarray]:
    keys, bounds = pyogrio.read_bounds(path, layer=layer)
    placed = np.isfinite(bounds).all(0) & bounds.any(0)  # GDAL gives an empty shape four zeros
    return keys[placed], bounds.T[placed]


def _cleaned(
    frame: geopandas.GeoDataFrame, path: str, keep_shapeless: bool = False
) -> geopandas.GeoDataFrame:
    frame = frame[keep_shapeless | ~shapeless(frame)].reset_index(drop=True)
    if frame.crs and frame.crs.is_geographic and len(frame) and abs(frame.total_bounds[[1, 3]]).max() > 100:
        raise DataError(
            f"{path} is taken to be in degrees, but its coordinates are not: "
            "assign its real CRS and save it as a GeoPackage"
        )
    broken = frame.geometry[~frame.is_valid]
    frame.loc[broken.index, frame.geometry.name] = broken.make_valid(method="structure", keep_collapsed=False)
    return frame


def shapeless(frame: geopandas.GeoDataFrame) -> pandas.Series:
    """GDAL gives a damaged geometry as a missing one."""
    return frame.geometry.isna() | frame.geometry.is_empty


def name_of(given: Vectors) -> str:
    """What to call a vector input in a message."""
    return os.fspath(given) if isinstance(given, str | os.PathLike) else f"the given {type(given).__name__}"


def split_layer(given: str | os.PathLike) -> tuple[Path, str | None]:
    """The file and the layer of `FILE:LAYER`. A colon belongs to the path if a file has that name."""
    text = os.fspath(given)
    if not os.path.exists(text):
        for at in reversed(range(2, len(text))):
            if text[at] == ":" and os.path.exists(text[:at]):
                return Path(text[:at]), text[at + 1 :]
    return Path(text), None


def read_vectors(given: Vectors, geometry_type: str | None = None) -> geopandas.GeoDataFrame:
    """The features of a vector input, valid and in two dimensions, with the user's fields and CRS."""
    if isinstance(given, str | os.PathLike):
        path, layer = split_layer(given)
        names = [name for name in layer_names(path) if layer is None or name.lower() == layer.lower()]
        layers = {name: read_layer(path, name) for name in names}
    elif isinstance(given, geopandas.GeoDataFrame):
        layers = {"": _cleaned(given, name_of(given))}
    else:
        shapes = [given] if isinstance(given, shapely.Geometry) else given
        layers = {"": _cleaned(geopandas.GeoDataFrame(geometry=shapes), name_of(given))}
    layers = {
        name: frame[frame.geom_type.str.endswith(geometry_type or "")]
        for name, frame in layers.items()
        if len(frame)
    }
    layers = {name: frame for name, frame in layers.items() if len(frame)}
    if not layers:
        raise DataError(
            f"{name_of(given)} holds no polygons that can be read: "
            "check that its coordinates are numbers, or buffer its points or lines"
        )
    if len(layers) > 1:
        raise DataError(
            f"{name_of(given)} has several polygon layers ({', '.join(layers)}): choose one, as FILE:LAYER"
        )
    return next(iter(layers.values())).reset_index(drop=True)


def read_polygons(given: Vectors) -> geopandas.GeoDataFrame:
    return read_vectors(given, "Polygon")

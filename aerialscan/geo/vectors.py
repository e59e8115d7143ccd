"""Reading the vector files that users supply."""

from pathlib import Path

import geopandas
import pandas
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from aerialscan.errors import DataError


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


def read_layer(path: Path, layer: str, keep_shapeless: bool = False) -> geopandas.GeoDataFrame:
    """A layer's features, in two dimensions and repaired."""
    try:
        frame = pyogrio.read_dataframe(path, layer=layer, force_2d=True, on_invalid="fix")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not in UTF-8: save it again with that encoding") from None
    except (DataSourceError, DataLayerError) as error:
        raise DataError(f"{path} cannot be read ({error}): save it again as a GeoPackage") from None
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


def read_polygons(path: Path) -> geopandas.GeoDataFrame:
    """The polygons of a file that has one layer of them."""
    layers = {name: read_layer(path, name) for name in layer_names(path)}
    layers = {
        name: frame[frame.geom_type.str.endswith("Polygon")] for name, frame in layers.items() if len(frame)
    }
    layers = {name: frame for name, frame in layers.items() if len(frame)}
    if not layers:
        raise DataError(
            f"{path} holds no polygons that can be read: "
            "check that its coordinates are numbers, or buffer its points or lines"
        )
    if len(layers) > 1:
        raise DataError(
            f"{path} has several polygon layers ({', '.join(layers)}): export one to its own file"
        )
    return next(iter(layers.values())).reset_index(drop=True)

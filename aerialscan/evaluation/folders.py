"""Folders of labelled images."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np

from aerialscan.errors import DataError
from aerialscan.imagery.grid import Grid
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import Scene, open_scene
from aerialscan.imagery.sources import Source, is_scene_name
from aerialscan.vectors import layer_names, read_layer

_SPLITS = {"train", "val"}


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def name(self) -> str:
        """The data set's name: `dota` for `cars/dota/train`."""
        path = self.path.resolve()
        return path.parent.name if path.name in _SPLITS else path.name

    def scenes(self) -> Iterator[Scene]:
        images = sorted(path for path in self.path.glob("*") if is_scene_name(path.name))
        if not images:
            raise DataError(f"{self.path} holds no images: name a folder with images and their labels")
        return (open_scene(Source(str(path))) for path in images)

    def label_layers(self) -> dict[str, geopandas.GeoDataFrame]:
        """The layers of `labels.gpkg`, with layer and field names in lower case."""
        path = self.path / "labels.gpkg"
        names = layer_names(path) if path.exists() else []
        return {name.lower(): read_layer(path, name).rename(columns=str.lower) for name in names}


def on_grid(frame: geopandas.GeoDataFrame, grid: Grid) -> geopandas.GeoDataFrame:
    """The features that touch a grid, in its pixels."""
    crs = frame.crs.to_wkt() if frame.crs else grid.ground.crs
    near = frame.iloc[np.sort(frame.sindex.query(grid.outline(crs), "intersects"))]
    return near.set_geometry(geopandas.GeoSeries(grid.to_pixels(near.geometry.to_numpy(), crs), near.index))


def read_whole(scene: Scene, pixel_m: float) -> tuple[Grid, np.ndarray]:
    """A scene's grid at this pixel size, and its RGBA pixels."""
    mosaic = Mosaic([scene], pixel_m)
    pixels = mosaic.read(mosaic.grid.box)
    mosaic.datasets.close()
    for failure in pixels.failures.values():
        raise DataError(failure)
    return mosaic.grid, pixels.rgba

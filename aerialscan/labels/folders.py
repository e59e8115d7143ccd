"""Folders of labelled images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import geopandas
import numpy as np
import shapely
from affine import Affine
from pyproj.exceptions import ProjError

from aerialscan.errors import DataError
from aerialscan.geo.grid import Box, Grid
from aerialscan.geo.ground import known_crs
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import ReadOptions, Scene, open_scene
from aerialscan.imagery.sources import Source, is_scene_name
from aerialscan.labels.files import Labels, labels_in

_SPLITS = {"train", "val"}
_SQUARE_M = 25
_CONTEXT_M = 20


@dataclass(frozen=True)
class Patch:
    """A box of an image, as a scene of its own."""

    scene: Scene
    image: Path
    whole: Box
    box: Box


@dataclass(frozen=True)
class Folder:
    path: Path
    reading: ReadOptions = ReadOptions()
    part: Literal["all", "taught", "held"] = "all"
    """Every fifth square of the ground is `held` back from fine-tuning, and the others are `taught`."""

    @property
    def name(self) -> str:
        """The data set's name: `dota` for `cars/dota/train`."""
        path = self.path.resolve()
        return path.parent.name if path.name in _SPLITS else path.name

    @cached_property
    def labels(self) -> Labels:
        return labels_in(self.path)

    def patches(self) -> Iterator[Patch]:
        """The images, or where only some ground was checked, the parts of them around it."""
        images = sorted(path for path in self.path.glob("*") if is_scene_name(path.name))
        if not images:
            raise DataError(f"{self.path} holds no images: name a folder with images and their labels")
        if self.reading.gsd_m and len(images) > 1:
            raise DataError(
                f"{self.path} has several images, which --gsd lays on each other: use a folder each"
            )
        for path in images:
            scene = open_scene(Source(str(path)), self.reading)
            if "checked" in self.labels:
                yield from _patches(scene, path, self.labels["checked"])
            else:
                yield Patch(scene, path, scene.grid.box, scene.grid.box)

    def left_out(self, grid: Grid, labels: Labels) -> shapely.Geometry:
        """The pixels whose labels do not count: those that nobody checked, and those of the other part."""
        whole = grid.box.grown(1).polygon
        counted = on_grid(labels["checked"], grid).union_all() if "checked" in labels else whole
        if self.part != "all":
            width, height = _SQUARE_M / grid.pixel_m
            row, col = np.indices((int(grid.height / height) + 1, int(grid.width / width) + 1))
            row, col = np.array([row, col])[:, (col + 2 * row) % 5 == 3]
            held = shapely.multipolygons(
                shapely.box(col * width, row * height, (col + 1) * width, (row + 1) * height)
            )
            if held:
                counted = counted & held if self.part == "held" else counted - held
            elif self.part == "held":
                return whole
        return whole - counted


def _patches(scene: Scene, image: Path, checked: geopandas.GeoDataFrame) -> Iterator[Patch]:
    grid = scene.grid
    around = shapely.buffer(on_grid(checked, grid).geometry.to_numpy(), _CONTEXT_M / scene.pixel_m)
    boxes = shapely.envelope(around)
    while len(joined := shapely.envelope(shapely.get_parts(shapely.union_all(boxes)))) < len(boxes):
        boxes = joined
    for box in (Box.around(polygon) & grid.box for polygon in boxes):
        window = f"{box.left},{box.top},{box.width},{box.height}"
        part = replace(
            scene,  # whose stretch is kept, so that a patch looks as it does in a scan
            source=Source(f"vrt://{scene.source.gdal_path}?srcwin={window}"),
            grid=Grid(
                box.width, box.height, grid.transform @ Affine.translation(box.left, box.top), grid.ground
            ),
        )
        yield Patch(part, image, grid.box, box)


def on_grid(frame: geopandas.GeoDataFrame, grid: Grid) -> geopandas.GeoDataFrame:
    """The features that touch a grid, in its pixels."""
    crs = grid.ground.crs and (known_crs(frame.crs and frame.crs.to_wkt()) or grid.ground.crs)
    try:
        near = frame.iloc[np.sort(frame.sindex.query(grid.outline(crs), "intersects"))]
    except ProjError:
        raise DataError(
            f"labels in {frame.crs.name} cannot be laid over the images: assign them the images' CRS"
        ) from None
    return near.set_geometry(geopandas.GeoSeries(grid.to_pixels(near.geometry.to_numpy(), crs), near.index))


def read_whole(scene: Scene, pixel_m: float) -> tuple[Grid, np.ndarray]:
    """A scene's grid at this pixel size, and its RGBA pixels."""
    mosaic = Mosaic([scene], pixel_m)
    pixels = mosaic.read(mosaic.grid.box)
    mosaic.datasets.close()
    for failure in pixels.failures.values():
        raise DataError(failure)
    return mosaic.grid, pixels.rgba

"""Folders of labelled images."""

from collections.abc import Iterator
from dataclasses import dataclass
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
    """A box of an image."""

    image: Path
    scene: Scene
    """The whole image."""
    box: Box

    @cached_property
    def grid(self) -> Grid:
        return _cropped(self.scene.grid, self.box)

    def outside(self, ground: shapely.Geometry, grid: Grid) -> shapely.Geometry:
        """The pixels of a grid that lie outside some ground, which is in the image's CRS."""
        return grid.box.grown(1).polygon - shapely.make_valid(grid.to_pixels(ground, self.grid.ground.crs))

    def read(self, pixel_m: float) -> tuple[Grid, np.ndarray]:
        """Its part of the grid that a scan of the whole image has at this pixel size, and its RGBA pixels."""
        return _read(self.scene, self.box, pixel_m)


@dataclass(frozen=True)
class Folder:
    path: Path
    reading: ReadOptions = ReadOptions()
    part: Literal["all", "train", "validation"] = "all"
    """For fine-tuning, every fifth square of the ground is for `validation`, and the others to `train` on."""

    @property
    def name(self) -> str:
        """What tables and recipes call the data set: `dota` for `cars/dota/train`."""
        path = self.path.resolve()
        return path.parent.name if path.name in _SPLITS else path.name

    @cached_property
    def labels(self) -> Labels:
        return labels_in(self.path)

    def images(self) -> list[Path]:
        images = sorted(path for path in self.path.glob("*") if is_scene_name(path.name))
        if not images:
            raise DataError(f"{self.path} holds no images: name a folder with images and their labels")
        if self.reading.gsd_m and len(images) > 1:
            raise DataError(
                f"{self.path} has several images, which --gsd lays on each other: use a folder each"
            )
        return images

    def patches(self, labels: Labels | None = None) -> Iterator[Patch]:
        """The whole images, or if `labels` say which ground was checked, the parts of them around it."""
        for path in self.images():
            scene = open_scene(Source(str(path)), self.reading)
            if labels and "checked" in labels:
                yield from (Patch(path, scene, box) for box in _boxes_around(labels["checked"], scene))
            else:
                yield Patch(path, scene, scene.grid.box)

    def left_out(self, grid: Grid, labels: Labels) -> shapely.Geometry:
        """The pixels whose labels do not count: unchecked, ignored, or of the other part."""
        return shapely.union(self.unchecked(grid, labels), ground_of(labels, "ignore", grid))

    def unchecked(self, grid: Grid, labels: Labels) -> shapely.Geometry:
        """The pixels that nobody checked, and those of the other part."""
        whole = grid.box.grown(1).polygon
        counted = ground_of(labels, "checked", grid) if "checked" in labels else whole
        if self.part == "validation":
            counted &= _validation_squares(grid)
        elif self.part == "train":
            counted -= _validation_squares(grid)
        return whole - counted


def _validation_squares(grid: Grid) -> shapely.MultiPolygon:
    """Every fifth square, a knight's move apart, so that each row and column of five has one."""
    width, height = _SQUARE_M / grid.pixel_m
    row, col = np.indices((int(grid.height / height) + 1, int(grid.width / width) + 1))
    row, col = np.array([row, col])[:, (col + 2 * row) % 5 == 3]
    return shapely.MultiPolygon(
        list(shapely.box(col * width, row * height, (col + 1) * width, (row + 1) * height))
    )


def _boxes_around(checked: geopandas.GeoDataFrame, scene: Scene) -> list[Box]:
    """Boxes that hold the checked ground with its surroundings, and do not overlap."""
    around = shapely.buffer(on_grid(checked, scene.grid).geometry.to_numpy(), _CONTEXT_M / scene.pixel_m)
    boxes = shapely.envelope(around)
    while len(joined := shapely.envelope(shapely.get_parts(shapely.union_all(boxes)))) < len(boxes):
        boxes = joined
    return [Box.around(polygon) & scene.grid.box for polygon in boxes]


def _cropped(grid: Grid, box: Box) -> Grid:
    return Grid(box.width, box.height, grid.transform @ Affine.translation(box.left, box.top), grid.ground)


def ground_of(labels: Labels, layer: str, grid: Grid) -> shapely.Geometry:
    """A layer's polygons as one, in a grid's pixels. It is empty without that layer."""
    polygons = on_grid(labels[layer], grid).geometry.to_numpy() if layer in labels else []
    return shapely.union_all(polygons) or shapely.Polygon()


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
    return _read(scene, scene.grid.box, pixel_m)


def _read(scene: Scene, box: Box, pixel_m: float) -> tuple[Grid, np.ndarray]:
    mosaic = Mosaic([scene], pixel_m)
    scaled = mosaic.grid.box
    if box != scene.grid.box:
        crs = mosaic.grid.ground.crs
        scaled &= Box.around(mosaic.grid.to_pixels(_cropped(scene.grid, box).outline(crs), crs))
    pixels = mosaic.read(scaled)
    mosaic.datasets.close()
    for failure in pixels.failures.values():
        raise DataError(failure)
    return _cropped(mosaic.grid, scaled), pixels.rgba

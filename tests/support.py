"""What many tests need: scenes to write, ways to run the command, and comparisons of its layers."""

import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from click.testing import CliRunner
from rasterio import Affine, warp

from aerialscan.cli import main
from aerialscan.geo.ground import angle_between
from aerialscan.geo.matching import match

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
TOWN = ROOT / "examples" / "town.tif"
COMMAND = [sys.executable, "-P", str(ROOT / "tests" / "command.py")]


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    transform: Affine | None
    crs: str | None

    def save(self, path, tags=None, **profile):
        """`tags` are attributes to set on the open file, such as colorinterp."""
        count, height, width = self.pixels.shape
        size = {"count": count, "height": height, "width": width, "dtype": self.pixels.dtype}
        path.parent.mkdir(parents=True, exist_ok=True)
        profile = {"driver": "GTiff", "crs": self.crs, "transform": self.transform, **size, **profile}
        with rasterio.open(path, "w", **profile) as file:
            for name, value in (tags or {}).items():
                setattr(file, name, value)
            file.write(self.pixels)
        return path

    def holding(self, pixels):
        return replace(self, pixels=np.asarray(pixels))

    def crop(self, left, top, right, bottom):
        moved = self.transform @ Affine.translation(left, top)
        return Picture(self.pixels[:, top:bottom, left:right], moved, self.crs)

    def padded(self, px, value):
        pixels = np.pad(self.pixels, ((0, 0), (px, px), (px, px)), constant_values=value)
        return Picture(pixels, self.transform @ Affine.translation(-px, -px), self.crs)

    def warped(self, crs, pixel_m=0.1, turn_deg=0):
        """On another grid, with an alpha band."""
        _, height, width = self.pixels.shape
        bounds = warp.transform_bounds(self.crs, crs, *self.outline.bounds)
        plain, *_ = warp.calculate_default_transform(self.crs, crs, width, height, *self.outline.bounds)
        size = plain.a * pixel_m / self.transform.a
        turned = Affine.rotation(turn_deg) @ Affine.scale(size, -size)
        corners = np.array([~turned @ xy for xy in shapely.box(*bounds).exterior.coords])
        transform = turned @ Affine.translation(*corners.min(0))
        pixels = np.zeros((4, *np.ceil(np.ptp(corners, axis=0)[::-1]).astype(int)), np.uint8)
        warp.reproject(
            self.pixels,
            pixels,
            src_transform=self.transform,
            src_crs=self.crs,
            dst_transform=transform,
            dst_crs=crs,
            dst_alpha=4,
            resampling=warp.Resampling.lanczos,
        )
        return Picture(pixels, transform, crs)

    @property
    def outline(self):
        _, height, width = self.pixels.shape
        return shapely.box(*self.transform @ (0, height), *self.transform @ (width, 0))


@cache
def picture(path=TOWN):
    with rasterio.open(path) as file:
        return Picture(file.read(), file.transform, file.crs.to_string())


def run(*arguments, status=0, stdin=None):
    """The command, in this process. A traceback fails the test."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def start(*arguments, **options):
    """The command, as a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def layer(path, name):
    return pyogrio.read_dataframe(path, layer=name)


def layers(path):
    return {name for name, _ in pyogrio.list_layers(path)} - {"layer_styles"}


@dataclass(frozen=True)
class Agreement:
    f1: float
    shift_m: float
    orientation_deg: float
    hue_deg: float


def agreement(cars, reference):
    """Median differences of the matched cars. The reference is in metres."""
    xy, true_xy = (shapely.get_coordinates(f.to_crs(reference.crs).geometry) for f in (cars, reference))
    found, true = match(xy, true_xy, 1.5)
    orientation, hue = (
        np.nan_to_num(angle_between(cars[name].to_numpy()[found], reference[name].to_numpy()[true]), nan=-1)
        for name in ("orientation", "hue")
    )
    return Agreement(
        2 * len(found) / (len(cars) + len(reference)),
        np.median(np.hypot(*(xy[found] - true_xy[true]).T)),
        np.median(orientation),
        np.median(hue[hue >= 0]) if (hue >= 0).any() else np.nan,
    )


def assert_same_cars(cars, reference):
    """The very same, in any order."""
    assert len(cars) == len(reference) > 0
    found, true = match(*(shapely.get_coordinates(f.geometry) for f in (cars, reference)), 0.01)
    assert len(found) == len(reference)
    for name, tolerance in (("score", 0.01), ("value", 0.01)):
        np.testing.assert_allclose(
            cars[name].to_numpy()[found], reference[name].to_numpy()[true], atol=tolerance
        )
    assert (
        angle_between(cars["orientation"].to_numpy()[found], reference["orientation"].to_numpy()[true]).max()
        < 0.5
    )


def class_areas(surfaces):
    return surfaces.groupby("class")["area_m2"].sum().to_dict()

"""The benchmark scenes: JPEG-compressed GeoTIFFs at 15 cm, built once under benchmarks/work/."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from aerialscan.labels.folders import Folder, read_whole

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
WORK = ROOT / "benchmarks" / "work"
PIXEL_M = 0.15
SIDE_PX = 10_000
_TOWNS = ("boston-pseudo", "cambridge-harvard", "tartu-buildings", "tyrol-buildings")
_PATCH_PX = 2000
_STRIP_PX = 256

Pattern = Callable[[], np.ndarray]


@cache
def real_towns() -> np.ndarray:
    """100 MP of patches from four towns."""
    patches = []
    for town in _TOWNS:
        for scene in (patch.scene for patch in Folder(DATA / "surfaces" / town / "train").patches()):
            rgb = read_whole(scene, PIXEL_M)[1][..., :3]
            for top in range(0, rgb.shape[0] - _PATCH_PX + 1, _PATCH_PX):
                for left in range(0, rgb.shape[1] - _PATCH_PX + 1, _PATCH_PX):
                    patches.append(rgb[top : top + _PATCH_PX, left : left + _PATCH_PX])
    count = SIDE_PX // _PATCH_PX
    return np.vstack(
        [np.hstack([patches[(r * count + c) % len(patches)] for c in range(count)]) for r in range(count)]
    )


def drawn_town() -> np.ndarray:
    """The example. Repeated, its streets make one connected grid."""
    with rasterio.open(ROOT / "examples" / "town.tif") as file:
        return file.read().transpose(1, 2, 0)


def scene(name: str, pattern: Pattern, window: Window) -> Path:
    """A window of the pattern, which repeats without end, mirrored so that its streets run on."""
    path = WORK / name
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pattern()
    rows, cols = (
        np.pad(np.arange(size), (0, span.stop), "symmetric")[span]
        for size, span in zip(image.shape, window.toslices(), strict=False)
    )
    origin = rasterio.Affine(PIXEL_M, 0, 500_000, 0, -PIXEL_M, 5_400_000)
    place = {"crs": "EPSG:32632", "transform": origin @ origin.translation(window.col_off, window.row_off)}
    size = {"width": window.width, "height": window.height, "count": 3, "dtype": "uint8"}
    storage = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 85}
    unfinished = path.with_suffix(".part")
    with rasterio.open(unfinished, "w", "GTiff", **size, **place, **storage) as file:
        for top in range(0, window.height, _STRIP_PX):
            strip = image[rows[top : top + _STRIP_PX]].take(cols, 1)
            file.write(strip.transpose(2, 0, 1), window=Window(0, top, window.width, len(strip)))
    return unfinished.rename(path)


def of_100_mp(pattern: Pattern = real_towns) -> Path:
    return scene(f"{pattern.__name__}-100.tif", pattern, Window(0, 0, SIDE_PX, SIDE_PX))


def of_1000_mp(pattern: Pattern = real_towns) -> Path:
    return scene(f"{pattern.__name__}-1000.tif", pattern, Window(0, 0, 5 * SIDE_PX, 2 * SIDE_PX))


def in_formats() -> dict[str, Path]:
    """25 MP in other storage. The one at 5 cm has the same pixels, on a ninth of the ground."""
    jpeg = scene("quarter.tif", real_towns, Window(0, 0, SIDE_PX // 2, SIDE_PX // 2))
    paths = {
        "JPEG": jpeg,
        "deflate": WORK / "deflate.tif",
        "JPEG 2000": WORK / "j.jp2",
        "JPEG, 5 cm": WORK / "5cm.tif",
    }
    if not paths["JPEG, 5 cm"].exists():
        rasterio.shutil.copy(jpeg, paths["deflate"], "GTiff", tiled=True, compress="deflate", predictor=2)
        rasterio.shutil.copy(jpeg, paths["JPEG 2000"], "JP2OpenJPEG", quality=10)
        with rasterio.open(shutil.copyfile(jpeg, paths["JPEG, 5 cm"]), "r+") as file:
            file.transform @= rasterio.Affine.scale(1 / 3)
    return paths


def tiles(side_px: int) -> Path:
    """A folder with the 1,000 MP scene cut into squares."""
    for top in range(0, 2 * SIDE_PX, side_px):
        for left in range(0, 5 * SIDE_PX, side_px):
            scene(f"tiles-{side_px}/{top:05}-{left:05}.tif", real_towns, Window(left, top, side_px, side_px))
    return WORK / f"tiles-{side_px}"

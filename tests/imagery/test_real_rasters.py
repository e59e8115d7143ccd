"""The twenty awkward real files of data/rasters, each with the behaviour that its README asks for."""

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from rasterio import warp

from aerialscan.imagery.scene import open_scene
from aerialscan.imagery.sources import Source
from aerialscan.labels.folders import read_whole
from tests.imagery.reading import mosaic
from tests.support import DATA, agreement, layer, run

pytestmark = pytest.mark.real
RASTERS = DATA / "rasters"
WORKS = {  # options, the larger side of a pixel in metres, and a floor for the cars, if they are clear
    "jpeg-cog.tif": ((), 0.15, 4),
    "internal-mask.tif": ((), 0.15, 4),
    "black-collar.tif": ((), 0.097, 50),
    "state-plane-feet.tif": ((), 0.305, 10),
    "jpeg2000.jp2": ((), 0.305, 30),
    "web-mercator.tif": ((), 0.307, 3),
    "degrees.tif": ((), 0.3, 10),
    "crs-without-epsg.tif": ((), 0.2, None),
    "drone-rgba.tif": (("--allow-coarse",), 0.5, None),
    "naip-nir-tagged-alpha.tif": (("--allow-coarse",), 0.601, None),
    "uint16-satellite.tif": ((), 0.3, None),
    "greyscale.tif": ((), 0.272, None),
    "world-file-no-crs.jpg": (("--crs", "EPSG:2994"), 0.305, 1),
    "plain-photo.png": (("--gsd", 0.075), 0.075, 1),
    "drone-photo-gps-exif.tif": (("--gsd", 0.13), 0.13, 3),
}
REFUSED = {
    "drone-rgba.tif": "0.5 m",
    "naip-nir-tagged-alpha.tif": "0.601 m",
    "world-file-no-crs.jpg": "--crs",
    "plain-photo.png": "--gsd",
    "drone-photo-gps-exif.tif": "--gsd",
    "rotated.tif": "has 5.64 m",
    "gcps-only.tif": "not orthorectified",
    "paletted.tif": "too coarse",
    "too-coarse-landsat.tif": "29.9 m",
    "elevation-float.tif": "heights",
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rasters")

    def read(name, layer_name):
        for verb in ("cars", "segment"):
            run(verb, RASTERS / name, "-o", folder / f"{name}.gpkg", "--skip-existing", *WORKS[name][0])
        return layer(folder / f"{name}.gpkg", layer_name)

    return read


def test_every_file_is_tested():
    assert {p.name for p in RASTERS.iterdir() if p.suffix not in (".md", ".wld")} == {*WORKS, *REFUSED}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, tmp_path):
    (message,) = run("cars", RASTERS / name, "-o", tmp_path, status=1).stderr.splitlines()
    assert name in message
    assert REFUSED[name] in message


@pytest.mark.parametrize("name", WORKS)
def test_placed_and_scaled(name, result):
    _, pixel_m, fewest = WORKS[name]
    cars, surfaces, coverage = (result(name, kind) for kind in ("cars", "surfaces", "coverage"))
    assert coverage["pixel_m"].to_numpy() == pytest.approx(pixel_m, abs=0.002)
    if fewest:
        assert len(cars) >= fewest
    assert surfaces["area_m2"].sum() > 10
    assert surfaces.is_valid.all()
    assert shapely.coverage_is_valid(surfaces.geometry.to_numpy())
    assert cars.intersects(coverage.union_all()).all()
    if surfaces.crs and len(surfaces):
        geod = pyproj.Geod(ellps="WGS84")
        shapes = shapely.orient_polygons(surfaces.to_crs(4326).geometry.to_numpy())
        true_m2 = [geod.geometry_area_perimeter(shape)[0] for shape in shapes]
        assert surfaces["area_m2"].to_numpy() == pytest.approx(true_m2, rel=0.002)


@pytest.mark.parametrize("name", [name for name in WORKS if not {"--gsd", "--crs"} & set(WORKS[name][0])])
def test_the_model_sees_what_gdal_warps_to_its_grid(name):
    scene = mosaic(RASTERS / name)
    grid, rgba = scene.grid, scene.read(scene.grid.box).rgba
    expected = np.zeros(rgba.shape[:2])
    with rasterio.open(RASTERS / name) as file:
        where = {"src_transform": file.transform, "dst_transform": grid.transform}
        warp.reproject(
            file.read(1),
            expected,
            src_crs=file.crs,
            dst_crs=file.crs,
            resampling=warp.Resampling.cubic,
            **where,
        )
    seen = rgba[..., 3] == 255
    assert seen.mean() > 0.25
    assert np.corrcoef(rgba[seen, 0], expected[seen])[0, 1] > 0.98


def test_a_mask_leaves_the_same_cars(result):
    assert agreement(result("internal-mask.tif", "cars"), result("jpeg-cog.tif", "cars")).f1 >= 0.9


@pytest.mark.parametrize(
    ("name", "blank", "margin_m"),
    [("internal-mask.tif", 0, 0.55), ("black-collar.tif", 0, 1.5), ("drone-rgba.tif", 255, 1.5)],
)
def test_nothing_is_found_where_there_is_no_imagery(name, blank, margin_m, result):
    with rasterio.open(RASTERS / name) as file:
        empty = (np.abs(file.read((1, 2, 3)).astype(int) - blank) < 2).all(0)
        shapes = rasterio.features.shapes(empty.view(np.uint8), empty, transform=file.transform)
    hole = max((shapely.geometry.shape(shape) for shape, _ in shapes), key=shapely.area).buffer(-margin_m)
    assert hole.area > 10
    for kind in ("cars", "surfaces", "coverage"):
        assert not result(name, kind).intersects(hole).any()


@pytest.mark.parametrize("name", ["crs-without-epsg.tif", "naip-nir-tagged-alpha.tif"])
def test_white_roofs_and_infrared_make_no_holes(name):
    scene = open_scene(Source(str(RASTERS / name)))
    assert read_whole(scene, scene.pixel_m)[1][..., 3].all()


@pytest.mark.parametrize("name", ["crs-without-epsg.tif", "jpeg2000.jp2"])
def test_a_crs_without_a_code_is_kept(name, result):
    with rasterio.open(RASTERS / name) as file:
        transformer = pyproj.Transformer.from_crs(file.crs, result(name, "cars").crs, always_xy=True)
        assert transformer.transform(*file.bounds[:2]) == pytest.approx(file.bounds[:2], abs=0.01)


@pytest.mark.parametrize("name", ["uint16-satellite.tif", "greyscale.tif"])
def test_one_band_gives_no_colour(name, tmp_path):
    run("cars", RASTERS / name, "-o", tmp_path / "a.gpkg", "--threshold", 0.05)
    cars = layer(tmp_path / "a.gpkg", "cars")
    assert len(cars)
    assert cars[["hue", "saturation", "value", "color", "rgb"]].isna().all(axis=None)

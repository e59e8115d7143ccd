"""What cannot be right is refused before any work, with the file, the cause and the remedy."""

import os
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio import Affine
from rasterio.control import GroundControlPoint

from aerialscan.imagery.mosaic import Mosaic
from tests.support import TOWN, assert_same_cars, layer, picture, run

SMALL = picture().crop(0, 0, 600, 600)


def heights(dtype):
    row, col = np.indices((300, 300))
    return lambda path: SMALL.holding([(900 + 0.1 * row + 40 * np.sin(col / 90)).astype(dtype)]).save(path)


def truncated(driver, **options):
    def save(path):
        rasterio.shutil.copy(SMALL.save(path.with_name("whole.tif")), path, driver, **options)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])

    return save


def vrt_without_source(path):
    source = SMALL.save(path.with_name("gone.tif"))
    rasterio.shutil.copy(source, path, "VRT")
    source.unlink()


def huge_vrt(side_px):
    return lambda path: path.write_text(
        f'<VRTDataset rasterXSize="{side_px}" rasterYSize="{side_px}"><SRS>EPSG:32632</SRS>'
        "<GeoTransform>400000, 0.15, 0, 5400000, 0, -0.15</GeoTransform>"
        f'<VRTRasterBand dataType="Byte"><SimpleSource><SourceFilename>{TOWN}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


POINTS = [GroundControlPoint(r, c, 5e5 + c / 7, 54e5 - r / 7) for r, c in ((0, 0), (0, 600), (600, 0))]
REFUSED = {
    "no-crs.tif": (replace(SMALL, crs=None).save, "--crs"),
    "no-place.tif": (replace(SMALL, crs=None, transform=None).save, "--gsd"),
    "wrong-crs.tif": (replace(SMALL, crs="EPSG:4326").save, "do not fit its CRS"),
    "mars.tif": (replace(SMALL, crs="IAU_2015:49910").save, "cannot be tied to the earth"),
    "points.tif": (lambda path: replace(SMALL, transform=None).save(path, gcps=POINTS), "gdalwarp"),
    "float-heights.tif": (heights(np.float32), "heights"),
    "int-heights.tif": (heights(np.uint16), "heights"),
    "radar.tif": (SMALL.holding(np.ones((1, 64, 64), np.complex64)).save, "radar"),
    "a.ecw": (lambda path: path.write_bytes(b"e\x02" + bytes(500)), "GeoTIFF"),
    "a.sid": (lambda path: path.write_bytes(b"msid" + bytes(500)), "MrSID"),
    "coarse.tif": (replace(SMALL, transform=SMALL.transform @ Affine.scale(6)).save, "0.9 m pixels"),
    "a.vrt": (vrt_without_source, "gone.tif"),
    "wide.vrt": (huge_vrt(3_000_000), "limit of 2,000,000"),
    "vast.vrt": (huge_vrt(1_500_000), "limit of 25,000"),
    "cut.tif": (truncated("GTiff"), "truncated"),
    "cut-cog.tif": (truncated("COG", compress="jpeg", blocksize=128), "truncated"),
    "cut.jpg": (truncated("JPEG"), "truncated"),
    "cut.png": (truncated("PNG"), "truncated"),
    "cut.jp2": (truncated("JP2OpenJPEG"), "truncated"),
    "empty.tif": (lambda path: path.touch(), "cannot be opened"),
    "missing.tif": (lambda path: None, "does not exist"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_one_message_and_no_work(name, tmp_path, monkeypatch, capfd):
    make, words = REFUSED[name]
    make(tmp_path / name)
    monkeypatch.delattr(Mosaic, "read")
    capfd.readouterr()
    result = run("cars", tmp_path / name, status=1)
    (message,) = result.stderr.splitlines()
    assert name in message
    assert words in message
    assert not (result.stdout or capfd.readouterr().err or list(tmp_path.glob("*.gpkg")))


def test_a_name_in_another_encoding_does_not_stop_the_batch(town):
    town.with_name(os.fsdecode(b"K\xf6ln.tif")).write_bytes(town.read_bytes())
    result = run("cars", town.parent, status=1)
    assert "not UTF-8" in result.stderr
    assert result.stdout == f"{town.with_suffix('.gpkg')}\n"


@pytest.mark.parametrize("crs", ["EPSG:25832+7837", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_crs_with_heights_and_a_site_grid_are_read(tmp_path, crs, cars_of_town):
    path = replace(picture(), crs=crs).save(tmp_path / "a.tif")
    run("cars", path)
    run("segment", path, "--preview")
    run("measure", tmp_path / "a.gpkg")
    assert_same_cars(layer(tmp_path / "a.gpkg", "cars"), cars_of_town)


def test_crs_places_a_file_without_one(tmp_path, cars_of_town):
    run("cars", replace(picture(), crs=None).save(tmp_path / "a.tif"), "--crs", "EPSG:32632")
    cars = layer(tmp_path / "a.gpkg", "cars")
    assert cars.crs == "EPSG:32632"
    assert_same_cars(cars, cars_of_town)


def test_gsd_gives_columns_and_negative_rows(tmp_path, cars_of_town, surfaces_of_town):
    path = replace(picture(), crs=None, transform=None).save(tmp_path / "a.tif")
    for verb in ("cars", "segment"):
        run(verb, path, "--gsd", 0.15)
    cars = layer(tmp_path / "a.gpkg", "cars")
    assert cars.crs is None
    assert_same_cars(cars.set_geometry(cars.affine_transform([0.15, 0, 0, 0.15, 5e5, 54e5])), cars_of_town)
    area_m2 = layer(tmp_path / "a.gpkg", "surfaces")["area_m2"].sum()
    assert area_m2 == pytest.approx(surfaces_of_town["area_m2"].sum(), rel=0.02)


def test_allow_coarse_passes_the_limit(tmp_path):
    path = replace(picture().crop(0, 0, 99, 99), transform=SMALL.transform @ Affine.scale(4)).save(
        tmp_path / "a.tif"
    )
    run("cars", path, status=1)
    run("cars", path, "--allow-coarse")
    assert layer(tmp_path / "a.gpkg", "coverage")["pixel_m"][0] == pytest.approx(0.6, abs=0.001)

"""No output lands on an input, and no failure after a scan loses its result."""

import os
from pathlib import Path

import geopandas
import pytest
import rasterio.shutil
import shapely

from aerialscan.surfaces.rasters import Segmented
from tests.batch.spots import CARS, CRS, damage_the_middle, tile
from tests.support import layer, layers, run
from tests.surfaces.painted import painted

pytestmark = pytest.mark.usefixtures("no_network")
STREET = painted((shapely.box(0, 30, 80, 40), "street"))


def vrt_over(source, name):
    rasterio.shutil.copy(source, name, "VRT")
    return Path(name)


def nested_vrt_over(source):
    """GDAL would copy a VRT's sources rather than refer to it."""
    text = vrt_over(source, "inner.vrt").read_text()
    Path("outer.vrt").write_text(text.replace(f">{source}<", ">inner.vrt<"))
    return Path("outer.vrt")


@pytest.mark.parametrize("option", ["--mask", "--probabilities"])
@pytest.mark.parametrize("alias", ["a.tif", "A.TIF", "sub/../a.tif", "soft.tif", "hard.tif", "linked/a.tif"])
def test_no_raster_goes_over_a_source_of_a_vrt(option, alias):
    before = STREET.save(Path("a.tif")).read_bytes()
    Path("sub").mkdir()
    os.symlink("a.tif", "soft.tif")
    os.symlink(".", "linked")
    os.link("a.tif", "hard.tif")
    assert (
        "written over"
        in run("segment", nested_vrt_over("a.tif"), option, alias, "--overwrite", status=2).stderr
    )
    assert Path("a.tif").read_bytes() == before


def test_nor_over_what_another_scene_reads():
    run("segment", STREET.save(Path("a.tif")), "--probabilities", "./")
    before = Path("a.probabilities.tif").read_bytes()
    other = vrt_over("a.probabilities.tif", "b.vrt")
    run("segment", "a.tif", other, "--bands", "1,2,3", "--probabilities", "./", "--overwrite", status=2)
    assert Path("a.probabilities.tif").read_bytes() == before


def test_nor_does_a_preview():
    before = tile().save(Path("a.preview.png"), driver="PNG").read_bytes()
    run("cars", vrt_over("a.preview.png", "a.vrt"), "--preview", "--overwrite", status=2)
    assert Path("a.preview.png").read_bytes() == before


def test_a_raster_that_is_not_ours_stays_even_if_this_run_does_not_read_it():
    before = tile().save(Path("b.tif")).read_bytes()
    run("segment", STREET.save(Path("a.tif")), "--mask", "b.tif", "--overwrite", status=1)
    assert Path("b.tif").read_bytes() == before


def test_a_mask_and_probabilities_cannot_share_a_name():
    run("segment", STREET.save(Path("a.tif")), "--mask", "m.tif", "--probabilities", "M.tif", status=2)


@pytest.mark.parametrize("scene", ["parking.gpkg", "parking.vrt"])
@pytest.mark.parametrize("options", [[], ["-o", "./"]])
def test_by_default_no_layer_goes_into_the_geopackage_of_the_imagery(scene, options):
    rasterio.shutil.copy(tile().save(Path("a.tif")), "parking.gpkg", "GPKG", TILE_FORMAT="PNG")
    vrt_over("parking.gpkg", "parking.vrt")
    before = Path("parking.gpkg").read_bytes()
    assert run("cars", scene, "--overwrite", *options).stdout == "parking.results.gpkg\n"
    assert len(layer("parking.results.gpkg", "cars")) == CARS
    assert Path("parking.gpkg").read_bytes() == before


def test_nor_into_that_of_the_area_unless_it_is_the_result():
    geopandas.GeoSeries([tile().outline], crs=CRS).to_file("a.gpkg")
    assert run("cars", tile().save(Path("a.tif")), "--aoi", "a.gpkg").stdout == "a.results.gpkg\n"
    run("segment", STREET.save(Path("b.tif")))
    assert run("cars", "b.tif", "--aoi", "b.gpkg:surfaces").stdout == "b.gpkg\n"


def test_a_scene_on_another_drive_is_recorded_by_its_whole_path(monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    scene = tile().save(Path("a.tif"))
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        run("cars", scene)
        assert run("cars", scene, "--skip-existing").output == ""
    assert layer("a.gpkg", "coverage")["source"][0] == str(scene.resolve())


def test_a_mask_that_cannot_be_replaced_loses_nothing_else(monkeypatch, reported):
    def refuse_the_mask(source, target, replace=os.replace):
        if Path(target).name == "m.tif":
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    run("segment", STREET.save(Path("a.tif")), "--mask", "m.tif", "-o", "first.gpkg")
    monkeypatch.setattr(os, "replace", refuse_the_mask)
    options = ("--mask", "m.tif", "--probabilities", "p.tif", "--overwrite")
    ((status, output, error),) = reported(
        "segment", "a.tif", *options, fields=("status", "output", "error"), status=1
    )
    assert (status, output, "m.tif" in error) == ("failed", "a.gpkg", True)
    assert list(layer("a.gpkg", "surfaces")["class"]) == ["street"]
    assert Path("p.tif").exists()


def test_nor_does_one_that_cannot_be_made(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(Segmented, "write", exhausted)
    assert run("segment", STREET.save(Path("a.tif")), "--mask", "m.tif", status=1).stdout == "a.gpkg\n"
    assert "surfaces" in layers("a.gpkg")


def test_a_failed_scene_keeps_its_earlier_mask():
    run("segment", tile().save(Path("a.tif")), "--mask", "m.tif")
    before = Path("m.tif").read_bytes()
    damage_the_middle(Path("a.tif"), tile())
    assert not run("segment", "a.tif", "--mask", "m.tif", "--overwrite", status=1).stdout
    assert Path("m.tif").read_bytes() == before

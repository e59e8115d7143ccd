"""Files as users have them: with sidecars, pages and tables, behind VRTs, sparse, or open already."""

import io
import ntpath
import os
import pickle
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT

from aerialscan.errors import SceneError, UsageError
from aerialscan.geo.grid import Box
from aerialscan.imagery import sources
from aerialscan.imagery.gather import gather_sources
from aerialscan.imagery.mosaic import Mosaic
from aerialscan.imagery.scene import open_scene
from aerialscan.imagery.sources import Source
from tests.imagery.reading import as_read, mosaic, opened, rgba_of
from tests.support import picture

LEFT, RIGHT = picture().crop(0, 0, 256, 256), picture().crop(256, 0, 512, 256)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_shows(path, expected, **options):
    np.testing.assert_array_equal(as_read(path, **options), rgba_of(expected.pixels))
    assert opened(path, **options).grid.transform.almost_equals(expected.transform)


def names(scene):
    return {path.relative_to(Path.cwd()).as_posix() for path in scene.files}


def vrt(path, side_px, band):
    bands = "".join(band(number) for number in (1, 2, 3))
    Path(path).write_text(
        f'<VRTDataset rasterXSize="{side_px}" rasterYSize="{side_px}"><SRS>{LEFT.crs}</SRS>'
        f"<GeoTransform>{str(LEFT.transform.to_gdal())[1:-1]}</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def vrt_of(path, side_px, corners, source_px=256):
    def band(number):
        size = f'xSize="{source_px}" ySize="{source_px}"'
        parts = "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
            f"<SourceBand>{number}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{at}" yOff="{at}" {size}/></SimpleSource>'
            for name, at in corners.items()
        )
        return f'<VRTRasterBand dataType="Byte">{parts}</VRTRasterBand>'

    return vrt(path, side_px, band)


def two_pages(second=RIGHT):
    LEFT.save(Path("a.tif"))
    return second.save(Path("a.tif"), append_subdataset="yes")


def two_tables():
    for table, scene in (("west", LEFT), ("EAST", RIGHT)):
        options = {"raster_table": table, "append_subdataset": "yes", "tile_format": "png"}
        rasterio.shutil.copy(scene.save(Path("source.tif")), "a.gpkg", "GPKG", **options)
    return "a.gpkg"


def jpeg_with_sidecars(image, world, prj):
    rasterio.shutil.copy(LEFT.save(Path("source.tif")), "made.jpg", "JPEG", worldfile=True)
    os.rename("made.jpg", image)
    os.rename("made.wld", world)
    Path(prj).write_text(pyproj.CRS(LEFT.crs).to_wkt("WKT1_ESRI"))
    return image, world, prj


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("files", [("a.jpg", "a.jgw", "a.prj"), ("Tile.JPG", "tile.jgw", "TILE.PRJ")])
def test_a_world_file_and_a_prj_place_an_image(files, zipped):
    jpeg_with_sidecars(*files)
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in files:
            archive.write(name, f"tiles/{name}")
    scene = opened(f"a.zip/tiles/{files[0]}" if zipped else files[0])
    assert pyproj.CRS(scene.grid.ground.crs).to_epsg() == 32632
    assert scene.grid.transform.almost_equals(LEFT.transform)
    assert names(scene) == ({"a.zip"} if zipped else set(files))


def test_crs_wins_over_a_prj_and_mends_a_bad_one():
    jpeg_with_sidecars("a.jpg", "a.jgw", "a.prj")
    Path("a.prj").write_text("Projection unknown")
    with pytest.raises(SceneError, match="a.prj.*--crs"):
        opened("a.jpg")
    assert pyproj.CRS(opened("a.jpg", crs="EPSG:25832").grid.ground.crs).to_epsg() == 25832


def test_crs_replaces_a_crs_that_has_no_place_on_earth():
    path = replace(LEFT, crs='LOCAL_CS["UTM zone 32N",UNIT["metre",1]]').save(Path("a.tif"))
    assert opened(path).grid.ground.flat_unit_m == 1
    assert pyproj.CRS(opened(path, crs="EPSG:32632").grid.ground.crs).to_epsg() == 32632


PADDINGS = {
    "before the end": lambda jpeg: jpeg[:-2] + bytes(300) + jpeg[-2:],
    "of another byte": lambda jpeg: jpeg[:-2] + b" " * 40 + jpeg[-2:],
    "after the end": lambda jpeg: jpeg + b"trailer",
    "in the header": lambda jpeg: jpeg.replace(b"\xff\xdb", b"pad\xff\xdb", 1),
}


@pytest.mark.parametrize("padding", PADDINGS)
def test_a_padded_jpeg_is_read_and_a_damaged_one_is_not(padding):
    path = Path(jpeg_with_sidecars("a.jpg", "a.jgw", "a.prj")[0])
    expected, jpeg = as_read(path), path.read_bytes()
    path.write_bytes(PADDINGS[padding](jpeg))
    np.testing.assert_array_equal(as_read(path), expected)
    path.write_bytes(PADDINGS[padding](jpeg[:2000] + jpeg[-1000:]))
    with pytest.raises(SceneError, match="truncated"):
        opened(path)


@pytest.mark.parametrize(("make", "layer"), [(two_pages, "2"), (two_tables, "east"), (two_tables, "2")])
def test_several_rasters_need_a_layer(make, layer):
    path = make()
    with pytest.raises(SceneError, match=r"holds 2 rasters.*--layer \(1"):
        opened(path)
    with pytest.raises(SceneError, match="has no layer 3"):
        opened(path, layer="3")
    assert_shows(path, RIGHT, layer=layer)
    assert opened(path, layer=layer).identity != opened(path, layer="1").identity


def test_a_thumbnail_is_no_page():
    assert_shows(two_pages(replace(LEFT, pixels=LEFT.pixels[:, ::4, ::4], transform=None, crs=None)), LEFT)


@pytest.mark.parametrize(
    ("make", "address", "name"),
    [(two_pages, "GTIFF_DIR:2:a.tif", "a-2.tif"), (two_tables, "GPKG:a.gpkg:EAST", "a-EAST.gpkg")],
)
def test_a_part_of_a_file_is_read_by_its_name_and_through_a_vrt(make, address, name):
    file = str(make())
    assert_shows(address, RIGHT)
    assert names(opened(address)) == {file}
    assert Source(address).name == name
    recorded = Source(address).relative_to(Path("out"))
    assert_shows(Source(recorded).resolved_from(Path("out")).address, RIGHT)
    rasterio.shutil.copy(Source(address).gdal_path, "a.vrt", "VRT")
    assert_shows("a.vrt", RIGHT)
    assert names(opened("a.vrt")) == {"a.vrt", file}


def test_a_vrt_of_raw_bands_is_read_unless_they_are_cut():
    Path("a.raw").write_bytes(LEFT.pixels.tobytes())
    vrt(
        "a.vrt",
        256,
        lambda number: (
            '<VRTRasterBand dataType="Byte" subClass="VRTRawRasterBand">'
            f'<SourceFilename relativeToVRT="1">a.raw</SourceFilename>'
            f"<ImageOffset>{(number - 1) * 256**2}</ImageOffset></VRTRasterBand>"
        ),
    )
    assert_shows("a.vrt", LEFT)
    assert names(opened("a.vrt")) == {"a.vrt", "a.raw"}
    os.truncate("a.raw", 150_000)
    with pytest.raises(SceneError, match="truncated"):
        opened("a.vrt")


def test_nested_vrts_list_every_file_with_its_pyramids():
    with rasterio.Env(USE_RRD=True), rasterio.open(LEFT.save(Path("deep/a.tif")), "r+") as file:
        file.build_overviews([2])
    vrt_of("deep/inner.vrt", 256, {"a.tif": 0})
    assert_shows(vrt_of("outer.vrt", 256, {"deep/inner.vrt": 0}), LEFT)
    assert names(opened("outer.vrt")) == {"outer.vrt", "deep/inner.vrt", "deep/a.tif", "deep/a.aux"}


def test_a_vrt_in_a_zip_file_finds_its_source():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(LEFT.save(Path("a.tif")), "in/a.tif")
        archive.write(vrt_of("a.vrt", 256, {"a.tif": 0}), "in/a.vrt")
    for address in ("a.zip/in/a.vrt", "/vsizip/a.zip/in/a.vrt", f"zip://{Path.cwd()}/a.zip!in/a.vrt"):
        assert_shows(address, LEFT)
        assert names(opened(address)) == {"a.zip"}


def test_a_vrt_of_itself_is_refused():
    with pytest.raises(SceneError, match="a.vrt refers to itself"):
        opened(vrt_of("a.vrt", 256, {"a.vrt": 0}))


@pytest.mark.parametrize("address", ["{}/a.tif", "{}/a.vrt", "GTIFF_DIR:1:{}/a.tif"])
def test_identity_follows_the_imagery_and_not_the_file(address):
    LEFT.save(Path("one/a.tif"))
    vrt_of("one/a.vrt", 256, {"a.tif": 0})
    shutil.copytree("one", "two", copy_function=shutil.copy)
    Path("two/a.tif.aux.xml").write_text("<PAMDataset/>")
    identity = opened(address.format("one")).identity
    assert opened(address.format("two")).identity == identity
    LEFT.holding(RIGHT.pixels).save(Path("two/a.tif"))
    assert opened(address.format("two")).identity != identity


def sparse_tiff():
    shape = {
        "width": 51_200,
        "height": 51_200,
        "count": 3,
        "dtype": "uint8",
        "tiled": True,
        "sparse_ok": True,
    }
    with rasterio.open("a.tif", "w", crs=LEFT.crs, transform=LEFT.transform, **shape) as file:
        for at in (0, 50_944):
            file.write(LEFT.pixels, window=((at, at + 256), (at, at + 256)))
    return "a.tif"


def distant_tiles():
    return vrt_of("a.vrt", 51_200, {LEFT.save(Path("a.tif")): 0, LEFT.save(Path("b.tif")): 50_944})


@pytest.mark.parametrize(
    "make", [sparse_tiff, distant_tiles, lambda: vrt_of("b.vrt", 51_200, {sparse_tiff(): 0}, 51_200)]
)
def test_footprints_are_the_ground_that_is_stored(make):
    scene, far = mosaic(make()), Box(50_944, 50_944, 51_200, 51_200)
    assert (scene.footprints[0] ^ shapely.union(Box(0, 0, 256, 256).polygon, far.polygon)).area < 1
    np.testing.assert_array_equal(
        scene.read(far.grown(50)).rgba, np.pad(rgba_of(LEFT.pixels), ((50,), (50,), (0,)))
    )


def test_a_file_that_stores_nothing_has_no_footprint():
    shape = {"width": 999, "height": 999, "count": 3, "dtype": "uint16", "sparse_ok": True}
    rasterio.open("a.tif", "w", crs=LEFT.crs, transform=LEFT.transform, **shape).close()
    assert mosaic("a.tif").footprints[0].is_empty
    assert not as_read("a.tif").any()


def test_one_huge_strip_is_not_taken_for_sparse():
    tall = LEFT.holding(np.tile(LEFT.pixels, (1, 9, 1)))
    assert_shows(tall.save(Path("a.tif"), blockysize=9 * 256, compress="lzw"), tall)


def being_written(driver, name):
    file = rasterio.open(name, "w+", driver, 256, 256, 3, LEFT.crs, LEFT.transform, "uint8")
    file.write(LEFT.pixels)
    return file


OPEN = {
    "file": rasterio.open,
    "bytes": lambda path: rasterio.open(io.BytesIO(path.read_bytes())),
    "opener": lambda path: rasterio.open(path, opener=open),
    "warped": lambda path: WarpedVRT(rasterio.open(path)),
    "being written": lambda path: being_written("GTiff", "b.tif"),
    "MEM": lambda path: being_written("MEM", ""),
}


@pytest.mark.parametrize("kind", OPEN)
def test_an_open_dataset_is_a_scene(kind):
    with OPEN[kind](LEFT.save(Path("a.tif"))) as dataset:
        (source,) = gather_sources(dataset)
        scene = Mosaic([open_scene(source)], 0.15)
        np.testing.assert_array_equal(scene.read(scene.grid.box).rgba, rgba_of(LEFT.pixels))
        assert source.in_memory == (kind != "file")
        assert not dataset.closed


def test_a_memory_file_is_a_scene():
    with MemoryFile(LEFT.save(Path("a.tif")).read_bytes()) as memory, memory.open() as dataset:
        assert_shows(gather_sources([dataset])[0].address, LEFT)
    with pytest.raises(UsageError, match="closed"):
        gather_sources(dataset)


@pytest.mark.parametrize(
    "given", [None, 3, b"a.tif", "", "a\0.tif", [], [["a.tif"]], {"a.tif": 1}, np.zeros((3, 9, 9))]
)
def test_anything_else_is_a_wrong_call(given):
    with pytest.raises(UsageError):
        gather_sources(given)


def test_a_mosaic_that_has_read_can_go_to_another_machine():
    scene = mosaic(LEFT.save(Path("a.tif")))
    rgba = scene.read(scene.grid.box).rgba
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scene)).read(scene.grid.box).rgba, rgba)


@pytest.fixture
def windows(monkeypatch):
    class WindowsPath(PureWindowsPath):
        def is_file(self):
            return True

    monkeypatch.setattr(sources, "os", SimpleNamespace(path=ntpath, sep="\\"))
    monkeypatch.setattr(sources, "Path", WindowsPath)


def test_on_windows_a_zip_member_has_forward_slashes(windows):
    assert Source(r"D:\data\a.zip\tiles\b.tif").gdal_path == "/vsizip/D:/data/a.zip/tiles/b.tif"


@pytest.mark.parametrize(
    ("address", "recorded"),
    [
        (r"C:\data\a.tif", "../data/a.tif"),
        (r"D:\data\a.tif", "D:/data/a.tif"),
        (r"\\server\share\a.tif", "//server/share/a.tif"),
        (r"GPKG:C:\data\a.gpkg:ortho", "GPKG:../data/a.gpkg:ortho"),
    ],
)
def test_on_windows_a_scene_on_any_drive_can_be_recorded(windows, address, recorded):
    assert Source(address).relative_to(PureWindowsPath(r"C:\out")) == recorded

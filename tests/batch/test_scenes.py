"""Many scenes in one run."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely

from aerialscan import AerialscanError, __version__, find_cars
from aerialscan.results.reader import ResultFile
from tests.batch.spots import CARS, PIXEL_M, RedFinder, blank, damage_the_middle, tile
from tests.support import layer, layers, run
from tests.surfaces.painted import painted, use_painter

pytestmark = pytest.mark.usefixtures("no_network")


def test_a_folder_gives_a_file_a_scene(tiles):
    (tiles[0].parent / "readme.txt").write_text("not a scene")
    result = run("cars", "in", "-o", "out/new/")
    assert result.stdout.split() == ["out/new/a.gpkg", "out/new/b.gpkg"]
    assert result.stderr == f"Found {2 * CARS} cars in 2 scenes.\n"
    assert layer("out/new/b.gpkg", "coverage")["source"][0] == "../../in/b.tif"


@pytest.mark.parametrize("text", ["in/a.tif\nin/b.tif", '\ufeff"in/a.tif" \r\n\r\nin/b.tif\r\nin/a.tif\r\n'])
def test_a_list_on_standard_input(tiles, text):
    assert run("cars", "-", stdin=text.encode()).stdout.split() == ["in/a.gpkg", "in/b.gpkg"]


@pytest.mark.parametrize("spoil", [lambda path, _: path.write_text("no image"), damage_the_middle])
@pytest.mark.parametrize("output", ["out/", "out/b.gpkg"])
def test_one_bad_scene_does_not_stop_the_rest(tiles, spoil, output):
    spoil(tiles[0], tile(0))
    result = run("cars", *tiles, "-o", output, "--json", status=1)
    bad, good = map(json.loads, result.stdout.splitlines())
    assert (bad["status"], bad["count"], bad["output"]) == ("failed", None, None)
    assert (good["status"], good["count"], good["output"]) == ("done", CARS, "out/b.gpkg")
    assert bad["error"] in result.stderr
    assert list(layer("out/b.gpkg", "cars")["scene"]) == ["b.tif"] * CARS
    assert list(layer("out/b.gpkg", "coverage")["scene"]) == ["b.tif"]


def test_ground_under_a_failed_scene_is_not_called_scanned(tiles):
    damage_the_middle(tiles[0], tile(0.4))
    run("cars", *tiles, "-o", "all.gpkg", status=1)
    assert layer("all.gpkg", "coverage").area.sum() == pytest.approx(0.6 * tile().outline.area)
    assert len(layer("all.gpkg", "cars")) == 0.6 * CARS


def test_scenes_of_one_name_are_counted_and_dropped_apart(tiles, reported):
    twin = tiles[1].rename("a.tif")
    assert reported("cars", tiles[0], twin, "-o", "all.gpkg") == [("done", CARS)] * 2
    damage_the_middle(twin, tile(1))
    assert reported("cars", tiles[0], twin, "-o", "one.gpkg", status=1) == [("done", CARS), ("failed", None)]
    assert (len(layer("all.gpkg", "cars")), len(layer("one.gpkg", "cars"))) == (2 * CARS, CARS)


def test_overwrite_keeps_what_a_failed_scene_had(tiles):
    run("cars", "in", "-o", "all.gpkg")
    tiles[0].write_text("no image")
    assert run("cars", "in", "-o", "all.gpkg", "--overwrite", status=1).stdout == "all.partial.gpkg\n"
    assert (len(layer("all.gpkg", "cars")), len(layer("all.partial.gpkg", "cars"))) == (2 * CARS, CARS)


def test_two_scenes_for_one_path_are_refused_up_front(tiles, monkeypatch):
    twin = tile(5).save(Path("other/B.tif"))
    monkeypatch.setattr(RedFinder, "run", None)
    assert "would both write" in run("cars", *tiles, twin, "-o", "out/", status=2).stderr


def test_a_zip_with_a_damaged_directory_is_named(tiles):
    path = Path("a.zip")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(tiles[0], "a.tif")
    path.write_bytes(path.read_bytes().replace(b"PK\1\2", b"PK\0\0"))
    assert "a.zip is a damaged zip" in run("cars", path, status=2).stderr


@pytest.mark.parametrize("verb", ["cars", "segment"])
@pytest.mark.parametrize("output", ["out/", "out/all.gpkg", "-"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_run_that_saw_no_imagery_fails(verb, output, count):
    scenes = [blank(column).save(Path(f"{column}.tif")) for column in range(count)]
    result = run(verb, *scenes, "-o", output, status=1)
    assert (result.stdout, list(Path().rglob("*.gpkg"))) == ("", [])
    assert "0.tif has no imagery" in result.stderr
    assert "Found" not in result.stderr


def test_nor_does_it_replace_a_result_or_return_an_empty_one(tiles):
    run("cars", tiles[0])
    blank().save(tiles[0], nodata=0)
    run("cars", tiles[0], "--overwrite", status=1)
    assert len(layer("in/a.gpkg", "cars")) == CARS
    with pytest.raises(AerialscanError, match="has no imagery"):
        find_cars(tiles[0])


def test_imagery_without_cars_has_none(reported):
    empty = tile(spacing_px=1000).save(Path("a.tif"))
    assert reported("cars", empty) == [("done", 0)]


@pytest.mark.parametrize("output", ["out/", "out/a.gpkg"])
@pytest.mark.parametrize("column", [0, -5])
def test_a_blank_tile_among_others_is_named_and_has_no_count(tiles, reported, output, column):
    blank(column).save(tiles[0])
    lines = reported("cars", "in", "-o", output, fields=("status", "count", "note"))
    assert lines == [("done", None, "has no imagery"), ("done", CARS, None)]
    assert layer("out/a.gpkg", "coverage").set_index("scene").geometry["a.tif"] is None
    assert "a.tif has no imagery" in run("cars", "in", "-o", output, "--overwrite").stderr


def test_a_result_records_what_made_it(tiles):
    run("cars", "in", "-o", "all.gpkg", "--threshold", 0.7, "--bands", "1,3,2")
    a, b = (row.provenance for row in ResultFile("all.gpkg").coverage("cars"))
    assert (a.model, a.release, a.threshold, a.bands, a.aoi_digest) == (
        "spots",
        __version__,
        0.7,
        (1, 3, 2),
        "",
    )
    assert a.model_digest == b.model_digest is not None
    assert None is not a.imagery != b.imagery


def test_layer_picks_a_page():
    path = tile().save(Path("pages.tif"))
    tile(3, spacing_px=40).save(path, APPEND_SUBDATASET="YES")
    assert run("cars", path, "--layer", 2).stdout == "pages.gpkg\n"
    assert (len(layer("pages.gpkg", "cars")), len(find_cars(path, layer=1))) == (CARS / 4, CARS)


def test_empty_ground_between_distant_tiles_is_not_read(tiles, monkeypatch):
    side = 1_900_000
    sources = (
        f"<SimpleSource><SourceFilename>{tiles[0]}</SourceFilename><SourceBand>{{0}}</SourceBand>"
        f'<SrcRect xOff="0" yOff="0" xSize="200" ySize="200"/>'
        f'<DstRect xOff="{at}" yOff="{at}" xSize="200" ySize="200"/></SimpleSource>'
        for at in (0, side - 200)
    )
    band = f'<VRTRasterBand dataType="Byte" band="{{0}}">{"".join(sources)}</VRTRasterBand>'
    Path("far.vrt").write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>EPSG:32632</SRS>'
        f"<GeoTransform>262500,{PIXEL_M},0,5400000,0,-{PIXEL_M}</GeoTransform>"
        f"{''.join(map(band.format, (1, 2, 3)))}</VRTDataset>"
    )
    pixels, find = [], RedFinder.run
    monkeypatch.setattr(
        RedFinder, "run", lambda self, rgba: pixels.append(rgba[..., 0].size) or find(self, rgba)
    )
    assert len(find_cars("far.vrt")) == 2 * CARS
    assert np.sum(pixels) < 2 * 2 * 200**2


def test_segment_writes_and_reports_crossings_only_with_a_model_that_finds_them(monkeypatch):
    street, crossing = shapely.box(0, 30, 80, 40), shapely.box(20, 30, 24, 40)
    path = painted((street, "street"), (crossing, "crossing")).save(Path("a.tif"))
    assert run("segment", path).stderr == "Found 800 m² of street, 1 crossing.\n"
    assert list(layer("a.gpkg", "crossings")["scene"]) == ["a.tif"]
    assert len(run("segment", path, "-o", "-").stdout.splitlines()) == 1
    use_painter(monkeypatch, overlays=())
    assert run("segment", path, "--overwrite", "-q").stderr == ""
    assert "crossings" not in layers("a.gpkg")


def test_scenes_beyond_the_reach_of_the_first_crs_keep_their_places(tiles):
    far = tile(north=200_000, crs="EPSG:32647")
    run("cars", tiles[0], far.save(Path("far.tif")), "-o", "all.gpkg")
    cars = layer("all.gpkg", "cars")
    for name, scene in (("a.tif", tile()), ("far.tif", far)):
        assert cars[cars["scene"] == name].to_crs(scene.crs).within(scene.outline).sum() == CARS

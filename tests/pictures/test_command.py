"""`preview` refuses clearly and loses nothing, and `--preview` follows a scan."""

import os
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from rasterio.env import get_gdal_config

from aerialscan.api.preview import preview
from aerialscan.errors import SceneError, UsageError
from aerialscan.pictures import backdrop, png
from tests.pictures.results import X, Y, box, covered, painted, point, write
from tests.pictures.scenes import QUARTERS, quartered, write_scene

ALONE = ("--no-imagery", "--size", 200)


@pytest.fixture
def result(run):
    return write(Path("r.gpkg"), "cars", [point(5, 5)], coverage=[covered(box(0, 0, 50, 50), "scene.png")])


def test_existing_picture_needs_overwrite_and_the_result_is_only_read(run, result):
    before = result.read_bytes()
    Path("out.png").write_text("mine")
    assert "--overwrite" in run("preview", result, "-o", "out.png", *ALONE, status=1).stderr
    assert Path("out.png").read_text() == "mine"
    run("preview", result, "-o", "out.png", "--overwrite", *ALONE)
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert result.read_bytes() == before


def test_failed_write_keeps_the_old_picture(run, result, monkeypatch):
    def fill_the_disk(picture, path, *_, **__):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("out.png").write_text("mine")
    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    assert "No space" in run("preview", result, "-o", "out.png", "--overwrite", *ALONE, status=1).stderr
    assert Path("out.png").read_text() == "mine"
    assert sorted(os.listdir()) == ["out.png", "r.gpkg"]


@pytest.mark.parametrize(("scene", "options"), [("scene.png", ALONE), ("b.png", ("--image", "b.png"))])
def test_overwrite_never_replaces_a_scene(run, result, scene, options):
    Path(scene).write_text("imagery")
    assert "is a scene" in run("preview", result, "-o", scene, "--overwrite", *options, status=1).stderr
    assert Path(scene).read_text() == "imagery"


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("-o out.jpg", 2, "ends in .png"),
        ("--bbox 1,2,3", 2, "XMIN,YMIN,XMAX,YMAX"),
        ("--bbox 3,2,1,4", 2, "XMIN,YMIN,XMAX,YMAX"),
        ("--bbox 0,0,inf,4", 2, "XMIN,YMIN,XMAX,YMAX"),
        ("--bbox a,b,c,d", 2, "give numbers"),
        ("--bbox -9,47,9,48", 1, f"spans {X},{Y},{X + 50},{Y + 50}"),
        ("--size 90000", 2, "--size is from"),
        ("--layers trees", 2, "choose from surfaces"),
        ("--layers surfaces", 1, "r.gpkg has no layer surfaces"),
        ("--no-imagery --image a.tif", 2, "cannot go with"),
        ("--bands 1,2", 2, "three band numbers"),
        ("--crs EPSG:1", 2, "not a known CRS"),
        ("--image absent.tif", 1, "absent.tif does not exist"),
    ],
)
def test_wrong_calls(run, result, options, status, words):
    output = [] if options.startswith("-o") else ["-o", "out.png"]
    outcome = run("preview", result, *output, *options.split(), status=status)
    assert words in outcome.stderr
    assert (outcome.stdout, os.listdir()) == ("", ["r.gpkg"])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.write_text("words"), "cannot be read"),
        (lambda path: write(path, "trees", [box(0, 0, 1, 1)]), "has none of the layers"),
        (lambda path: write(path, "cars", []), "has neither features nor coverage"),
        (lambda path: write(path, "cars", [shapely.Point(1, -1)], crs=None), "has neither a CRS nor"),
        (lambda path: write(path, "cars", [point(0, 0)], crs="EPSG:4326"), "has coordinates that do not fit"),
        (lambda path: write(write(path, "cars", [point(0, 0)]), "surfaces", [], crs=None), "has no CRS for"),
    ],
)
def test_unusable_results(run, make, words):
    make(Path("r.gpkg"))
    assert f"r.gpkg {words}" in run("preview", "r.gpkg", "-o", "out.png", status=1).stderr


def test_the_function_draws_what_the_command_does(run):
    path = write(Path("r.gpkg"), "cars", [point(5, 5)], coverage=[covered(box(0, 0, 50, 50))])
    write_scene("scene.tif")
    cache_bytes = get_gdal_config("GDAL_CACHEMAX")
    with rasterio.open("scene.tif") as scene:
        picture = preview(path, image=scene, bbox=np.array(scene.bounds), layers="cars", size=200)
    assert (get_gdal_config("GDAL_CACHEMAX"), sorted(os.listdir())) == (cache_bytes, ["r.gpkg", "scene.tif"])
    run("preview", path, "-o", "out.png", "--size", 200)
    with Image.open("out.png") as saved:
        assert saved.tobytes() == picture.tobytes()


@pytest.mark.parametrize(
    "wrong",
    [
        {"result": None},
        {"output": 3},
        {"image": 3},
        {"bbox": 3},
        {"bbox": "1234"},
        {"layers": [None]},
        {"size": "large"},
        {"title": 7},
        {"bands": "rgb"},
        {"gsd": "fine"},
    ],
    ids=str,
)
def test_the_function_refuses_wrong_types(result, wrong):
    with pytest.raises(UsageError):
        preview(**{"result": result} | wrong)


@pytest.fixture
def scan(run):
    """A strip, since its picture is quick to draw. Nothing here depends on what a model finds in it."""
    write_scene("a.tif", quartered(240, 16))
    return lambda verb, *options, **status: run(verb, "a.tif", "--threads", 1, *options, **status)


def test_cars_then_segment_share_one_picture(scan):
    assert scan("cars", "--preview").stdout == "a.gpkg\na.preview.png\n"
    first = Path("a.preview.png").read_bytes()
    assert scan("segment", "--preview").stdout == "a.gpkg\na.preview.png\n"
    assert Path("a.preview.png").read_bytes() != first


def test_picture_has_the_bands_of_the_scan(scan):
    scan("cars", "--preview", "--bands", "3,2,1", "--threshold", 1, "-o", "out/")
    with Image.open("out/a.preview.png") as picture:
        assert painted(np.array(picture.getpixel((400, 25)))[::-1], QUARTERS[0], 2)


def test_picture_that_was_painted_on_is_refused_before_the_scan(scan):
    png.save(Image.new("RGB", (9, 9)), Path("a.preview.png"), signed=True)
    with Image.open("a.preview.png") as picture:
        notes = PngInfo()
        for key, value in picture.text.items():
            notes.add_text(key, value)
        picture.putpixel((4, 4), (255, 0, 0))
        picture.save("a.preview.png", pnginfo=notes)
    assert "a.preview.png exists" in scan("cars", "--preview", status=1).stderr
    assert not Path("a.gpkg").exists()
    scan("cars", "--preview", "--overwrite")
    assert png.is_signed(Path("a.preview.png"))


def test_failed_picture_keeps_the_layer_and_a_resumed_run_draws_it(scan, monkeypatch):
    def fail(*_):
        raise SceneError("a.tif is gone")

    with monkeypatch.context() as patch:
        patch.setattr(backdrop, "paste_imagery", fail)
        outcome = scan("cars", "--preview", status=1)
    assert "a.gpkg is written, but not its preview: a.tif is gone" in outcome.stderr
    assert "cars" in pyogrio.list_layers("a.gpkg")[:, 0]
    assert scan("cars", "--preview", "--skip-existing").stdout == "a.preview.png\n"
    assert scan("cars", "--preview", "--skip-existing").stdout == ""


def test_lost_scene_of_an_earlier_run_is_only_a_warning(scan):
    write(Path("a.gpkg"), "surfaces", [], coverage=[covered(box(0, 46, 60, 50), "lost.tif")])
    outcome = scan("cars", "--preview")
    assert "lost.tif does not exist" in outcome.stderr
    assert outcome.stdout == "a.gpkg\na.preview.png\n"


def test_standard_output_has_no_preview(scan):
    assert "cannot go with -o -" in scan("cars", "--preview", "-o", "-", status=2).stderr

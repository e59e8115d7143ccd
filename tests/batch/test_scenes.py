"""Many scenes in one run."""

import json
import zipfile

import pytest

from aerialscan.inference.model import Model
from tests.support import layer, picture, run


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [picture().crop(x, 400, x + 200, 720).save(tmp_path / "in" / f"{x}.tif") for x in (500, 700)]


def damage_the_middle(path):
    picture().crop(500, 400, 700, 720).save(path, compress="deflate")
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 20_000] = bytes(20_000)
    path.write_bytes(content)


def test_a_folder_gives_a_file_a_scene(tiles):
    (tiles[0].parent / "readme.txt").write_text("not a scene")
    assert run("cars", "in", "-o", "out/new/").stdout.split() == ["out/new/500.gpkg", "out/new/700.gpkg"]
    assert layer("out/new/700.gpkg", "coverage")["source"][0] == "../../in/700.tif"


@pytest.mark.parametrize(
    "text", ["in/500.tif\nin/700.tif", '\ufeff"in/500.tif" \r\n\r\nin/700.tif\r\nin/500.tif\r\n']
)
def test_a_list_on_standard_input(tiles, text):
    assert run("cars", "-", stdin=text.encode()).stdout.split() == ["in/500.gpkg", "in/700.gpkg"]


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("no image"), damage_the_middle])
@pytest.mark.parametrize("output", ["out/", "out/700.gpkg"])
def test_one_bad_scene_does_not_stop_the_rest(tiles, spoil, output):
    spoil(tiles[0])
    result = run("cars", *tiles, "-o", output, "--json", status=1)
    bad, good = map(json.loads, result.stdout.splitlines())
    assert (bad["status"], good["status"], good["output"]) == ("failed", "done", "out/700.gpkg")
    assert bad["error"] in result.stderr
    assert list(layer("out/700.gpkg", "cars")["scene"]) == ["700.tif"] * good["count"] != []
    assert list(layer("out/700.gpkg", "coverage")["scene"]) == ["700.tif"]


def test_overwrite_keeps_what_a_failed_scene_had(tiles):
    run("cars", "in", "-o", "all.gpkg")
    before = len(layer("all.gpkg", "cars"))
    tiles[0].write_text("no image")
    assert run("cars", "in", "-o", "all.gpkg", "--overwrite", status=1).stdout == "all.partial.gpkg\n"
    assert len(layer("all.gpkg", "cars")) == before > len(layer("all.partial.gpkg", "cars"))


def test_skip_existing_resumes(tiles):
    run("cars", tiles[0])
    run("segment", tiles[1])
    lines = run("cars", "in", "--skip-existing", "--json").stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["skipped", "done"]


def test_skip_existing_refuses_a_merged_file_that_lacks_scenes(tiles):
    run("cars", tiles[0], "-o", "all.gpkg")
    for scenes in (tiles, tiles[1:]):
        assert "700.tif" in run("cars", *scenes, "-o", "all.gpkg", "--skip-existing", status=1).stderr
    run("cars", *tiles, "-o", "all.gpkg", "--overwrite")
    assert run("cars", *tiles, "-o", "all.gpkg", "--skip-existing").output == ""


def test_two_scenes_for_one_path_are_refused_up_front(tiles, tmp_path, monkeypatch):
    twin = picture().crop(0, 0, 99, 99).save(tmp_path / "other" / "700.tif")
    monkeypatch.delattr(Model, "run")
    assert "would both write" in run("cars", *tiles, twin, "-o", "out/", status=2).stderr


def test_a_failed_scene_keeps_its_earlier_mask(tiles, tmp_path):
    run("segment", tiles[0], "--mask", "m.tif")
    before = (tmp_path / "m.tif").read_bytes()
    damage_the_middle(tiles[0])
    assert not run("segment", tiles[0], "--mask", "m.tif", "--overwrite", status=1).stdout
    assert (tmp_path / "m.tif").read_bytes() == before


def test_scenes_of_one_name_are_counted_apart(tiles, tmp_path):
    twin = tiles[1].rename(tmp_path / tiles[0].name)
    lines = run("cars", tiles[0], twin, "-o", "all.gpkg", "--json").stdout.splitlines()
    counts = [json.loads(line)["count"] for line in lines]
    assert min(counts) > 0
    assert sum(counts) == len(layer("all.gpkg", "cars"))


def test_a_zip_with_a_damaged_directory_is_named(tiles, tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(tiles[0], "a.tif")
    path.write_bytes(path.read_bytes().replace(b"PK\1\2", b"PK\0\0"))
    assert "a.zip is a damaged zip" in run("cars", path, status=2).stderr


def test_skipping_tells_a_moved_result_from_that_of_a_namesake(tiles, tmp_path):
    run("cars", tiles[0], "-o", "out/")
    twin = tiles[1].rename(tmp_path / tiles[0].name)
    assert "lacks" in run("cars", twin, "-o", "out/", "--skip-existing", status=1).stderr
    (tmp_path / "out").rename(tmp_path / "in" / "moved")
    assert "skipped" in run("cars", tiles[0], "-o", "in/moved/", "--skip-existing", "--json").stdout

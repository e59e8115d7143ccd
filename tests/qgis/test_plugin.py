"""The plugin in real QGIS, from its zip to the loaded project."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from geopandas import GeoDataFrame, GeoSeries
from PIL import Image
from pyproj import CRS

from tests.qgis.plugin_support import ALGORITHMS, build_zip, python_program, write_program
from tests.support import TOWN, assert_same_cars, layer, layers, picture, run

pytestmark = pytest.mark.qgis

UTM = "EPSG:32632"
WEST, SOUTH, EAST, NORTH = picture().outline.bounds
LEFT, RIGHT = shapely.box(WEST, SOUTH, WEST + 70, NORTH), shapely.box(WEST + 70, SOUTH, EAST, NORTH)
MAGENTA = "#ff00ff"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """The town, by the command itself."""
    path = tmp_path_factory.mktemp("scanned") / "town.gpkg"
    run("scan", TOWN, "-o", path)
    return path


@pytest.fixture
def result(scanned, tmp_path):
    return shutil.copy(scanned, tmp_path / "town.gpkg")


@pytest.fixture
def small():
    return picture().crop(0, 0, 480, 360)


def in_degrees(shape):
    return GeoSeries([shape], crs=UTM).to_crs("EPSG:4326")[0]


def open_result(user, path):
    """Loads a result as after a run, by a command that does nothing."""
    user.set_command(path=shutil.which("true"))
    user.do("measure", RESULT=path)
    user.set_command(path="")
    return user.tree()[path.stem]


def assert_as_in_file(loaded, path):
    rows = {name: len(layer(path, name)) for name in layers(path)}
    assert {name: described["rows"] for name, described in loaded.items()} == rows


def test_scan_loads_what_the_command_finds_grouped_styled_and_in_order(user, scanned, tmp_path):
    scene = shutil.copy(TOWN, tmp_path / "-Łódź $(touch x) & 'a' [1].tif")
    ortho = user.add_raster(source=scene, name="Łódź 2024")
    outcome = user.do("scan", INPUT=ortho, OUTPUT="TEMPORARY_OUTPUT")
    assert_same_cars(layer(outcome["output"], "cars"), layer(scanned, "cars"))
    assert outcome["progress"] == sorted(outcome["progress"]) and outcome["progress"][-1] == 100
    assert not any(line.startswith("Progress") for line in outcome["lines"])

    loaded = user.tree()["Łódź_2024"]
    assert set(loaded) == layers(scanned)
    order = ["cars", "kerbs", "streets", "coverage", "parking", "surfaces"]
    assert [name for name in loaded if name in order] == order
    assert len(loaded["surfaces"]["colors"]) > 4

    user.render(png=user.home / "project.png", like=ortho)
    with Image.open(user.home / "project.png") as drawn:
        changed = np.abs(np.asarray(drawn.convert("RGB"), int) - picture().pixels.transpose(1, 2, 0)).max(2)
    assert (changed > 15).mean() > 0.2 and (changed <= 15).mean() > 0.1, "the imagery shows beneath"


def test_an_extent_in_another_crs_is_the_area_and_a_second_run_refreshes_the_layers(user, tmp_path):
    ortho, path = user.add_raster(source=TOWN), tmp_path / "out.gpkg"
    west, south, east, north = in_degrees(LEFT).bounds
    user.do("scan", INPUT=ortho, EXTENT=f"{west},{east},{south},{north} [EPSG:4326]", OUTPUT=path)
    assert (layer(path, "coverage").union_all() ^ LEFT).area < 0.01 * LEFT.area
    first = user.tree()["out"]

    assert "--overwrite" in user.refusal("scan", INPUT=ortho, OUTPUT=path)
    area = user.add_vector(source=f"Polygon?crs={UTM}", name="area", rows=[(RIGHT.wkt, {})])
    user.do("scan", INPUT=ortho, AOI=area, OVERWRITE=True, OUTPUT=path)
    assert (layer(path, "coverage").union_all() ^ RIGHT).area < 0.01 * RIGHT.area
    (second,) = user.tree().values()
    assert second["cars"]["id"] == first["cars"]["id"] and user.layer_count() == len(second) + 2
    assert_as_in_file(second, path)


LOCAL = "+proj=tmerc +lon_0=11.5 +x_0=500000 +ellps=GRS80"


@pytest.mark.parametrize(("own", "assigned"), [(None, UTM), ("EPSG:32633", UTM), (UTM, f"PROJ:{LOCAL}")])
def test_a_crs_assigned_in_qgis_holds(user, small, tmp_path, own, assigned):
    ortho = user.add_raster(source=small.save(tmp_path / "a.tif", crs=own), crs=assigned)
    coverage = layer(user.do("scan", INPUT=ortho, OUTPUT=tmp_path / "a.gpkg")["output"], "coverage")
    expected = GeoSeries([small.outline], crs=CRS(assigned.removeprefix("PROJ:")))
    np.testing.assert_allclose(
        coverage.to_crs(4326).total_bounds, expected.to_crs(4326).total_bounds, atol=1e-5
    )


def test_one_table_of_a_geopackage_is_scanned(user, small, tmp_path):
    path, second = tmp_path / "tiles.gpkg", picture().crop(480, 360, 960, 720)
    small.save(path, driver="GPKG", raster_table="first")
    second.save(path, driver="GPKG", raster_table="second", append_subdataset="YES")
    user.do("scan", INPUT=user.add_raster(source=f"GPKG:{path}:second"), OUTPUT=tmp_path / "a.gpkg")
    np.testing.assert_allclose(
        layer(tmp_path / "a.gpkg", "coverage").total_bounds, second.outline.bounds, atol=1
    )


def test_open_options_hold(user, small, tmp_path):
    path = small.save(tmp_path / "a.tif")
    (tmp_path / "a.tfw").write_text("0.15\n0\n0\n-0.15\n600000.075\n5399999.925\n")
    ortho = user.add_raster(source=f"{path}|option:GEOREF_SOURCES=WORLDFILE", crs=UTM)
    user.do("scan", INPUT=ortho, OUTPUT=tmp_path / "a.gpkg")
    assert layer(tmp_path / "a.gpkg", "coverage").total_bounds[0] == pytest.approx(600000, abs=1)


def test_measure_takes_layers_as_the_user_sees_them(user, result, tmp_path):
    before = open_result(user, result)
    halves = {"name": ["left", "hidden"]}
    GeoDataFrame(halves, geometry=[LEFT, RIGHT], crs=UTM).to_file(tmp_path / "zones.shp")
    zones = user.add_vector(source=tmp_path / "zones.shp", name="zones", provider="ogr")
    user.set_filter(layer=zones, where="name = 'left'")
    user.edit(layer=zones, rows=[(RIGHT.wkt, {"name": "unsaved"})], save=False)

    bow_tie = shapely.Polygon(np.array([(0, 0), (30, 30), (30, 0), (0, 30)]) + (WEST, SOUTH))
    lots = user.add_vector(
        source="Polygon?crs=EPSG:4326&field=fid:string&field=geom:string&field=capacity:integer",
        name="lots: 2024/25",
        rows=[(in_degrees(bow_tie).wkt, {"fid": "a", "geom": "Łódź", "capacity": n}) for n in (7, 8)],
    )
    user.select(layer=lots, where="capacity = 7")

    line = max(layer(result, "streets").geometry, key=shapely.length)
    (tmp_path / "streets.csv").write_text(f"name;shape\nHigh Street;{line.wkt}\n")
    streets = user.add_vector(
        source=f"{(tmp_path / 'streets.csv').as_uri()}?delimiter=;&wktField=shape&crs={UTM}",
        name="streets",
        provider="delimitedtext",
    )
    bans = user.add_vector(source=f"Polygon?crs={UTM}", name="bans", rows=[(line.buffer(30).wkt, {})])

    outcome = user.do(
        "measure",
        RESULT=before["cars"]["id"],
        ZONES=zones,
        LOTS={"selected": lots},
        STREETS=streets,
        NO_PARKING=bans,
    )
    assert sorted(layer(result, "zones")["name"]) == ["left", "unsaved"]
    (lot,) = layer(result, "parking").itertuples()
    assert (lot.capacity, lot.area_m2) == (7, pytest.approx(450, rel=0.01)) and {"a", "Łódź"} < set(lot)
    kerbs = layer(result, "kerbs")
    assert set(kerbs["name"]) == {"High Street"} and kerbs["spaces"].sum() == 0
    assert outcome["lines"][1:], "the totals"

    after = user.tree()["town"]
    assert list(after).index("streets") < list(after).index("zones") < list(after).index("parking")
    assert "name" in after["streets"]["fields"] and after["parking"]["rows"] == 1


def test_corrections_must_be_saved_and_then_count(user, result):
    cars = open_result(user, result)["cars"]
    user.edit(layer=cars["id"], rows=[(LEFT.centroid.wkt, {})], save=False)
    assert "unsaved edits" in user.refusal("measure", RESULT=result)
    user.edit(layer=cars["id"], rows=[], save=True)
    user.do("measure", RESULT=result, GRID=50)
    assert layer(result, "zones")["cars"].sum() == user.tree()["town"]["cars"]["rows"] == cars["rows"] + 1
    assert_as_in_file(user.tree()["town"], result)


def test_unknown_layers_find_their_place_and_own_styles_stay(user, result, tmp_path):
    first = open_result(user, result)
    user.paint(layer=first["streets"]["id"], color=MAGENTA)
    user.assign_crs(layer=first["streets"]["id"], crs="EPSG:25832")
    user.reopen_project(path=tmp_path / "project.qgs")
    for name, shape in {"roofs": LEFT, "trees": LEFT.centroid, "cars_kept": LEFT.centroid}.items():
        pyogrio.write_dataframe(GeoDataFrame(geometry=[shape], crs=UTM), result, layer=name)
    subprocess.run(["ogrinfo", "-q", result, "-sql", "DROP TABLE footways"], check=True)

    second = open_result(user, result)
    order = ["cars", "trees", "streets", "coverage", "roofs", "parking", "surfaces"]
    assert [name for name in second if name in order] == order
    assert second["streets"]["colors"] == [MAGENTA] and not second["cars_kept"]["visible"]
    assert second["streets"]["crs"] == "EPSG:25832"
    assert set(second) == layers(result) and user.layer_count() == len(second)


def test_a_style_that_the_user_left_alone_follows_the_file(user, result, tmp_path):
    open_result(user, result)
    user.reopen_project(path=tmp_path / "project.qgs")
    with closing(sqlite3.connect(result)) as db, db:
        db.execute("UPDATE layer_styles SET styleQML = replace(styleQML, 'label=\"other\"', 'label=\"new\"')")
    assert open_result(user, result)["surfaces"]["legend"][-1] == "new"


def test_compare_and_report(user, result, tmp_path):
    june = shutil.copy(result, tmp_path / "june.gpkg")
    april = open_result(user, result)
    both = [april["cars"]["id"], april["surfaces"]["id"], june]
    user.do("compare", RESULTS=both, DATES="2024-04,2024-06", OUTPUT=tmp_path / "year.gpkg")
    assert list(user.tree()) == ["year", "town"]
    year = user.tree()["year"]
    assert list(year) == ["stays", "changes", "usage"] and year["stays"]["rows"] == april["cars"]["rows"]
    assert set(layer(tmp_path / "year.gpkg", "usage")["date"]) == {"2024-04", "2024-06"}

    page = Path(user.do("report", RESULT=april["cars"]["id"], OUTPUT="TEMPORARY_OUTPUT")["output"])
    assert page.name == "town.html" and "<html" in page.read_text()


def test_a_step_of_a_model_loads_its_layers(user, result):
    user.set_command(path=shutil.which("true"))
    assert user.run_model(verb="measure", parameters={"RESULT": result})["ok"]
    assert set(user.tree()["town"]) == layers(result)


@pytest.mark.parametrize("verb", ["scan", "measure", "compare", "report"])
def test_a_dialog_as_it_opens_adds_no_option(user, result, verb):
    """Its empty fields give nulls and empty strings, where a script gives nothing."""
    cars, ortho = open_result(user, result)["cars"]["id"], user.add_raster(source=TOWN)
    user.set_command(path=python_program(user.home / "options", "print('Got', *sys.argv[1:])"))
    given = {"INPUT": ortho, "RESULT": cars, "RESULTS": [cars], "OUTPUT": "TEMPORARY_OUTPUT", "LOAD": False}
    log = user.run_dialog(verb=verb, parameters=given, png=user.home / f"{verb}.png")
    (words,) = (line.split() for line in log.splitlines() if line.startswith("Got"))
    options = {word.partition("=")[0] for word in words if word.startswith("--")}
    assert options - {"--output"} == {"--progress" if verb == "scan" else "--overwrite"}


def test_errors_are_one_line(user, result, small, tmp_path):
    output = tmp_path / "a.gpkg"
    unplaced = small.save(tmp_path / "a.tif", crs=None)
    expected = run("scan", unplaced, "-o", output, status=1).stderr.splitlines()[0].removeprefix("Error: ")
    assert user.refusal("scan", INPUT=unplaced, OUTPUT=output) == expected
    assert "three band numbers" in user.refusal("scan", INPUT=TOWN, BANDS="red", OUTPUT=output)
    assert not user.tree()

    area = user.add_vector(source=f"Polygon?crs={UTM}", name="my area", rows=[(LEFT.wkt, {})])
    assert "my_area.gpkg" in user.refusal("measure", RESULT=result, LOTS={"selected": area})
    assert "not in a GeoPackage" in user.refusal("measure", RESULT=area)
    assert "clear one" in user.refusal("scan", INPUT=TOWN, AOI=area, EXTENT="0,1,0,1", OUTPUT=output)

    user.set_command(path=python_program(tmp_path / "crash", "sys.exit(3)"))
    assert "status 3" in user.refusal("measure", RESULT=result)


def test_a_missing_command_is_explained_and_the_setting_finds_it(user, result, tmp_path):
    moved = Path(shutil.move(user.command, tmp_path / "my aerialscan"))
    try:
        error = user.refusal("measure", RESULT=result)
        assert "pipx install" in error and "Path of the command" in error
        for wrong in (tmp_path, result, write_program(tmp_path / "a.bat", "#!/bin/sh\n")):
            user.set_command(path=wrong)
            assert "is not a program" in user.refusal("measure", RESULT=result)
        user.set_command(path=write_program(tmp_path / "old", "#!/deleted/venv/bin/python\n"))
        assert "cannot be started" in user.refusal("measure", RESULT=result)
        user.set_command(path=moved)
        user.do("measure", RESULT=result, GRID=50)
        assert_as_in_file(user.tree()["town"], result)
    finally:
        shutil.move(moved, user.command)


def test_the_libraries_of_qgis_do_not_reach_the_command(user, result):
    foreign = ["PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH"]
    others = {"OSGEO4W_ROOT": "/qgis", "PATH": "/qgis/bin:/usr/bin", "GDAL_HTTP_MAX_RETRY": "9"}
    earlier = user.set_environment(variables=dict.fromkeys(foreign, "/qgis/share") | others)
    try:
        environment = user.received("measure", RESULT=result)["environment"]
    finally:
        user.set_environment(variables=earlier)
    assert not environment.keys() & set(foreign)
    assert (environment["PATH"], environment["GDAL_HTTP_MAX_RETRY"]) == ("/usr/bin", "9")


def processes_naming(path):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if bytes(path) in (process / "cmdline").read_bytes():
                found.append(process.name)
        except OSError:  # it has just ended
            continue
    return found


def test_cancel_ends_a_scan_and_leaves_the_earlier_result(user, result, tmp_path):
    before = result.read_bytes()
    large = picture().holding(np.tile(picture().pixels, (1, 4, 4))).save(tmp_path / "large.tif")
    parameters = {"INPUT": large, "OVERWRITE": True, "OUTPUT": result}
    outcome = user.run(verb="scan", parameters=parameters, cancel=True)
    assert not outcome["ok"] and 0 < outcome["progress"][-1] < 100
    assert not processes_naming(result) and not user.tree()
    assert result.read_bytes() == before


def test_cancel_ends_a_command_that_does_not_listen_and_its_children(user, result, tmp_path):
    source = """
signal.signal(signal.SIGINT, signal.SIG_IGN)
if os.fork():
    print("Progress: 1%", flush=True)
time.sleep(60)
"""
    user.set_command(path=python_program(tmp_path / "deaf", source))
    area = user.add_vector(source=f"Polygon?crs={UTM}", name="area", rows=[(LEFT.wkt, {})])
    outcome = user.run(verb="measure", parameters={"RESULT": result, "ZONES": area}, cancel=True)
    assert not outcome["ok"] and not processes_naming(result)
    copy = Path(outcome["lines"][0].rpartition("--zones=")[2])
    assert copy.name == "area.gpkg" and not copy.parent.exists()


def test_the_plugin_can_be_installed_again_and_disabled(user, tmp_path):
    assert user.install(archive=build_zip(tmp_path)) == ALGORITHMS
    assert user.disable() == []
    assert user.enable() == ALGORITHMS

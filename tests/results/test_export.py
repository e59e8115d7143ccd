import csv
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import geopandas
import openpyxl
import pandas
import pyogrio
import pytest
import shapely

import aerialscan
from aerialscan.results.formats import shapefile
from tests.pictures.results import UTM, X, Y, box, covered, point, write
from tests.support import run

TEXTS = ["007", "=1+1", "@SUM(A1)", "Łódź 北 😀", 'a,"b"\nc', "-5", None]
COUNTS = [0, None, 7, 1, 2, 3, 4]
SPATIAL = ["geojson", "fgb", "shp", "parquet"]
FEET = "+proj=utm +zone=32 +datum=WGS84 +units=ft"


@pytest.fixture
def result(tmp_path):
    folder = tmp_path / "Wow!;x"
    folder.mkdir()
    fields = {"Name": TEXTS, "count": pandas.array(COUNTS, "Int64"), "share": [0.0, None, 0.25, 1, 1, 1, 1]}
    path = write(folder / "r.gpkg", "Bays", [point(at, 0) for at in range(7)], fields)
    return write(path, "cars", [point(1, 1)], {"score": [0.5]}, coverage=[covered(box(0, 0, 9, 9))])


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def sheets(path):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def exported(result, suffix, tmp_path, layer="bays"):
    """In a folder whose name pyogrio can read."""
    aerialscan.export(result, output := tmp_path / f"out.{suffix}", layer=layer)
    return geopandas.read_parquet(output) if suffix == "parquet" else pyogrio.read_dataframe(output)


def listed(column):
    return [None if pandas.isna(value) else value for value in column]


def test_workbook_has_a_sheet_a_layer_with_text_as_text_and_null_empty(result):
    output = result.with_name("out.xlsx")
    assert run("export", result, "-o", output).stdout == f"{output}\n"
    book = sheets(output)
    assert list(book) == ["Bays", "cars", "coverage"]
    header, *rows = book["Bays"]
    assert header == ("Name", "count", "share", "x", "y", "longitude", "latitude")
    assert [row[:2] for row in rows] == list(zip(TEXTS, COUNTS, strict=True))
    assert rows[0][2:] == (0, X, Y, 9, pytest.approx(47.8533, abs=1e-4))
    assert not any(cell.data_type == "f" for row in openpyxl.load_workbook(output)["Bays"] for cell in row)


def test_workbook_takes_plain_tables_empty_layers_and_awkward_values(result):
    long = "a/b: " + "x" * 40
    sql(
        result,
        f"""CREATE TABLE "{long}" (lot_id INTEGER PRIMARY KEY, big INT, day DATE, open BOOLEAN, note TEXT);
        INSERT INTO "{long}" VALUES (9, 1234567890123456789, '2024-05-06', 0, 'a' || char(1) || '_x0041_');
        CREATE TABLE codes (a TEXT, b TEXT); INSERT INTO codes VALUES ('01', '1e5');
        INSERT INTO gpkg_contents (table_name, data_type)
        VALUES ('codes', 'attributes'), ('{long}', 'attributes');
        """,
    )
    write(result, "none", [], {"size": pandas.array([], "Int64")})
    aerialscan.export(result, output := result.with_name("out.xlsx"))
    book = sheets(output)
    *values, note = book["a_b_ " + "x" * 26][1]
    assert values == [9, "1234567890123456789", datetime(2024, 5, 6), False]
    assert note == "a_x0001__x0041_"  # openpyxl undoes only the escape of the underscore
    assert book["codes"] == [("a", "b"), ("01", "1e5")]
    assert book["none"][0] == ("size", "x", "y", "longitude", "latitude")
    assert "no shapes" in run("export", result, "-o", f"{output}.fgb", "--layer", "codes", status=1).stderr


def test_csv_is_marked_as_utf8_and_runs_no_formula(result):
    output = result.with_name("out.csv")
    assert "use .xlsx" in run("export", result, "-o", output, "--layer", "bays").stderr
    assert output.read_bytes().startswith(b"\xef\xbb\xbfName,")
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["Name"] for row in rows] == ["007", "'=1+1", "'@SUM(A1)", *TEXTS[3:6], ""]
    assert [row["count"] for row in rows[:3]] == ["0", "", "7"]


def test_coordinates_do_not_replace_fields_of_their_name(tmp_path):
    path = write(tmp_path / "r.gpkg", "lots", [box(0, 0, 2, 2)], {"X": ["mine"], "=h": [1]})
    aerialscan.export(path, tmp_path / "out.csv")
    header, row = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert header == "X,'=h,x_2,y,longitude,latitude" and row.replace('"', "").startswith(f"mine,1,{X + 1},")


@pytest.mark.parametrize("suffix", SPATIAL)
def test_values_and_places_come_back(result, tmp_path, suffix):
    frame = exported(result, suffix, tmp_path).to_crs(UTM)
    frame = frame.iloc[frame.geometry.x.argsort()]
    assert (listed(frame["Name"]), listed(frame["count"])) == (TEXTS, COUNTS)
    assert listed(frame["share"])[:3] == [0, None, 0.25]
    assert frame.geometry.x.tolist() == pytest.approx([X + at for at in range(7)], abs=1e-3)


@pytest.mark.parametrize("suffix", SPATIAL)
def test_crs_without_a_code_keeps_its_place(tmp_path, suffix):
    path = write(tmp_path / "r.gpkg", "bays", [shapely.Point(500_000 / 0.3048, 0), None], {"a": [1, 2]}, FEET)
    frame = exported(path, suffix, tmp_path).to_crs("EPSG:4326")
    assert frame.geometry[0].x == pytest.approx(9) and frame.geometry[1] is None


@pytest.mark.parametrize("suffix", SPATIAL)
def test_empty_layer_and_mixed_polygons(tmp_path, suffix):
    path = write(tmp_path / "r.gpkg", "zones", [], {"a": pandas.array([], "Int64")})
    write(path, "lots", [box(0, 0, 1, 1), box(2, 0, 3, 1) | box(4, 0, 5, 1)])
    assert exported(path, suffix, tmp_path / "empty", "zones").empty
    assert exported(path, suffix, tmp_path, "lots").to_crs(UTM).area.sum() == pytest.approx(3, abs=0.01)


def test_geojson_follows_rfc_7946(tmp_path):
    across = shapely.box(833_000, 100, 835_000, 200, ccw=False)
    aerialscan.export(write(tmp_path / "r.gpkg", "lots", [across], crs="EPSG:32660"), tmp_path / "o.geojson")
    collection = json.loads((tmp_path / "o.geojson").read_bytes())
    parts = shapely.geometry.shape(collection["features"][0]["geometry"]).geoms
    assert "crs" not in collection and len(parts) == 2 and all(part.exterior.is_ccw for part in parts)


def test_result_in_pixels_has_no_longitude(tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [shapely.Point(3, -4)], crs=None)
    assert "no place on earth" in run("export", path, "-o", tmp_path / "o.geojson", status=1).stderr
    aerialscan.export(path, tmp_path / "o.xlsx")
    assert sheets(tmp_path / "o.xlsx")["cars"] == [("x", "y"), (3, -4)]
    assert exported(path, "shp", tmp_path, "cars").crs is None


def test_shapefile_records_the_names_that_it_cuts(tmp_path):
    fields = {"sidewalk_left_m": [1], "sidewalk_lane": [2], "sidewalk_l": [3], "długość_łóż": [2**62 + 1]}
    path = write(tmp_path / "r.gpkg", "lots", [box(0, 0, 1, 1)], fields)
    assert "sidewalk_left_m is sidewalk_2" in run("export", path, "-o", tmp_path / "o.shp").stderr
    names = pandas.read_csv(tmp_path / "o.fields.csv", index_col="field")["full_name"].to_dict()
    frame = pyogrio.read_dataframe(tmp_path / "o.shp").rename(columns=names)
    assert {name: [int(frame[name][0])] for name in fields} == fields


@pytest.mark.parametrize(("suffix", "length"), [("shp", 128), ("xlsx", 40_000)])
def test_text_that_would_be_cut_is_refused(tmp_path, suffix, length):
    path = write(tmp_path / "r.gpkg", "lots", [box(0, 0, 1, 1)], {"note": ["ł" * length]})
    assert "note" in run("export", path, "-o", tmp_path / f"o.{suffix}", status=1).stderr
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("failing", range(12))
def test_failure_at_any_step_leaves_the_old_shapefile_whole(result, monkeypatch, failing):
    aerialscan.export(result, output := result.with_name("o.shp"), layer="bays")
    output.with_suffix(".qix").write_text("an index")
    before = {path: path.read_bytes() for path in result.parent.iterdir()}
    rename, calls = Path.rename, iter(range(99))

    def rename_unless_open(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "in use")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_unless_open)
    moves = 6 + 5
    run("export", result, "-o", output, "--layer", "cars", "--overwrite", status=int(failing < moves))
    after = {path: path.read_bytes() for path in result.parent.iterdir()}
    if failing < moves:
        assert after == before
    else:
        assert (
            before.keys() - after.keys() == {output.with_suffix(".qix")} and after[output] != before[output]
        )


@pytest.mark.parametrize(
    ("existing", "output"), [("o.xlsx", "o.xlsx"), ("o.csv", "o.csv"), ("o.DBF", "o.shp")]
)
def test_nothing_is_replaced_without_overwrite(result, existing, output):
    result.with_name(existing).write_text("mine")
    call = "export", result, "-o", result.with_name(output), "--layer", "cars"
    assert "--overwrite" in run(*call, status=1).stderr and result.with_name(existing).read_text() == "mine"
    run(*call, "--overwrite")


def test_wrong_calls_name_the_choices(result):
    output = result.with_name("o.csv")
    assert "Bays, cars, coverage" in run("export", result, "-o", output, status=2).stderr
    assert "Bays, cars, coverage" in run("export", result, "-o", output, "--layer", "car", status=1).stderr
    assert ".xlsx" in run("export", result, "-o", result, "--overwrite", status=2).stderr
    for wrong in ({"output": 3}, {"layer": 3}, {"layer": [None]}, {"overwrite": "no"}, {"result": None}):
        with pytest.raises(aerialscan.AerialscanError):
            aerialscan.export(**{"result": result, "output": output, "layer": "cars"} | wrong)


@pytest.mark.parametrize(("keyword", "name"), [("lots", "Survey.shp"), ("zones", "wards.geojson")])
def test_a_file_that_the_result_was_measured_with_is_never_replaced(result, tmp_path, keyword, name):
    own = tmp_path / name
    geopandas.GeoSeries([box(0, 0, 9, 9)], crs=UTM).to_file(own)
    before = own.read_bytes()
    aerialscan.measure(result, **{keyword: own})
    assert (
        "measured with" in run("export", result, "-o", own, "--layer", "cars", "--overwrite", status=1).stderr
    )
    assert own.read_bytes() == before
    assert aerialscan.export(result, tmp_path / "new" / name, layer="cars") == {"cars": 1}


def test_nor_are_the_lots_of_a_comparison(result, tmp_path):
    lots, change = tmp_path / "lots.geojson", tmp_path / "change.gpkg"
    geopandas.GeoSeries([box(0, 0, 9, 9)], crs=UTM).to_file(lots)
    aerialscan.compare([result, shutil.copy(result, tmp_path / "later.gpkg")], change, lots=lots)
    with pytest.raises(aerialscan.AerialscanError, match="measured with"):
        aerialscan.export(change, lots, layer="usage", overwrite=True)


def test_a_number_too_wide_for_a_shapefile_is_refused_and_never_cut(tmp_path, monkeypatch):
    path = write(tmp_path / "r.gpkg", "own", [point(0, 0)], {"height": [-3.4e38]})
    with pytest.raises(aerialscan.AerialscanError, match="the field height"):
        aerialscan.export(path, tmp_path / "o.shp")
    # Any other value that GDAL says it has changed is refused too.
    monkeypatch.setattr(shapefile, "_FIRST_TOO_WIDE", float("inf"))
    with pytest.raises(aerialscan.AerialscanError, match="cannot be written"):
        aerialscan.export(path, tmp_path / "o.shp")
    assert not (tmp_path / "o.shp").exists()

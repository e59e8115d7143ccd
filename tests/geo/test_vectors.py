"""Every feature of a vector input counts, or is refused by name."""

import json
import ntpath
import shutil
import warnings
from pathlib import Path
from types import SimpleNamespace

import geopandas
import pandas
import pyproj
import pytest
import shapely

from aerialscan.errors import DataError
from aerialscan.geo import vectors
from aerialscan.geo.vectors import read_polygons, read_vectors, split_layer

SQUARES = [shapely.box(x, 0, x + 1, 1) for x in (0, 2, 4)]
FRAME = geopandas.GeoDataFrame({"name": ["west", "middle", "east"]}, geometry=SQUARES, crs="EPSG:4326")
RING = [[2, 0], [3, 0], [3, 1], [2, 1], [2, 0]]
POLYGON = {"type": "Polygon", "coordinates": [RING]}
POINT = {"type": "Point", "coordinates": [9, 9]}


def assert_squares(frame):
    assert len(frame) == 3
    assert shapely.equals(frame.geometry.to_numpy(), SQUARES).all()


@pytest.mark.parametrize(
    ("given", "crs"),
    [
        (FRAME.set_index("name"), "EPSG:4326"),
        (FRAME.rename_geometry("shape").assign(geometry="text"), "EPSG:4326"),
        (FRAME.geometry.force_3d(7), "EPSG:4326"),
        (SQUARES, None),
        (FRAME.geometry.to_numpy(), None),
    ],
    ids=["frame", "renamed", "series-with-heights", "list", "array"],
)
def test_what_a_notebook_passes(given, crs):
    frame = read_polygons(given)
    assert_squares(frame)
    assert (frame.crs, frame.has_z.any()) == (crs, False)


def test_a_named_index_is_a_field():
    assert read_polygons(FRAME.dissolve("name"))["name"].tolist() == ["east", "middle", "west"]


def test_the_users_frame_is_not_changed():
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    given = geopandas.GeoDataFrame(geometry=[bow_tie])
    assert (read_polygons(given).area.sum(), read_polygons(bow_tie).area.sum()) == (2, 2)
    assert given.geometry[0] is bow_tie


@pytest.mark.parametrize(
    "given",
    [
        None,
        7,
        [],
        ["a.gpkg"],
        {"type": "Polygon"},
        b"a.gpkg",
        "a\0",
        "",
        pandas.DataFrame({"a": [1]}),
        geopandas.GeoDataFrame({"a": [1]}),
        shapely.Point(1, 1),
        [shapely.box(0, 0, 1, float("inf"))],
    ],
    ids=lambda given: type(given).__name__,
)
def test_what_is_no_polygon_input(given):
    with pytest.raises(DataError):
        read_polygons(given)


def test_a_layer_is_chosen_by_name_or_by_its_shapes(tmp_path):
    path = tmp_path / "12:30.gpkg"
    FRAME.to_file(path, layer="ns:Wards")
    FRAME.boundary.to_file(path, layer="roads")
    assert_squares(read_polygons(path))
    assert read_vectors(path, "LineString").length.sum() == pytest.approx(12)
    FRAME[:1].to_file(path, layer="lots")
    assert_squares(read_polygons(f"{path}:ns:wards"))
    with pytest.raises(DataError, match=r"several layers of polygons \(ns:Wards, lots\): choose one"):
        read_polygons(path)
    with pytest.raises(DataError, match="no layer 'parks': choose from ns:Wards, roads, lots"):
        read_polygons(f"{path}:parks")


def test_a_drive_is_no_file(monkeypatch):
    existing = {"C", r"C:\data\a.gpkg", r"\\server\share\a.gpkg"}
    path = SimpleNamespace(splitdrive=ntpath.splitdrive, exists=existing.__contains__)
    monkeypatch.setattr(vectors, "os", SimpleNamespace(name="nt", path=path, fsdecode=str))
    assert split_layer(r"C:\data\a.gpkg") == (Path(r"C:\data\a.gpkg"), None)
    assert split_layer(r"C:\data\a.gpkg:lots") == (Path(r"C:\data\a.gpkg"), "lots")
    assert split_layer(r"\\server\share\a.gpkg:lots") == (Path(r"\\server\share\a.gpkg"), "lots")


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb", ".gdb", ".sqlite", ".zip"])
@pytest.mark.parametrize("stem", ["Wow! 100% & more/a", "x!b", "b;é"])
def test_a_path_is_a_path(tmp_path, monkeypatch, stem, suffix):
    monkeypatch.chdir(tmp_path)
    Path("plain").mkdir()
    FRAME.to_file(
        f"plain/a{'.shp' if suffix == '.zip' else suffix}", driver="OpenFileGDB" if suffix == ".gdb" else None
    )
    Path(stem).parent.mkdir(exist_ok=True)
    if suffix == ".zip":
        shutil.make_archive(stem, "zip", "plain")
    for file in Path("plain").iterdir():
        file.rename(stem + file.suffix) if suffix != ".zip" else file.unlink()
    frame = read_polygons(stem + suffix)
    assert (sorted(frame["name"]), frame.crs) == (["east", "middle", "west"], "EPSG:4326")


def geojson_with(middle, path):
    collection = json.loads(FRAME.to_json(drop_id=True))
    collection["features"][1] = middle
    path.write_text(json.dumps(collection))
    return path


def feature(geometry, **members):
    return {"type": "Feature", "properties": {"name": "middle"}, "geometry": geometry} | members


@pytest.mark.parametrize(
    "middle",
    [
        feature({"type": "GeometryCollection", "geometries": [POLYGON]}),
        feature(
            {
                "type": "GeometryCollection",
                "geometries": [POINT, {"type": "GeometryCollection", "geometries": [POLYGON, POLYGON]}],
            }
        ),
        feature(POLYGON, type="feature"),
        feature(POLYGON, type=None),
        {"geometry": POLYGON},
        {"Type": "FEATURE", "Geometry": {"TYPE": "polygon", "Coordinates": [RING]}, "properties": []},
        POLYGON,
        feature({"type": "Polygon", "coordinates": [[[str(x), str(y)] for x, y in RING]]}),
        feature({"type": "Polygon", "coordinates": [[[2, 0, 50], *RING[1:-1]]]}),
    ],
    ids=[
        "collection",
        "nested",
        "lower-case",
        "null-type",
        "no-type",
        "upper-case",
        "bare",
        "text",
        "unclosed",
    ],
)
def test_features_that_gdal_would_skip_are_read(tmp_path, middle):
    assert_squares(read_polygons(geojson_with(middle, tmp_path / "a.geojson")))


@pytest.mark.parametrize(
    "geometry",
    [
        {"type": "Polygon", "coordinates": RING},
        {"type": "Polygon", "coordinates": [[RING]]},
        {"type": "Polygon", "coordinates": [[*RING[:2], [3, None], *RING[3:]]]},
        {"type": "Polygon", "coordinates": [[*RING[:2], ["3,5", 1], *RING[3:]]]},
        {"type": "Polygon", "coordinates": [RING[:2]]},
        {"type": "Polygon", "coordinates": None},
        {"type": "MultiPolygon", "coordinates": [[RING], [[[7], [8], [9]]]]},
        {"type": "Circle", "coordinates": [2, 0]},
        {"coordinates": [RING]},
        "POLYGON ((2 0, 3 0, 3 1, 2 0))",
    ],
)
def test_a_damaged_feature_is_refused_by_name(tmp_path, geometry):
    with pytest.raises(DataError, match=r"a.geojson: feature 2 \('middle'\) has"):
        read_polygons(geojson_with(feature(geometry), tmp_path / "a.geojson"))


@pytest.mark.parametrize("geometry", [None, POINT])
def test_a_feature_without_a_polygon_is_counted_aloud(tmp_path, geometry, caplog):
    assert len(read_polygons(geojson_with(feature(geometry), tmp_path / "a.geojson"))) == 2
    assert "1 features have no polygon" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_geojson_keeps_its_crs_in_any_encoding(tmp_path, encoding):
    text = (
        FRAME.set_crs(3301, allow_override=True).to_json().replace("FeatureCollection", "featurecollection")
    )
    (tmp_path / "a.txt").write_text(text, encoding)
    frame = read_polygons(tmp_path / "a.txt")
    assert_squares(frame)
    assert frame.crs == "EPSG:3301"


def test_a_sequence_with_a_line_cut_short(tmp_path):
    lines, path = [json.dumps(one) for one in FRAME.iterfeatures()], tmp_path / "a.geojsonl"
    path.write_text("\n".join(lines))
    assert_squares(read_polygons(path))
    path.write_text("\n".join([*lines[:2], lines[2][:-20]]))
    with pytest.raises(DataError, match="line 3"):
        read_polygons(path)


def test_a_csv_with_a_shape_cut_short(tmp_path):
    (tmp_path / "a.csv").write_text(f'WKT,name\n"{SQUARES[0]}",west\n"{SQUARES[1].wkt[:-9]}",middle\n')
    with pytest.raises(DataError, match="feature 2 has damaged WKT"):
        read_polygons(tmp_path / "a.csv")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
def test_whole_numbers_stay_whole_beside_nulls(tmp_path, suffix):
    fields = {"ward": [7, None, 9], "key": [2**60 + 1, None, 3], "paid": [True, None, False]}
    given = FRAME.assign(**{name: pandas.array(values) for name, values in fields.items()})
    given.to_file(tmp_path / f"a{suffix}")
    filters = list(warnings.filters)
    pandas.testing.assert_frame_equal(
        read_polygons(tmp_path / f"a{suffix}")[list(fields)], given[list(fields)]
    )
    assert warnings.filters == filters


def test_a_crs_in_feet_is_not_taken_for_its_twin_in_metres(tmp_path):
    feet = pyproj.CRS("+proj=utm +zone=32 +datum=WGS84 +units=us-ft")
    FRAME.to_file(tmp_path / "a.shp")
    (tmp_path / "a.prj").write_text(feet.to_wkt("WKT1_ESRI"))
    assert read_polygons(tmp_path / "a.shp").crs.axis_info[0].unit_name == "US survey foot"

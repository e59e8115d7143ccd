"""What is written comes back, as GDAL reads it."""

import datetime

import geopandas
import numpy as np
import pandas
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj.database import get_codes

from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile
from tests.results.packages import CRS, ours, points, query, write
from tests.support import layer

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
MOMENTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1)).map(
    lambda moment: moment.replace(microsecond=moment.microsecond // 1000 * 1000)
)
COLUMNS = [
    ("float64", st.floats()),
    ("float32", st.floats(width=32)),
    ("Float64", st.none() | st.floats(allow_nan=False)),
    ("int64", st.integers(-(2**63), 2**63 - 1)),
    ("uint8", st.integers(0, 255)),
    ("Int64", st.none() | st.integers(-(2**53), 2**53)),
    ("bool", st.booleans()),
    ("boolean", st.none() | st.booleans()),
    ("string", st.none() | TEXT),
    ("category", st.none() | TEXT),
    ("datetime64[ms]", st.none() | MOMENTS),
    (object, st.none() | TEXT),
    (object, st.none() | st.integers(-1000, 1000)),
    (object, st.none() | st.binary(min_size=1, max_size=8)),
]
NAMES = st.sampled_from(
    ["fid", "FID", "geom", "Geom_", "select", 'a"b', "a'b", "größe", "two words", "rowid", "?"]
)
POSITIONS = st.tuples(*[st.floats(-1e7, 1e7)] * 2)
SHAPES = {
    "Point": POSITIONS.map(shapely.Point),
    "LineString": st.lists(POSITIONS, min_size=2, max_size=4).map(shapely.LineString),
    "MultiPolygon": st.lists(
        st.lists(POSITIONS, min_size=4, max_size=5).map(shapely.Polygon), min_size=1, max_size=2
    ).map(shapely.MultiPolygon),
}


@st.composite
def frames(draw):
    count, kind = draw(st.integers(0, 4)), draw(st.sampled_from(list(SHAPES)))

    def column(values):
        return draw(st.lists(values, min_size=count, max_size=count))

    fields = {}
    for name in draw(st.lists(NAMES, max_size=5, unique_by=str.lower)):
        dtype, values = draw(st.sampled_from(COLUMNS))
        fields[name] = pandas.Series(column(values), dtype=dtype)
    return kind, geopandas.GeoDataFrame(fields, geometry=column(st.none() | SHAPES[kind]), crs=CRS)


def values_of(column):
    return [None if pandas.isna(value) else value for value in column.tolist()]


@seeded
@given(drawn=frames())
def test_any_frame_survives(tmp_path_factory, drawn):
    (kind, frame), path = drawn, tmp_path_factory.mktemp("frame") / "r.gpkg"
    written = Layer("notes", kind, frame)
    written.append(frame)
    write(path, written)
    back = layer(path, "notes")
    assert list(back) == list(frame)
    for name in frame:
        assert values_of(back[name]) == values_of(frame[name]) * 2
    assert write(path, written) == {}, "it is known for ours"


def test_values_that_sqlite_has_no_type_for(tmp_path):
    fields = {
        "day": [datetime.date(2024, 4, 12)],
        "moment": [pandas.Timestamp("2024-04-12 08:30", tz="Europe/Tallinn")],
        "key": np.array([2**64 - 1], "uint64"),
        "tags": [["a", "b"]],
    }
    write(tmp_path / "r.gpkg", Layer("notes", "Point", points(1).assign(**fields)))
    stored = query(tmp_path / "r.gpkg", "SELECT day, moment, key, tags FROM notes")
    assert stored == [("2024-04-12", "2024-04-12T05:30:00.000Z", "18446744073709551615", "['a', 'b']")]


def assert_comes_back(path, crs):
    """The same coordinates must mean the same place, to GDAL and to our reader."""
    crs = pyproj.CRS(crs)
    write(path, ours("stays", crs=crs))
    for back in (layer(path, "stays").crs, pyproj.CRS(ResultFile(path).crs("stays"))):
        assert back.axis_info[0].unit_conversion_factor == pytest.approx(
            crs.axis_info[0].unit_conversion_factor
        )
        if not back.equals(crs, ignore_axis_order=True):
            moved = pyproj.Transformer.from_crs(crs, back, always_xy=True).transform(31, 47)
            assert moved == pytest.approx((31, 47), abs=1e-6)


PROJ_STRINGS = st.builds(
    "{} {} {} {}".format,
    st.sampled_from(["+proj=utm +zone=32", "+proj=utm +zone=18 +south", "+proj=merc", "+proj=eqearth"])
    | st.builds(
        "+proj={} +lon_0={} +lat_0=45".format,
        st.sampled_from(["tmerc", "laea", "sterea"]),
        st.integers(-179, 179),
    ),
    st.sampled_from(["+datum=WGS84", "+datum=NAD83", "+ellps=GRS80", "+ellps=bessel +towgs84=598,73,418"]),
    st.sampled_from(["+units=m", "+units=ft", "+units=us-ft", "+units=km", "+to_meter=0.2"]),
    st.sampled_from(["", "+axis=wsu", "+pm=paris"]),
)
CODES = st.sampled_from(sorted(get_codes("EPSG", "PROJECTED_CRS") + get_codes("EPSG", "GEOGRAPHIC_2D_CRS")))


@seeded
@given(crs=PROJ_STRINGS | CODES.map("EPSG:{}".format))
def test_any_crs_comes_back_equivalent(tmp_path_factory, crs):
    assert_comes_back(tmp_path_factory.mktemp("crs") / "r.gpkg", crs)


def wkt1(code, dialect="WKT1_GDAL"):
    return pyproj.CRS(code).to_wkt(dialect)


@pytest.mark.parametrize(
    ("crs", "code"),
    [
        ("+proj=utm +zone=32 +datum=WGS84 +units=us-ft", None),
        (wkt1(32632).replace('"metre",1,AUTHORITY["EPSG","9001"]', '"foot",0.3048'), None),
        (wkt1(25832).replace('"false_easting",500000', '"false_easting",32500000'), "EPSG:4647"),
        (wkt1(25832).replace('"false_easting",500000', '"false_easting",400000'), None),
        ("+proj=longlat +datum=WGS84 +pm=paris", None),
        ('LOCAL_CS["WGS 84 / UTM zone 32N",UNIT["metre",1]]', None),
        ("+proj=utm +zone=32 +datum=WGS84", "EPSG:32632"),
        (wkt1(2263, "WKT1_ESRI"), "EPSG:2263"),
        (wkt1(31467, "WKT1_ESRI"), "EPSG:31467"),
        ("OGC:CRS84", "EPSG:4326"),
        ("EPSG:4979", "EPSG:4979"),
        ("EPSG:7415", "EPSG:7415"),
        ("ESRI:54009", "ESRI:54009"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_code_is_stored_only_for_an_equivalent_crs(tmp_path, crs, code):
    assert_comes_back(tmp_path / "r.gpkg", crs)
    ((organization, number, definition),) = query(
        tmp_path / "r.gpkg",
        "SELECT organization, organization_coordsys_id, definition FROM gpkg_spatial_ref_sys"
        " JOIN gpkg_geometry_columns USING (srs_id)",
    )
    if code:
        assert f"{organization}:{number}" == code
    else:
        assert organization == "NONE"
        assert definition == "undefined" or "id" not in pyproj.CRS(definition).to_json_dict()


def test_custom_crss_keep_apart(tmp_path):
    systems = [pyproj.CRS(f"+proj=tmerc +lon_0={lon} +ellps=GRS80") for lon in (7.1, 8.3)]
    points(1, systems[0]).to_file(tmp_path / "a.gpkg", layer="trees")
    write(tmp_path / "a.gpkg", ours("cars", crs=systems[1]), ours("surfaces", crs=systems[1]))
    for name, crs in zip(("trees", "cars", "coverage"), (*systems, systems[1]), strict=True):
        assert layer(tmp_path / "a.gpkg", name).crs == crs
    assert query(tmp_path / "a.gpkg", "SELECT count(DISTINCT srs_id) FROM gpkg_geometry_columns") == [(2,)]

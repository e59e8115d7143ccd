"""The one reader gives the same answers whatever an analyst has done to the file."""

import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import geopandas
import pytest
import shapely

from aerialscan.errors import DataError
from aerialscan.results import reader
from aerialscan.results.classes import FORMAT_1, STANDARD
from aerialscan.results.contract import CARS, COVERAGE, CROSSINGS, LAYERS, SURFACES, ZONES
from aerialscan.results.layer import Covered
from aerialscan.results.provenance import Provenance
from aerialscan.results.reader import ResultFile
from tests.results.packages import CRS, ours, points, query, write

MADE_BY = Provenance("segment", "ab12", "0.3.0", 0.0, 10.0, (3, 2, 1), "", "cd34", STANDARD, "CC BY 4.0")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.gpkg"


def test_a_layer_comes_after_its_sources():
    assert all(LAYERS.index(source) < at for at, layer in enumerate(LAYERS) for source in layer.derives_from)


def test_what_made_a_layer_comes_back(path):
    other = replace(MADE_BY, imagery="ef56")
    rows = [
        Covered(shapely.box(0, 0, 9, 9), "a.tif", "../a.tif", pixel_m=0.15, provenance=MADE_BY),
        Covered(None, "b.tif", "../b.tif", pixel_m=0.2, provenance=other),
    ]
    write(path, "cars", ours("surfaces", coverage=rows), ours("zones", settings={"grid_m": 50}))
    result = ResultFile(path)
    assert result.coverage(SURFACES) == result.coverage(CROSSINGS) == rows
    assert result.provenance(SURFACES) == replace(MADE_BY, imagery=None)
    assert (result.provenance(CARS), result.classes) == (Provenance(), STANDARD)
    assert (result.settings(ZONES), result.settings(CARS)) == ({"grid_m": 50}, None)

    query(path, "UPDATE coverage SET classes = '[7', bands = 'red', threshold = 'high'")
    assert ResultFile(path).classes == FORMAT_1
    assert ResultFile(path).provenance(SURFACES).bands is None


def test_names_fields_and_classes_are_normalised(path):
    fields = {"CLASS": [" Street", None], "Area_M2": ["12.5", "n/a"], "Owner": ["Town", "State"]}
    geopandas.GeoDataFrame(fields, geometry=[shapely.box(0, 0, 1, 1)] * 2, crs=CRS).to_file(
        path, layer="Surfaces"
    )
    result = ResultFile(path)
    frame = result.read(SURFACES).fillna({"class": "-", "area_m2": -1, "score": -1})
    assert frame[["class", "area_m2", "score", "owner"]].values.tolist() == [
        ["street", 12.5, -1, "Town"],
        ["-", -1, -1, "State"],
    ]
    assert (result.has_field(SURFACES, "class"), result.has_field(SURFACES, "score")) == (True, False)
    with pytest.raises(DataError, match="has no layer cars: run `aerialscan cars`"):
        result.read(CARS)


def test_somebody_elses_coverage_is_none_of_ours(path):
    points(2).assign(layer="crops").to_file(path, layer="coverage")
    assert (ResultFile(path).has(COVERAGE), ResultFile(path).coverage()) == (False, [])


def test_batches_hold_what_meets_the_box(path, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_FEATURES", 2)
    write(path, ours("cars", 9))
    batches = ResultFile(path).batches(CARS, (2, 0, 6.5, 9))
    assert [batch.geometry.x.tolist() for batch in batches] == [[2, 3], [4, 5], [6]]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("number", [math.inf, math.nan])
def test_batches_refuse_coordinates_that_are_no_numbers(path, number):
    shapes = [shapely.box(0, 0, 9, 9), None, shapely.Polygon(), shapely.box(20, 0, 29, 9)]
    geopandas.GeoDataFrame(geometry=shapes, crs=CRS).to_file(path, layer="surfaces")
    assert [len(batch) for batch in ResultFile(path).batches(SURFACES)] == [2]
    shapes.append(shapely.Polygon([(0, 0), (number, 0), (9, 9)]))
    geopandas.GeoDataFrame(geometry=shapes, crs=CRS).to_file(path, layer="surfaces")
    with pytest.raises(DataError, match="feature 5 has coordinates that are not numbers"):
        list(ResultFile(path).batches(SURFACES))


@pytest.mark.parametrize(
    "name", ["x!b.gpkg", "b;a.gpkg", "Wow!/r.gpkg", 'a "b" \\ c:d!.gpkg', "x.zip!b?#%20.gpkg"]
)
def test_a_path_is_a_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    write(tmp_path / "b.gpkg", ours("cars", 1))
    write(tmp_path / name, ours("cars", 7))
    with closing(sqlite3.connect(name, isolation_level=None)) as db:  # as while QGIS has it open
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("DELETE FROM cars WHERE fid = 1")
        assert len(ResultFile(name).read(CARS)) == len(ResultFile(name).bounds(CARS)) == 6

"""`place` and `parked` are added to `cars` in place, around whatever an analyst has done."""

import sqlite3
from contextlib import closing

import pytest

from aerialscan.api.measure import measure
from aerialscan.results.geopackage import ledger
from aerialscan.results.geopackage.rows import add_spatial_functions
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile
from tests.analysis import drawn
from tests.analysis.drawn import read, save
from tests.analysis.test_kerbs import CARS, STREET


@pytest.fixture
def path(tmp_path):
    """Cars 1 to 11 are at the kerb, 12 and 13 in a lane, and 14 in the lot."""
    path = tmp_path / "town.gpkg"
    drawn.result(path, [STREET, ("parking", drawn.LOT)], [*CARS, drawn.car(*drawn.BAYS[0])])
    cars = read(path, "cars")
    sql(path, "DROP TABLE cars")
    GeoPackage(path).write([Layer("cars", "Point", cars)], overwrite=True)
    return path


def sql(path, *statements):
    with closing(sqlite3.connect(path)) as db, db:
        add_spatial_functions(db)
        return [db.execute(statement).fetchall() for statement in statements][-1]


def state(path):
    with closing(sqlite3.connect(path)) as db:
        return ledger.state(db, "cars"), ledger.fingerprint(db, "cars")


def test_our_own_layer_does_not_look_edited_and_nothing_is_stale(path):
    before = state(path)
    for _ in range(2):
        measure(path, overwrite=True)
        assert (state(path), ResultFile(path).stale()) == (before, [])
    assert before[0] is ledger.State.AS_WRITTEN


def test_rows_keys_fields_and_style_stay(path):
    sql(
        path,
        "DELETE FROM cars WHERE fid IN (2, 5)",
        "INSERT INTO cars (fid, color) VALUES (2, 'no shape')",
        "ALTER TABLE cars ADD COLUMN note TEXT DEFAULT 'seen'",
        "UPDATE layer_styles SET styleQML = 'mine' WHERE f_table_name = 'cars'",
    )
    theirs = "SELECT fid, geom, color, note FROM cars"
    before = sql(path, theirs)
    measure(path)
    assert sql(path, theirs) == before
    assert sql(path, "SELECT styleQML FROM layer_styles WHERE f_table_name = 'cars'") == [("mine",)]
    assert sql(path, "SELECT fid, place FROM cars WHERE place IS NOT 'kerb'") == [
        (2, None),
        (12, "lane"),
        (13, "lane"),
        (14, "lot"),
    ]


def test_corrections_stay_and_count(path):
    measure(path)
    sql(
        path,
        "UPDATE cars SET place = 'Kerb ' WHERE fid IN (12, 13)",
        "UPDATE cars SET parked = 0 WHERE fid = 1",
        "UPDATE cars SET place = 'paving' WHERE fid = 14",
    )
    assert state(path)[0] is ledger.State.EDITED
    assert "kerbs" in map(str, ResultFile(path).stale())
    for _ in range(2):
        totals = measure(path, overwrite=True)
        assert (totals["corrected"], totals["parked"], totals["places"]["kerb"]) == (4, 13, 13)
        assert (totals["kerbs"]["parked"], totals["parking"]["cars"]) == (12, 0)
        assert ResultFile(path).stale() == []
    assert sql(path, "SELECT place, parked FROM cars WHERE fid IN (1, 12)") == [("kerb", 0), ("Kerb ", 1)]

    sql(path, "UPDATE cars SET place = NULL, parked = NULL")
    assert measure(path, overwrite=True)["corrected"] == 0
    assert state(path)[0] is ledger.State.AS_WRITTEN


def test_corrections_survive_saving_the_layer_anew_and_other_values_follow_the_surfaces(path):
    measure(path)
    cars = read(path, "cars")
    cars.loc[11, "place"] = "kerb"
    save(path, "cars", cars[::-1].iloc[:-3])
    sql(path, "DELETE FROM surfaces WHERE class = 'parking'")
    assert measure(path, overwrite=True)["corrected"] == 1
    assert read(path, "cars")["place"].tolist()[:4] == ["other", "lane", "kerb", "kerb"]


def test_a_field_of_the_same_name_with_the_analysts_own_values_is_left_alone(path, caplog):
    sql(path, "ALTER TABLE cars ADD COLUMN Place TEXT", "UPDATE cars SET Place = 'Elm St' WHERE fid < 4")
    for _ in range(2):
        assert measure(path, overwrite=True)["places"]["kerb"] == 11
    assert sql(path, "SELECT Place, count(*) FROM cars GROUP BY 1") == [(None, 11), ("Elm St", 3)]
    assert "rename it" in caplog.text


def test_a_misspelt_place_is_kept_and_named(path, caplog):
    measure(path)
    sql(path, "UPDATE cars SET place = 'curb' WHERE fid = 12")
    assert measure(path, overwrite=True)["places"]["lane"] == 2
    assert sql(path, "SELECT place FROM cars WHERE fid = 12") == [("curb",)]
    assert "curb" in caplog.text

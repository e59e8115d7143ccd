import json
import re
import shutil

import numpy as np
import pytest
import shapely

import aerialscan
from aerialscan import AerialscanError
from aerialscan.pages.study import wording
from aerialscan.results.classes import FORMAT_1, SurfaceClass
from tests.analysis import drawn
from tests.analysis.reviewed import data_of, spotted, true_answers
from tests.pages.studies import CARS, HOSTILE, Study, edit, measured
from tests.pictures.results import box, covered, painted, point, write
from tests.support import ROOT, run


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    halves = drawn.frame([shapely.box(0, 0, 100, 160), shapely.box(100, 0, 300, 160)], Ward=["West", "East"])
    return measured(tmp_path_factory.mktemp("study"), zones=halves)


@pytest.fixture
def result(original, tmp_path):
    return shutil.copy(original[0], tmp_path / "town.gpkg")


def has_imagery(study):
    """The ground of `spotted` is a dark grey, and bare paper is pale."""
    return np.median(study.pixels()) < 160


def test_its_figures_are_those_of_measure(original, result):
    totals, before, study = original[1], result.read_bytes(), Study(result)
    kerbs, lots = totals["kerbs"], totals["parking"]
    assert kerbs["parked"] == 6 and lots["cars"] == 30
    assert study.table("kerbs")["All streets"] == [
        wording.length(kerbs["length_m"]),
        str(kerbs["spaces"]),
        "6",
        f"{kerbs['occupancy']:.0%}",
    ]
    assert study.table("lots")["All lots"] == [str(lots["capacity"]), "30", f"{lots['occupancy']:.0%}"]
    assert study.table("places")["All cars"] == [str(totals["cars"]), "100%", str(totals["parked"])]
    assert study.table("places")["At the kerb"][0] == str(totals["places"]["kerb"])
    assert study.table("surfaces")["Building"][0] == f"{totals['surfaces']['building_m2']} m²"
    assert {name: cells[:2] for name, cells in study.table("zones").items()} == {
        "East": ["50%", "33"],
        "West": ["100%", "4"],
    }
    assert f"room for an estimated {kerbs['spaces']}" in study.first_screen
    assert "no check by a person" in study.first_screen
    assert study.map_names >= {"Main St", "Cross Rd", "Lot 1", "East", "West"}
    assert result.read_bytes() == before


def test_segments_of_one_name_are_summed_and_audited(result):
    kerbs, study = drawn.read(result, "kerbs"), Study(result, min_sidewalk_m=2.5)
    main = kerbs[kerbs["FULLNAME"] != "Cross Rd"]
    assert list(study.table("kerbs")) == ["Main St", "Cross Rd", "All streets"]
    assert study.table("kerbs")["Main St"][1:3] == [str(main["spaces"].sum()), "6"]
    audit = study.table("sidewalks")
    assert audit["Cross Rd"][1:3] == ["0%", "no sidewalk"]
    _, share, width, narrow, _ = audit["Main St"]
    assert (share, narrow) == ("100%", wording.length(main["length_m"].sum() / 2))
    assert width in ("2.4 m", "2.6 m")  # one side has 2 m, and the other 3 m


def test_an_analysts_edits_show_and_null_is_not_zero(result):
    edit(
        result,
        "UPDATE parking SET capacity = 120",
        "UPDATE streets SET FULLNAME = 'New Rd' WHERE fid = 3",
        "DELETE FROM streets WHERE fid = 1",
        "UPDATE kerbs SET parked = NULL, sidewalk_share = NULL WHERE street_fid = 3",
        "UPDATE kerbs SET spaces = 10 WHERE street_fid < 3",
    )
    study = Study(result)
    assert study.table("lots")["Lot 1"] == ["120", "30", "25%"]
    assert study.table("kerbs")["New Rd"] == ["not known"] * 4
    assert study.table("kerbs")["All streets *"][1:] == ["40", "6", "15%"]
    assert study.table("sidewalks")["New Rd"] == ["not known"] * 5


@pytest.mark.parametrize(
    "statements",
    [
        [f"DELETE FROM {layer}" for layer in ("kerbs", "streets", "parking", "zones", "footways")],
        [
            "DELETE FROM coverage",
            "DELETE FROM streets",
            "UPDATE kerbs SET street_fid = NULL, FULLNAME = NULL",
        ],
        [
            "UPDATE kerbs SET length_m = NULL, spaces = 'many', sidewalk_m = NULL",
            "UPDATE parking SET capacity = NULL",
            "UPDATE zones SET cars = NULL, Ward = NULL, building_m2 = 'some'",
            "UPDATE footways SET kind = NULL",
        ],
        [f"UPDATE {layer} SET geom = NULL" for layer in ("kerbs", "streets", "parking", "zones")],
        ["ALTER TABLE kerbs DROP COLUMN sidewalk_share", "ALTER TABLE parking DROP COLUMN cars"],
    ],
    ids=["no rows", "no coverage or names", "no figures", "no shapes", "no fields"],
)
def test_whatever_an_analyst_deleted(statements, result):
    edit(result, *statements)
    study = Study(result)
    assert f"{len(CARS)} cars" in study.first_screen
    assert not re.search(r"\b(nan|inf|None|<NA>)\b(?! seen)", study.text())
    assert "not known" not in study.first_screen.replace("not known how", "")


def test_stale_layers_are_named_and_left_out(result, caplog):
    edit(result, "DELETE FROM cars WHERE fid <= 10")
    study = Study(result)
    assert f"{len(CARS) - 10} cars." in study.first_screen
    assert "parking lots, streets, kerbs and zones are left out" in study.first_screen
    assert not any(map(study.table, ("kerbs", "lots", "zones", "places", "sidewalks")))
    assert "aerialscan measure" in caplog.text


def test_a_field_can_be_named(result):
    assert "b" in Study(result, name_field="CODE").table("kerbs")
    assert (
        "fullname"
        in run("report", result, "-o", result.with_name("b.html"), "--name-field", "x", status=1).stderr
    )


def test_users_text_stays_text(tmp_path):
    path, _ = measured(tmp_path, HOSTILE, zones=drawn.frame([drawn.GROUND], name=[HOSTILE]))
    study = Study(path, title=HOSTILE, credit=HOSTILE)
    assert HOSTILE in study.table("kerbs") and HOSTILE in study.table("zones")
    assert study.text("header/h1") == HOSTILE
    assert "<img" not in study.source and study.source.count("<script") == 1


def test_no_path_or_secret_is_handed_on(tmp_path):
    row = covered(
        box(0, 0, 50, 50), f"{tmp_path}/clients/key=SECRET.tif", model=r"C:\clients\own.onnx", terms="CC0"
    )
    study = Study(write(tmp_path / "r.gpkg", "cars", [point(5, 5)], coverage=[row]))
    assert study.table("models") == {"Finding cars": ["own.onnx", "CC0"]}
    assert not [word for word in ("SECRET", "clients", tmp_path.name) if word in study.source]


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["2024-05-07"], "dated 7 May 2024."),
        (["2024-05", "2023", None], "dated 2023 to May 2024 (some are undated)."),
        ([None], "of no recorded date."),
    ],
)
def test_it_says_when_the_imagery_was_flown(dates, expected, tmp_path):
    rows = [covered(box(0, 0, 50, 50), f"{date}.tif", flown=date) for date in dates]
    assert expected in Study(write(tmp_path / "r.gpkg", "cars", [point(5, 5)], coverage=rows)).first_screen


def test_single_bays_are_one_row(tmp_path):
    bays = [shapely.box(x - 2.8, 76, x + 2.8, 78.2) for x in (20, 26, 32, 50)]
    lots = drawn.frame([drawn.LOT, *bays], Name=["Market", None, None, None, None], capacity=[40, 1, 1, 1, 1])
    study = Study(measured(tmp_path, lots=lots)[0])
    assert study.table("lots") == {
        "Market": ["40", "30", "75%"],
        "Single bays": ["4", "3", "75%"],
        "All lots": ["44", "33", "75%"],
    }
    assert "Outside the marked bays, 3 cars" in study.first_screen


def test_surfaces_alone_with_a_class_of_ones_own(tmp_path):
    classes = FORMAT_1.plus([SurfaceClass("solar_panel", "#00c8ff")]).to_json()
    surfaces = [*drawn.town(), ("solar_panel", shapely.box(10, 110, 50, 140))]
    path = drawn.result(tmp_path / "r.gpkg", surfaces, crs=None, classes=classes)
    totals, study = aerialscan.measure(path, grid_m=100), Study(path)
    assert study.table("surfaces")["Solar panel"] == ["1,200 m²", "4%"]
    assert study.table("kerbs")["All streets"][1:] == [
        str(totals["kerbs"]["spaces"]),
        "not known",
        "not known",
    ]
    assert study.table("lots")["All lots"] == [str(totals["parking"]["capacity"]), "not known", "not known"]
    assert "Solar panel" in study.text(".//table[@id='zones']/thead")
    assert "counted" not in study.first_screen and "N" not in study.text(".//svg/g")


def test_an_unmeasured_result_says_what_to_run(tmp_path):
    path = drawn.result(tmp_path / "r.gpkg", drawn.town(), CARS)
    drawn.save(path, "zones", drawn.frame([drawn.GROUND], name=["The analyst's own"]))
    study = Study(path)
    assert "run aerialscan measure" in study.first_screen and not study.table("zones")


def test_no_cars_is_zero_and_no_ground_is_unknown(tmp_path):
    assert "show 0 cars" in Study(drawn.result(tmp_path / "a.gpkg", cars=[])).first_screen
    blank = write(tmp_path / "b.gpkg", "cars", [], coverage=[covered(None)])
    assert "No ground was scanned" in Study(blank).first_screen


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_results_of_earlier_releases(release, tmp_path):
    path = shutil.copy(ROOT / "tests" / "stored" / f"result-{release}.gpkg", tmp_path / "old.gpkg")
    study = Study(path, no_imagery=True)
    assert f"show {len(drawn.read(path, 'cars'))} cars" in study.first_screen
    assert study.table("lots")["All lots"][1] == str(drawn.read(path, "parking")["cars"].sum())
    assert len(study.table("streets")) == len(drawn.read(path, "streets"))
    assert "An earlier release" in study.text()


@pytest.mark.parametrize("crs", ["EPSG:25832", None])
def test_imagery_that_moved_or_is_gone(crs, tmp_path, caplog):
    path = spotted(tmp_path, crs=crs)
    assert has_imagery(Study(path)) and not has_imagery(Study(path, no_imagery=True))
    moved = (tmp_path / "scene.tif").rename(tmp_path / "moved.tif")
    without = Study(path)
    assert not has_imagery(without) and "no longer at hand" in without.text() and "--image" in caplog.text
    assert has_imagery(Study(path, image=moved))


def test_imagery_of_another_flight_is_not_shown(tmp_path, caplog):
    path = spotted(tmp_path)
    edit(path, "UPDATE coverage SET imagery = 'another'")
    assert not has_imagery(Study(path)) and "has changed" in caplog.text


def test_the_scale_is_true_in_degrees(tmp_path):
    path = drawn.result(tmp_path / "r.gpkg", cars=[drawn.car(20, 80), drawn.car(120, 80)], crs="EPSG:4326")
    study = Study(path)
    columns = np.flatnonzero(painted(study.pixels(), "#1f5fe0").any(0))
    hundred_m_px = np.ptp([part.mean() for part in np.split(columns, [np.diff(columns).argmax() + 1])])
    bar_px = float(study.root.find(".//path[@class='bar']").get("d").split("h")[1].split("v")[0])
    assert study.text(".//svg/g/text") == "20 m"
    assert bar_px == pytest.approx(hundred_m_px / 5, rel=0.01)


def test_a_city_gets_a_closer_look_and_stays_small(tmp_path):
    xy = np.random.default_rng(0).uniform(0, 8000, (20_000, 2))
    cars = [drawn.car(x, y) for x, y in xy]
    study = Study(drawn.result(tmp_path / "r.gpkg", cars=cars, ground=shapely.box(0, 0, 8000, 8000)))
    assert study.text(".//svg/g/text") == "1 km 50 m"
    assert len(study.source) < 3e6


def test_the_reviewed_interval_holds_until_the_cars_change(tmp_path):
    path, page, answers = spotted(tmp_path), tmp_path / "review.html", tmp_path / "answers.json"
    aerialscan.review(path, page)
    answers.write_text(json.dumps(true_answers(data_of(page))))
    figures = aerialscan.review(path, answers=answers)
    interval = f"between {figures['low']} and {figures['high']}"
    assert f"about {figures['estimate']} cars, and very likely {interval}" in Study(path).first_screen
    edit(path, "DELETE FROM cars WHERE fid = 1")
    study = Study(path)
    assert "the cars have changed since" in study.first_screen and "95%" not in study.text()


def test_nothing_is_replaced_unasked_and_never_an_input(tmp_path):
    path, page = spotted(tmp_path), tmp_path / "study.html"
    page.write_text("mine")
    assert "--overwrite" in run("report", path, "-o", page, status=1).stderr and page.read_text() == "mine"
    assert run("report", path, "-o", page, "--overwrite").stdout == f"{page}\n"
    for name in ("r.gpkg", "scene.tif"):
        (link := tmp_path / f"{name}.html").hardlink_to(tmp_path / name)
        assert "one of the inputs" in run("report", path, "-o", link, "--overwrite", status=2).stderr


@pytest.mark.parametrize(
    "wrong",
    [
        {"result": 3},
        {"result": "scene.tif"},
        {"output": "study.pdf"},
        {"output": None},
        {"title": 1},
        {"name_field": 1},
        {"name_field": [1]},
        {"min_sidewalk_m": "wide"},
        {"min_sidewalk_m": float("nan")},
        {"image": "gone.tif"},
        {"image": ROOT / "examples" / "town.tif"},
        {"image": "scene.tif", "no_imagery": True},
    ],
    ids=str,
)
def test_a_wrong_call_writes_nothing(wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AerialscanError):
        aerialscan.report(**{"result": spotted(tmp_path), "output": "study.html"} | wrong)
    assert not list(tmp_path.glob("study.*"))

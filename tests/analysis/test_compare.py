import datetime
import os
from pathlib import Path

import numpy as np
import pytest
import shapely
from shapely import affinity, box

from aerialscan import AerialscanError
from aerialscan.analysis.dates.order import by_date
from aerialscan.api.compare import compare
from tests.analysis import drawn
from tests.analysis.drawn import PARKED, car, frame, moved, read, save


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"


@pytest.fixture
def date(tmp_path):
    return lambda name, cars, surfaces=None, **how: drawn.result(
        tmp_path / f"{name}.gpkg", surfaces, cars, **how
    )


def test_usage_on_common_places_across_crs_and_shift(date, out, totals):
    shifted_town = [(name, affinity.translate(shape, 0, 3)) for name, shape in drawn.town()]
    first = date("a", [*PARKED[:30], car(20, 78)], drawn.town())
    second = date("b", moved(PARKED[20:], 0, 3), shifted_town, crs="EPSG:4326")
    third = date("c", [], crs="EPSG:2249", ground=box(0, 0, 110, 160))
    summary = totals("compare", first, second, third, "-o", out, "--dates", "2019,2021,2023")
    assert [each["occupancy"] for each in summary["dates"]] == [0.75, 0.5, None]
    usage = read(out, "usage")
    assert usage.crs == drawn.UTM
    assert usage.groupby("place")["date"].agg(list).tolist() == [["2019", "2021", "2023"]] * 5
    lot = usage[usage["kind"] == "parking"]
    assert lot["cars"].fillna(-1).tolist() == [30, 20, -1]
    assert lot[["capacity", "mean_cars", "peak_cars"]].to_numpy().tolist() == [[40, 25, 30]] * 3
    street = usage[(usage["kind"] == "street") & (usage["peak_cars"] == 1)]
    assert street["cars"].tolist() == [1, 0, 0]
    assert street["occupancy"].iloc[0] == pytest.approx(1 / 32, abs=0.002)


def test_lot_of_any_date_is_counted_on_all(date, out, run):
    run("compare", date("a", PARKED[:4], []), date("b", PARKED[:9], [("parking", drawn.LOT)]), "-o", out)
    assert read(out, "usage")[["date", "cars"]].to_numpy().tolist() == [["1", 4], ["2", 9]]


def test_surveyed_lots_keep_name_and_capacity(date, out, tmp_path, run):
    lots = save(
        tmp_path / "lots.gpkg", "lots", frame([drawn.LOT], "EPSG:3857", Name=["O'Neill"], capacity=[50])
    )
    run("compare", date("a", PARKED[:5]), date("b", PARKED), "-o", out, "--lots", lots)
    assert read(out, "usage")[["place", "occupancy"]].to_numpy().tolist() == [
        ["O'Neill", 0.1],
        ["O'Neill", 0.8],
    ]


def test_stays_lie_where_the_first_date_has_them(date, out, totals):
    summary = totals("compare", date("a", PARKED[:30]), date("b", moved(PARKED[10:], 2, 0)), "-o", out)
    assert summary["dates"][1]["shift_m"] == pytest.approx(2, abs=0.1)
    assert (summary["stays"], summary["dates"][1]["turnover"]) == (20, 0.333)
    points = shapely.get_coordinates(read(out, "stays").to_crs(drawn.METRES).geometry)
    assert points == pytest.approx(np.array(drawn.BAYS[10:30]), abs=0.01)


def test_runs_follow_the_calendar_and_break_at_a_gap(date, out, run):
    always, twice = car(10, 10, "red"), car(50, 50, "blue")
    dates = {
        "2020-05": [always, twice],
        "2020-01": [always, twice],
        "2020-03": [always],
        "2020-04": [always, twice],
    }
    paths = [date(name, cars, crs=None) for name, cars in dates.items()]
    table = run("compare", *paths, "-o", out, "--dates", ", ".join(dates)).stdout
    assert "2 stays, 1 of them on all dates" in table
    stays = read(out, "stays")[["first_date", "last_date", "dates", "color"]]
    assert stays.to_numpy().tolist() == [["2020-01", "2020-05", 4, "red"], ["2020-04", "2020-05", 2, "blue"]]


def test_refusals(town, date, out, run):
    def error(*arguments, status):
        return run("compare", town, *arguments, "-o", out, status=status).stderr

    assert "two or more" in error(status=2)
    assert "--dates needs 2" in error(town, "--dates", "2020,2020", status=2)
    only_one_kind = date("roofs", None, drawn.town()), date("cars", PARKED)
    assert "no layer cars" in run("compare", *only_one_kind, "-o", out, status=1).stderr
    assert "only some have a CRS" in error(date("pixels", PARKED, crs=None), status=1)
    assert "shares no ground" in error(date("far", [], ground=box(900, 0, 999, 99)), status=1)
    assert not out.exists()
    error(town, status=0)
    assert "--overwrite" in error(town, status=1)
    error(town, "--overwrite", status=0)


@pytest.mark.parametrize("shift_m", [(6, 0), (-30, 40)])
def test_large_shift_is_no_turnover(date, out, shift_m):
    later = date("b", moved(PARKED, *shift_m), ground=affinity.translate(drawn.GROUND, *shift_m))
    last = compare([date("a", PARKED, drawn.town()), later], out)["dates"][1]
    assert last["shift_m"] == pytest.approx(np.hypot(*shift_m), abs=0.1)
    assert (last["turnover"], last["occupancy"]) == (0, 1)


def test_unknown_shift_gives_no_turnover(date, out, totals):
    last = totals("compare", date("a", PARKED), date("b", moved(PARKED, -80, 0)), "-o", out)["dates"][1]
    assert (last["shift_m"], last["turnover"], last["stayed"]) == (None, None, None)


MADE = {"model": "cars", "version": "0.3.0", "model_digest": "aa", "threshold": 0.5}
OLD = {"model": "cars", "version": "0.2.0"}


@pytest.mark.parametrize(
    ("one", "other", "named"),
    [
        (MADE, MADE | {"model": "mine", "model_digest": "bb"}, "models cars and mine"),
        (MADE, MADE | {"model_digest": "bb"}, "two models of one name"),
        (MADE, MADE | {"threshold": 0.3}, "thresholds 0.5 and 0.3"),
        (MADE, OLD, "releases 0.3.0 and 0.2.0"),
        (OLD, OLD | {"model": "open"}, "models cars and open"),
    ],
)
def test_results_made_differently_are_compared_only_on_request(date, out, run, one, other, named):
    call = [
        "compare",
        date("a", PARKED, **one),
        date("b", PARKED, **one),
        date("c", PARKED, **other),
        "-o",
        out,
    ]
    error = run(*call, status=1).stderr
    assert named in error and "aerialscan cars --overwrite" in error and "--allow-mixed" in error
    assert not out.exists()
    assert named in run(*call, "--allow-mixed").stderr


@pytest.mark.parametrize(("one", "other"), [(OLD, OLD), (MADE, MADE | {"model": "renamed"}), (MADE, {})])
def test_results_made_alike_are_compared(date, out, one, other):
    assert compare([date("a", PARKED, **one), date("b", PARKED, **other)], out)["stays"] == len(PARKED)


@pytest.mark.parametrize(
    "in_order",
    [
        ["2024-4-12", "2024-10-3"],
        ["2024/4/12", "2024/10/03"],
        ["2023", "2024-2", "20240301"],
        ["2024-4-12 9:05", "2024-04-12T10:00"],
        ["2024-04-12T09:00+02:00", "2024-04-12T08:00Z"],
        ["12.4.2024", "3.10.2024"],
        ["25/4/2024", "3/10/2024"],
        ["4/25/2024", "10/3/2024"],
        ["October 2023", "Apr 2024"],
        [datetime.date(2024, 4, 12), datetime.date(2024, 10, 3)],
    ],
)
def test_dates_are_sorted_with_their_files(in_order):
    paths = [Path(f"{number}.gpkg") for number in range(len(in_order))]
    expected = list(zip(map(str, in_order), paths, strict=True))
    assert list(by_date(paths[::-1], in_order[::-1]).items()) == expected


def test_names_keep_their_order_and_doubtful_dates_are_refused():
    paths = [Path("a"), Path("b"), Path("c")]
    assert list(by_date(paths, ["spring", "autumn", "2020"])) == ["spring", "autumn", "2020"]
    with pytest.raises(AerialscanError, match="year first"):
        by_date(paths, ["2/2/2024", "1/3/2024", "3/1/2024"])


def test_output_is_never_an_input(date, tmp_path, run):
    first, second = date("a", PARKED), date("b", PARKED)
    lots = save(tmp_path / "lots.gpkg", "usage", frame([drawn.LOT]))
    os.link(first, tmp_path / "link.gpkg")
    before = [path.read_bytes() for path in (first, second, lots)]
    for output in (second, lots, tmp_path / "link.gpkg"):
        call = ["compare", first, second, "--lots", f"{lots}:usage", "-o", output, "--overwrite"]
        assert "one of the inputs" in run(*call, status=2).stderr
    assert [path.read_bytes() for path in (first, second, lots)] == before


def test_several_lots_count_and_those_that_no_date_saw_are_left_out(date, out):
    lots = [
        frame([box(900, 0, 950, 50), box(120, 100, 170, 108)]),
        frame([box(120, 108, 170, 120)], "EPSG:4326"),
    ]
    assert compare([date("a", PARKED[:25]), date("b", PARKED)], out, lots=lots)["places"] == 2
    usage = read(out, "usage")[["place", "cars"]].to_numpy().tolist()
    assert usage == [["lot 2", 20], ["lot 2", 20], ["lot 3", 5], ["lot 3", 20]]


@pytest.mark.parametrize(
    "wrong",
    [
        {"results": "a.gpkg"},
        {"results": [1, 2]},
        {"results": None},
        {"output": None},
        {"dates": "12"},
        {"overwrite": "no"},
        {"allow_mixed": "no"},
    ],
)
def test_wrong_types_raise_our_error(town, out, wrong):
    with pytest.raises(AerialscanError):
        compare(**{"results": [town, town], "output": out} | wrong)

import numpy as np
import pytest
import shapely
from shapely import affinity, box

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
    assert "no layer cars" in error(date("roofs", None, drawn.town()), status=1)
    assert "only some have a CRS" in error(date("pixels", PARKED, crs=None), status=1)
    assert "shares no ground" in error(date("far", [], ground=box(900, 0, 999, 99)), status=1)
    assert not out.exists()
    error(town, status=0)
    assert "--overwrite" in error(town, status=1)
    error(town, "--overwrite", status=0)

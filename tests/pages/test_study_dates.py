import pytest
import shapely

import aerialscan
from tests.analysis import drawn
from tests.analysis.drawn import PARKED
from tests.analysis.reviewed import spotted
from tests.pages.studies import HOSTILE, Study, city_streets, edit

NEW = shapely.box(30, 110, 40, 118)


@pytest.fixture
def compared(tmp_path):
    surfaces = [drawn.town(), [*drawn.town(), ("building", NEW)], None]
    cars = [PARKED[:30], PARKED[10:], PARKED[20:]]
    paths = [drawn.result(tmp_path / f"{n}.gpkg", surfaces[n], cars[n], model="own") for n in range(3)]
    output = tmp_path / "dates.gpkg"
    return output, aerialscan.compare(paths, output, dates=["spring", HOSTILE, "autumn"])


def test_its_figures_are_those_of_compare(compared):
    path, totals = compared
    study, (first, second, third) = Study(path), totals["dates"]
    assert study.table("dates") == {
        "spring": ["30", f"{first['occupancy']:.0%}", "", ""],
        HOSTILE: ["30", f"{second['occupancy']:.0%}", "20", f"{second['turnover']:.0%}"],
        "autumn": ["20", f"{third['occupancy']:.0%}", "20", "0%"],
    }
    assert study.table("usage")["lot 1"][1:4] == ["30", "30", "20"]
    assert study.table("changes")[HOSTILE] == ["1", "80 m²", "0", "0 m²"]
    assert study.table("changes")["autumn"] == ["not known"] * 4
    assert study.table("models")["Finding cars"][0] == "own"
    assert "1 appeared (80 m²)" in study.first_screen and "<img" not in study.source
    assert path.parent.name not in study.source


def test_corrections_show_and_unsettle_the_turnover(compared):
    path, _ = compared
    edit(path, "DELETE FROM changes", "DELETE FROM stays WHERE last_date != 'autumn'")
    study = Study(path)
    assert study.table("dates")[HOSTILE][2:] == ["10", "not known"]
    assert study.table("changes")[HOSTILE] == ["0", "0 m²", "0", "0 m²"]
    assert "No building was seen" in study.first_screen


def test_a_comparison_by_an_earlier_release_has_no_turnover(compared):
    path, _ = compared
    edit(path, "DELETE FROM changes", "DROP TABLE aerialscan_layers")
    study = Study(path)
    assert list(study.table("dates")) == ["spring", HOSTILE, "autumn"]
    assert study.table("dates")["autumn"][2:] == ["20", "not known"]
    assert "Whether buildings came or went is not known" in study.first_screen


def test_maps_have_the_last_dates_street_names(compared):
    path, _ = compared
    aerialscan.measure(last := path.with_name("2.gpkg"), streets=city_streets())
    assert "Main St" in Study(path).map_names
    last.unlink()
    drawn.result(last, cars=[drawn.car(5000, 0)], ground=shapely.box(4990, -10, 5010, 10))
    assert "lot 1" in Study(path).map_names  # another place has taken that file's name


def test_maps_lie_on_the_last_dates_imagery_while_its_result_is_there(tmp_path):
    paths = [spotted(tmp_path, name) for name in ("a.gpkg", "b.gpkg")]
    aerialscan.compare(paths, output := tmp_path / "dates.gpkg")
    assert Study(output).pixels().mean() < 160
    paths[1].unlink()
    assert Study(output).pixels().mean() > 200

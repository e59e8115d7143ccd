import numpy as np
import pytest
import shapely
from shapely import affinity, box

from aerialscan.api.compare import compare
from aerialscan.results.reader import ResultFile
from tests.analysis import drawn
from tests.analysis.drawn import PARKED, car, moved, read, save

HOUSES = [
    box(x, y, x + wide, y + 9)
    for x, y, wide in [(12, 12, 14), (47, 20, 11), (70, 52, 16), (120, 15, 12), (160, 45, 18), (25, 125, 13)]
]
TERRACE = [box(20 + 7 * number, 95, 27 + 7 * number, 105) for number in range(5)]
STREETS = drawn.town()[0]
NEW = box(130, 110, 138, 117)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"


@pytest.fixture
def date(tmp_path):
    def date(name, roofs, shift_m=(0, 0), streets=(STREETS,), ground=drawn.GROUND, **how):
        surfaces = [*streets, *(("building", roof) for roof in roofs)]
        surfaces = [(kind, affinity.translate(shape & ground, *shift_m)) for kind, shape in surfaces]
        surfaces = [(kind, shape) for kind, shape in surfaces if not shape.is_empty]
        return drawn.result(
            tmp_path / f"{name}.gpkg", surfaces, ground=affinity.translate(ground, *shift_m), **how
        )

    return date


def changes(out):
    return sorted(read(out, "changes")[["change", "area_m2"]].itertuples(index=False, name=None))


def test_buildings_are_compared_without_cars(date, out, totals):
    paths = date("a", HOUSES), date("b", [*HOUSES, NEW], crs="EPSG:4326"), date("c", [*HOUSES[1:], NEW])
    summary = totals("compare", *paths, "-o", out, "--dates", "2019,2021,2023")
    assert summary["layers"] == ["changes"] and summary["stays"] is None
    assert summary["changes"] == {"built": 1, "demolished": 1, "built_m2": 56, "demolished_m2": 126}
    assert [(row["built_m2"], row["demolished_m2"]) for row in summary["dates"]] == [
        (None, None),
        (56, 0),
        (0, 126),
    ]
    stored = ResultFile(out).settings("changes")["dates"]
    assert [(row["result"], row["changes_known"]) for row in stored[:2]] == [
        ("a.gpkg", False),
        ("b.gpkg", True),
    ]
    found = read(out, "changes")
    assert found[["change", "date"]].to_numpy().tolist() == [["built", "2021"], ["demolished", "2023"]]
    assert shapely.hausdorff_distance(found.to_crs(drawn.METRES).geometry, [NEW, HOUSES[0]]).max() < 0.05


def test_table_has_only_the_columns_of_what_was_compared(date, out, run):
    table = run("compare", date("a", HOUSES, crs=None), date("b", [*HOUSES, NEW], crs=None), "-o", out).stdout
    assert table.split("\n")[0].split() == ["date", "file", "shift_m", "built_m2", "demolished_m2"]
    assert "1 built (56 m2), 0 demolished (0 m2)" in table


@pytest.mark.parametrize("shift_m", [(0.4, 0), (4, -3), (-30, 41)])
@pytest.mark.parametrize("streets", [(), (STREETS,)])
def test_shift_is_no_change_and_roofs_lie_where_their_image_has_them(date, out, shift_m, streets):
    paths = date("a", HOUSES, streets=streets), date("b", [*HOUSES, NEW], shift_m, streets)
    assert compare(paths, out)["dates"][1]["shift_m"] == pytest.approx(np.hypot(*shift_m), abs=0.3)
    (shape,) = read(out, "changes").to_crs(drawn.METRES).geometry
    assert shapely.hausdorff_distance(shape, affinity.translate(NEW, *shift_m)) < 0.05


def test_streets_alone_tell_the_shift(date, out):
    summary = compare([date("a", []), date("b", HOUSES, (7, 9))], out)
    assert summary["dates"][1]["shift_m"] == pytest.approx(np.hypot(7, 9), abs=0.3)
    assert summary["changes"]["built"] == len(HOUSES)


def test_parts_of_a_mosaic_have_their_own_shift(date, out):
    def two_towns(north_m):
        return [
            affinity.translate(roof, east, side * north_m)
            for roof in HOUSES
            for east, side in ((0, 1), (600, -1))
        ]

    how = {"streets": (), "ground": box(0, 0, 800, 160)}
    assert (
        compare([date("a", two_towns(0), **how), date("b", two_towns(8), **how)], out)["changes"]["built"]
        == 0
    )


def test_shift_beyond_the_search_leaves_changes_unknown(date, out, run):
    many = [affinity.translate(roof, east, 0) for roof in HOUSES for east in (0, 200, 410)]
    how = {"streets": (), "ground": box(0, 0, 620, 160)}
    outcome = run("compare", date("a", many, **how), date("b", many, (90, 0), **how), "-o", out)
    assert "building changes unknown" in outcome.stdout and "align the images" in outcome.stderr
    assert changes(out) == []


def test_a_house_gone_and_a_like_one_new_are_no_shift(date, out):
    compare([date("a", [NEW], streets=()), date("b", [affinity.translate(NEW, 30, 0)], streets=())], out)
    assert changes(out) == [("built", 56), ("demolished", 56)]


TOWER = box(120, 100, 150, 130)
BLOCK = TOWER - box(129, 109, 141, 121)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param([TOWER], [affinity.translate(TOWER, 6, 0)], [], id="tower leans"),
        pytest.param([TOWER], [TOWER.buffer(1.5, join_style="mitre")], [], id="outline swells"),
        pytest.param([BLOCK], [TOWER], [], id="yard flips"),
        pytest.param([], [box(130, 110, 135, 115)], [], id="shed"),
        pytest.param([TOWER], [TOWER, box(150, 100, 155, 110)], [("built", 50)], id="extension"),
        pytest.param([TOWER], [TOWER, box(151.5, 100, 158.5, 106)], [("built", 42)], id="neighbour"),
        pytest.param(TERRACE, TERRACE[1:], [("demolished", 70)], id="end of a terrace"),
        pytest.param(TERRACE[:2] + TERRACE[3:], TERRACE, [("built", 70)], id="gap in a terrace"),
    ],
)
def test_what_counts_as_a_change(date, out, before, after, expected):
    compare([date("a", HOUSES + before), date("b", HOUSES + after)], out)
    found = changes(out)
    assert [name for name, _ in found] == [name for name, _ in expected]
    assert [area for _, area in found] == pytest.approx([area for _, area in expected], abs=2)


@pytest.mark.parametrize(("score", "expected"), [(0.6, []), (0.9, [0.9]), (None, [1])])
def test_doubtful_roof_is_no_change(date, out, score, expected):
    later = date("b", [*HOUSES, NEW])
    save(later, "surfaces", read(later, "surfaces").assign(score=score))
    compare([date("a", HOUSES), later], out)
    assert read(out, "changes")["score"].tolist() == expected


def test_roof_under_the_other_scans_least_area_is_no_change(date, out):
    compare([date("a", HOUSES, min_area_m2=80.0), date("b", [*HOUSES, NEW], min_area_m2=10.0)], out)
    assert changes(out) == []


def test_only_ground_that_both_dates_scanned_can_change(date, out):
    west, east = box(0, 0, 168, 160), box(18, 0, 200, 160)
    compare([date("a", HOUSES, ground=west), date("b", [*HOUSES, NEW], ground=east)], out)
    assert changes(out) == [("built", 56)]


def test_changes_are_unknown_without_common_ground(date, out):
    corner = box(0, 0, 60, 60)
    summary = compare(
        [date("a", HOUSES, ground=corner), date("b", HOUSES, ground=drawn.GROUND - corner)], out
    )
    assert summary["changes"] is None and summary["dates"][1]["built_m2"] is None


def test_each_layer_skips_the_dates_that_lack_it(date, out, tmp_path):
    only_cars = drawn.result(tmp_path / "b.gpkg", None, PARKED[:20])
    summary = compare([date("a", HOUSES, cars=PARKED), only_cars, date("c", [*HOUSES, NEW])], out)
    assert [(row["stayed"], row["built_m2"]) for row in summary["dates"]] == [
        (None, None),
        (20, None),
        (None, 56),
    ]


def test_buildings_tell_the_shift_where_no_car_stayed(date, out):
    later = date("b", HOUSES, (9, 0), cars=moved([car(30, 78, "red"), car(70, 82, "red")], 9, 0))
    last = compare([date("a", HOUSES, cars=PARKED), later], out)["dates"][1]
    assert (last["turnover"], last["shift_m"]) == (1, pytest.approx(9, abs=0.3))


def test_layers_of_an_earlier_comparison_do_not_pass_for_this_one(date, out):
    compare([date("a", HOUSES, cars=PARKED), date("b", HOUSES, cars=PARKED)], out)
    compare([date("c", HOUSES), date("d", HOUSES)], out, overwrite=True)
    assert read(out, "stays").empty


def test_own_layer_named_changes_is_left_alone_when_only_cars_are_compared(tmp_path, out):
    save(out, "changes", drawn.frame([NEW], note=["mine"]))
    compare([drawn.result(tmp_path / f"{name}.gpkg", None, PARKED) for name in "ab"], out)
    assert read(out, "changes")["note"].tolist() == ["mine"]


def test_lots_need_cars(date, out, tmp_path, run):
    lots = save(tmp_path / "lots.gpkg", "lots", drawn.frame([drawn.LOT]))
    call = ["compare", date("a", HOUSES), date("b", HOUSES), "--lots", lots, "-o", out]
    assert "no layer cars" in run(*call, status=1).stderr

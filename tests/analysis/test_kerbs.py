"""A street of 10 m runs east from (0, 80) to (200, 80). A side street may leave it northwards."""

import numpy as np
import pytest
import shapely
from shapely import LineString, MultiLineString, Point, box

from aerialscan.api.measure import measure
from aerialscan.errors import DataError
from aerialscan.results.classes import STANDARD
from tests.analysis import drawn
from tests.analysis.drawn import frame, read, save

STREET, SIDE_STREET = ("street", box(0, 75, 200, 85)), ("street", box(96, 85, 104, 160))
EASTWARD = LineString([(0, 80), (200, 80)])
NORTH_ROW = [drawn.car(20 + 6 * n, 83.9, orientation=270) for n in range(8)]
SOUTH_ROW = [drawn.car(120 + 6 * n, 76.1, orientation=90) for n in range(3)]
DRIVING = [drawn.car(40, 81.2, orientation=270), drawn.car(160, 78.3, orientation=90)]
CARS = NORTH_ROW + SOUTH_ROW + DRIVING
SPACES = 34
"""In 200 m."""


@pytest.fixture
def study(tmp_path):
    """Measures a drawn result, and gives its path and totals. Shapes among the options are drawn too."""

    def study(surfaces=(STREET,), cars=CARS, crs=drawn.UTM, crossings=None, ground=drawn.GROUND, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.gpkg"
        drawn.result(path, surfaces, cars, crs, ground)
        if crossings:
            save(path, "crossings", frame(crossings))
        options = {key: frame(given) if isinstance(given, list) else given for key, given in options.items()}
        return path, measure(path, **options)

    return study


def sides(path, field):
    return read(path, "kerbs")[field].fillna(-1).tolist()


def places(path):
    return read(path, "cars")["place"].tolist()


@pytest.mark.parametrize("crs", [drawn.UTM, "EPSG:2249", "EPSG:4326", None])
def test_parked_cars_are_told_from_moving_ones_in_any_crs(study, crs):
    path, totals = study(crs=crs)
    assert places(path) == ["kerb"] * 11 + ["lane"] * 2
    assert read(path, "cars")["parked"].tolist() == [True] * 11 + [False] * 2
    assert sum(totals["places"].values()) == totals["cars"] == 13
    assert totals["kerbs"] == {"sides": 2, "length_m": 400, "spaces": 68, "parked": 11, "occupancy": 0.162}


def test_driving_side_changes_nothing(study):
    turned = [car | {"orientation": car["orientation"] + 180} for car in CARS]
    assert places(study(cars=turned)[0]) == places(study()[0])


def test_queue_at_a_junction_is_not_parked(study):
    queue = [drawn.car(102, 90 + 6 * n, orientation=180) for n in range(4)]
    assert places(study([STREET, SIDE_STREET], queue)[0]) == ["lane"] * 4


def test_tight_row_beyond_a_cycle_lane_is_parked_but_a_loose_one_is_not(study):
    tight, loose = (
        [drawn.car(x + step_m * n, 81, orientation=270) for n in range(5)]
        for x, step_m in ((20, 5.8), (120, 7.5))
    )
    assert places(study(cars=tight + loose)[0]) == ["kerb"] * 5 + ["lane"] * 5


def test_queue_between_two_parked_rows_is_not_parked(study):
    rows = [drawn.car(20 + 6 * n, y, orientation=90) for y in (76.1, 83.9, 80) for n in range(5)]
    assert places(study(cars=rows)[0]) == ["kerb"] * 10 + ["lane"] * 5


def test_one_car_makes_no_spaces_on_a_side_without_room(study):
    cars = [drawn.car(x, y, orientation=90) for x, y in ((50, 78.1), (56, 78.1), (150, 81.9))]
    path, _ = study([("street", box(0, 77, 200, 83))], cars, streets=[EASTWARD])
    assert (sides(path, "spaces"), sides(path, "parked")) == ([0, SPACES], [1, 2])


@pytest.mark.parametrize(
    "cars", [[], [drawn.car(50, 83.9, orientation=np.nan), drawn.car(90, 80, orientation=np.nan)]]
)
@pytest.mark.parametrize("surfaces", [[STREET], [], None])
def test_no_cars_no_streets_or_no_orientations(study, surfaces, cars):
    bay = box(150, 83, 156, 85)
    path, totals = study(
        surfaces, cars, streets=[EASTWARD], lots=[bay], no_parking=[Point(9, 85), bay, bay.boundary]
    )
    assert sum(totals["places"].values()) == len(cars)
    if cars and surfaces != []:
        assert places(path) == ["kerb", "lane"]
    assert read(path, "kerbs")["spaces"].isna().all() == (surfaces == [])


def test_cars_off_the_street_take_the_surface_beneath_them(tmp_path):
    ground = [
        STREET,
        ("parking", drawn.LOT),
        ("paving", box(10, 85, 14, 100)),
        ("building", box(10, 10, 40, 30)),
    ]
    cars = [drawn.car(*xy) for xy in (drawn.BAYS[0], (12, 88), (25, 20), (25, 29.5), (70, 40))]
    path = drawn.result(tmp_path / "town.gpkg", ground, cars, classes=STANDARD.to_json())
    assert measure(path)["parked"] == 5
    assert places(path) == ["lot", "paving", "roof", "paving", "other"]


def test_cars_on_ground_that_was_not_segmented_have_no_place(study):
    ground = {"cars": drawn.GROUND, "surfaces": box(0, 60, 200, 100)}
    path, totals = study(cars=[*CARS, drawn.car(50, 20)], ground=ground)
    assert read(path, "cars").loc[13, ["place", "parked"]].isna().all()
    assert totals["places"]["unknown"] == 1


def test_marked_bays_beside_the_street_are_kerb_and_no_lot(study):
    bays = [("parking", box(20, 85, 50, 87.2)), ("parking", box(120, 70, 170, 75))]
    cars = [drawn.car(23, 86.1, orientation=90), drawn.car(131, 72.5), drawn.car(133.5, 72.5)]
    path, totals = study([STREET, *bays], cars, streets=[EASTWARD])
    assert (sides(path, "parked"), totals["parking"]["lots"]) == ([1, 2], 0)
    assert sides(path, "spaces") == pytest.approx([SPACES, 150 // 5.8 + 20], abs=1)


def test_row_that_the_model_left_out_of_the_street_is_at_the_kerb(study):
    path, _ = study([("street", STREET[1] - box(17, 82.8, 65, 86))])
    assert places(path) == ["kerb"] * 11 + ["lane"] * 2


def test_sliver_under_one_car_is_no_lot(study):
    path, totals = study([STREET, ("parking", box(50, 120, 53, 126))], [drawn.car(51.5, 123)])
    assert (totals["parking"]["lots"], places(path)) == (0, ["paving"])


def test_driveways_that_the_model_took_for_street_or_bays_are_no_kerb(study):
    ground = [STREET, ("street", box(50, 85, 53.2, 120)), ("parking", box(120, 85, 125, 91))]
    path, _ = study(ground, [drawn.car(51.3, 110), drawn.car(122.5, 88)])
    assert places(path) == ["paving", "paving"]


def test_junctions_and_crossings_have_no_spaces(study):
    path, _ = study([STREET, SIDE_STREET], streets=[EASTWARD])
    assert sides(path, "spaces") == [2 * (91 // 5.8), SPACES]
    path, _ = study(crossings=[box(98, 75, 102, 85)])
    assert sides(path, "spaces") == pytest.approx([2 * (93 // 5.8)] * 2, abs=2)


def test_narrow_street_has_spaces_only_where_its_cars_are(study):
    cars = [drawn.car(50, 78.1, orientation=90)]
    path, _ = study([("street", box(0, 77, 200, 83))], cars, streets=[EASTWARD])
    assert sides(path, "spaces") == [0, SPACES]


@pytest.mark.parametrize(
    ("shape", "spaces"),
    [
        (LineString([(100, 86), (200, 86)]), [17, SPACES]),
        (LineString([(100, 80.5), (200, 80.5)]), [17, 17]),
        (box(100, 83, 200, 85), [17, SPACES]),
        (box(100, 60, 200, 100), [17, 17]),
        (Point(100, 74), [SPACES, 32]),
        (shapely.GeometryCollection([Point(100, 74), box(100, 83, 200, 85)]), [17, 32]),
        (Point(100, 40), [SPACES, SPACES]),
    ],
)
def test_no_parking_takes_spaces_from_its_own_side(study, shape, spaces):
    assert sides(study(streets=[EASTWARD], no_parking=[shape])[0], "spaces") == spaces


def test_cars_where_parking_is_forbidden_count_but_make_no_spaces(study):
    path, _ = study(streets=[EASTWARD], no_parking=[box(0, 82, 200, 90)])
    assert [sides(path, field)[0] for field in ("spaces", "parked", "occupancy")] == [0, 8, -1]


@pytest.mark.parametrize(
    "line",
    [
        LineString([(0, 83.5), (200, 83.5)]),
        LineString([(0, 72), (200, 78)]),
        LineString([(-300, 81), (500, 81)]),
        MultiLineString([[(0, 81), (90, 81)], [(200, 81), (90, 81)]]),
        MultiLineString([[(0, 81), (99.5, 81)], [(200, 81), (100, 81)]]),
    ],
)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_rows_follow_the_citys_lines_wherever_they_are_drawn(study, line, is_reversed):
    line = line.reverse() if is_reversed else line
    path, _ = study(streets=frame([line], "EPSG:4326", Street=["Elm St"], ID=[7], Side=["x"]))
    kerbs = read(path, "kerbs")
    assert kerbs[["Street", "ID", "street_Side"]].to_numpy().tolist() == [["Elm St", 7, "x"]] * 2
    assert kerbs["parked"].tolist() == ([3, 8] if is_reversed else [8, 3])
    assert kerbs["spaces"].tolist() == pytest.approx([SPACES] * 2, abs=1)
    assert read(path, "streets")["width_m"].tolist() == pytest.approx([10], abs=0.1)


def test_lines_without_a_street_are_null_and_those_off_the_scan_are_left_out(study):
    lines = [EASTWARD, LineString([(0, 20), (200, 20)]), LineString([(0, 900), (200, 900)])]
    path, totals = study(streets=lines)
    assert sides(path, "spaces") == [SPACES, SPACES, -1, -1]
    assert sides(path, "parked") == [8, 3, -1, -1]
    assert read(path, "streets")["cars"].fillna(-1).tolist() == [13, -1]
    assert totals["left_out"]["streets_not_scanned"] == totals["left_out"]["streets_not_found"] == 1


@pytest.mark.parametrize("ys", [(80, 80), (78, 82), (80, 87)])
def test_two_lines_on_one_street_count_its_kerbs_once(study, ys):
    _, totals = study(streets=[LineString([(0, y), (200, y)]) for y in ys])
    assert (totals["kerbs"]["spaces"], totals["kerbs"]["parked"]) == (2 * SPACES, 11)


def test_cars_alone_are_placed_by_the_citys_lines(study):
    path, totals = study(None, [*CARS, drawn.car(50, 20)], streets=[LineString([(0, 81), (200, 81)])])
    assert places(path)[:13] == ["kerb"] * 11 + ["lane"] * 2
    assert (sides(path, "parked"), totals["places"]["unknown"]) == ([8, 3], 1)
    assert read(path, "streets")["width_m"].isna().all()


def test_surfaces_alone_give_spaces_and_no_counts(study):
    path, totals = study(cars=None)
    assert (sides(path, "spaces"), sides(path, "parked"), totals["places"]) == ([SPACES] * 2, [-1, -1], None)


@pytest.mark.parametrize("shift_m", [(0, -1.2), (0, 1.2), (1, 0.7)])
@pytest.mark.parametrize("surfaces", [[STREET], None])
def test_surveyed_bays_off_the_imagery_get_their_own_car_once(study, shift_m, surfaces):
    bays = [box(17 + 6 * n, 82.9, 23 + 6 * n, 85) for n in range(10)]
    passing = drawn.car(68, 81, orientation=270)
    shifted = list(shapely.transform(bays, lambda xy: xy + np.array(shift_m)))
    path, totals = study(surfaces, [*CARS, passing], lots=shifted, streets=[EASTWARD])
    assert read(path, "parking")["cars"].tolist() == [1] * 8 + [0] * 2
    assert (totals["places"]["lot"], sides(path, "parked")) == (8, [0, 3])
    assert sides(path, "spaces")[0] == pytest.approx(SPACES - 10, abs=2)


def test_sidewalks_are_left_and_right_of_the_line(study):
    walks = [("sidewalk", box(0, 87, 200, 89) - box(40, 0, 44, 99)), ("sidewalk", box(0, 71.5, 200, 75))]
    path, _ = study([STREET, *walks], streets=[EASTWARD])
    in_streets = read(path, "streets").loc[0, ["sidewalk_left_m", "sidewalk_right_m"]].tolist()
    assert in_streets == sides(path, "sidewalk_m") == pytest.approx([2, 3.5], abs=0.05)


def test_sidewalk_of_the_other_carriageway_does_not_count(study):
    streets = [("street", box(0, 70, 200, 73.5)), ("street", box(0, 75, 200, 78.5))]
    path, _ = study([*streets, ("sidewalk", box(0, 78.5, 200, 80.5))], [])
    assert sorted(sides(path, "sidewalk_m")) == pytest.approx([0, 0, 0, 2], abs=0.05)


@pytest.mark.parametrize(
    ("surfaces", "options", "words"),
    [
        (None, {"no_parking": [Point(5, 5)]}, "--streets"),
        ([STREET], {"streets": [drawn.LOT]}, "no lines"),
        ([STREET], {"streets": [LineString([(5000, 0), (5100, 0)])]}, "check its CRS"),
    ],
)
def test_inputs_that_cannot_be_used(study, surfaces, options, words):
    with pytest.raises(DataError, match=words):
        study(surfaces, **options)


def test_zones_count_parked_and_kerb_cars(study):
    path, _ = study(zones=[box(0, 0, 100, 160), box(100, 0, 200, 160)])
    assert read(path, "zones")[["cars", "parked", "kerb_cars"]].to_numpy().tolist() == [[9, 8, 8], [4, 3, 3]]

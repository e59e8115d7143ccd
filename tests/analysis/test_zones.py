import pandas
import pyogrio
import pytest
import shapely
from shapely import box

from tests.analysis import drawn
from tests.analysis.drawn import frame, read, save

WEST, EAST, BEYOND = box(0, 0, 100, 160), box(100, 0, 300, 160), box(400, 0, 500, 160)


@pytest.fixture
def zones_of(town, tmp_path, run):
    def zones_of(zones, *options, name="zones.gpkg"):
        run("measure", town, "--zones", save(tmp_path / name, "zones", zones), *options)
        return read(town, "zones")

    return zones_of


@pytest.mark.parametrize(("name", "crs"), [("z.geojson", "EPSG:4326"), ("z.shp", "EPSG:2249")])
def test_totals_in_any_format_and_crs(zones_of, name, crs):
    zones = zones_of(frame([WEST, BEYOND, EAST], crs, code=["007", "far", "Süd'; --"]), name=name)
    assert zones["code"].tolist() == ["007", "Süd'; --"]
    assert zones["scanned"].tolist() == [1, 0.5]
    assert zones["cars"].tolist() == [4, 31]
    areas = zones[["street_m2", "sidewalk_m2", "parking_m2", "building_m2"]]
    assert areas.to_numpy().ravel() == pytest.approx([1256, 485, 0, 600, 1256, 485, 1080, 200], abs=0.5)
    assert zones[["paving_m2", "sealed_share"]].isna().all(axis=None)


def test_own_fields_keep_their_values_and_give_way_by_name(zones_of, town):
    fields = {"CARS": ["a", "b"], "zone_cars": ["c", "d"], "district": pandas.array([7, None], "Int64")}
    zones = zones_of(frame([shapely.MultiPolygon([WEST, BEYOND]), EAST], **fields))
    assert zones[["zone_zone_CARS", "zone_cars", "cars"]].to_numpy().tolist() == [
        ["a", "c", 4],
        ["b", "d", 31],
    ]
    info = pyogrio.read_info(town, "zones")
    assert dict(zip(info["fields"], info["dtypes"], strict=True))["district"] == "int64"
    assert info["geometry_type"] == "MultiPolygon"


def test_people_are_spread_by_building_area(zones_of):
    zones = zones_of(frame([WEST, EAST, BEYOND]), "--population", 1000)
    assert zones["population"].tolist() == pytest.approx([750, 250], abs=0.1)


def test_overlapping_zones_do_not_thin_the_people_out(zones_of):
    zones = zones_of(frame([WEST, drawn.GROUND]), "--population", 1000)
    assert zones["population"].tolist() == pytest.approx([750, 1000], abs=0.1)


def test_people_are_estimated_from_building_area(zones_of):
    assert zones_of(frame([WEST, EAST]), "--people-per-m2", 0.05)["population"].tolist() == [30, 10]


def test_census_counts_only_for_its_scanned_share(zones_of):
    zones = zones_of(frame([WEST, EAST], Population=["1 200", "80"]), "--population", "population")
    assert zones[["zone_Population", "population"]].to_numpy().tolist() == [["1 200", 1200], ["80", 40]]


def test_census_is_spread_over_the_grid(zones_of):
    built, park = box(0, 0, 200, 50), box(0, 120, 50, 160)
    cells = zones_of(frame([built, park], people=[400, 7]), "--population", "people", "--grid", 20)
    cells = cells.to_crs(drawn.METRES)
    in_south = cells.centroid.y < 80
    assert cells["population"][in_south].sum() == pytest.approx(400, abs=0.1)
    assert cells["population"][~in_south].sum() == pytest.approx(7, abs=0.1)
    assert cells["population"][in_south].dropna().tolist() == pytest.approx(
        (cells["building_m2"] / 2)[in_south & cells["population"].notna()].tolist(), abs=0.05
    )


def test_unknown_field_is_refused_with_the_known_ones(town, tmp_path, run):
    zones = save(tmp_path / "zones.gpkg", "zones", frame([WEST], people=[1]))
    assert "(people)" in run("measure", town, "--zones", zones, "--population", "pop", status=1).stderr


def test_grid_lies_at_round_coordinates(town, run):
    run("measure", town, "--grid", 100)
    assert not (read(town, "zones").bounds % 100).any(axis=None)


def test_scan_that_ends_on_grid_lines_has_no_cells_beyond_them(tmp_path, totals):
    path = drawn.result(tmp_path / "a.gpkg", drawn.town(), drawn.town_cars(), drawn_in=drawn.UTM)
    assert totals("measure", path, "--grid", 40)["zones"]["zones"] == 5 * 4


@pytest.mark.parametrize("crs", [drawn.UTM, "EPSG:4326"])
def test_csv_is_read_in_the_crs_that_puts_it_on_the_scan(town, tmp_path, run, crs):
    path = tmp_path / "zones.csv"
    path.write_text(f'WKT;code\n"{frame([WEST], crs).geometry[0].wkt}";007\n')
    assert "has no CRS" in run("measure", town, "--zones", path).stderr
    zones = read(town, "zones")
    assert (zones.columns[0], zones["code"][0], zones["cars"][0]) == ("code", "007", 4)


def test_zones_that_miss_the_scan_are_refused(town, tmp_path, run):
    wrong = frame([WEST]).set_crs("EPSG:32618", allow_override=True)
    assert (
        "check its CRS"
        in run("measure", town, "--zones", save(tmp_path / "z.gpkg", "z", wrong), status=1).stderr
    )
    assert "parking" not in pyogrio.list_layers(town)


def test_csv_with_a_title_above_its_header_is_refused(town, tmp_path, run):
    path = tmp_path / "zones.csv"
    path.write_text(f'Districts,2024\nWKT,code\n"{frame([WEST]).geometry[0].wkt}",7\n')
    assert "first line must name the columns" in run("measure", town, "--zones", path, status=1).stderr

from shapely import box

from aerialscan.api.measure import measure
from tests.analysis import drawn
from tests.analysis.drawn import frame, read, save


def test_earlier_grid_is_made_again_from_the_present_cars(town):
    measure(town, grid_m=50, population=40)
    save(town, "cars", read(town, "cars")[:10])
    summary = measure(town, overwrite=True)
    assert (summary["zones"]["population"], summary["not_remade"]) == (40, [])
    assert read(town, "zones")["cars"].sum() == 10


def test_layers_from_the_users_files_are_named_with_their_options(tmp_path, run):
    path = drawn.result(tmp_path / "cars.gpkg", cars=drawn.town_cars())
    places = save(tmp_path / "wards.gpkg", "wards", frame([box(0, 0, 100, 160)]))
    measure(path, zones=places, lots=places)
    assert measure(path, overwrite=True)["not_remade"] == ["parking", "zones"]
    warnings = run("measure", path, "--overwrite").stderr
    assert "--zones wards.gpkg" in warnings and "--lots wards.gpkg" in warnings


def test_zones_of_an_earlier_release_are_named_and_an_analysts_own_are_not(town):
    save(town, "zones", frame([drawn.GROUND], cars=[1], scanned=[1.0], population=[2.0]))
    assert measure(town, overwrite=True)["not_remade"] == ["zones"]
    save(town, "zones", frame([drawn.GROUND], name=["mine"]))
    assert measure(town, overwrite=True)["not_remade"] == []

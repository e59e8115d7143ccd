"""Results that earlier releases stored open whole.

Each file is `examples/town.tif` after that release's `cars`, `segment` and `measure --grid 100`. Never write
them again: what they test is that they are old.
"""

import json
import shutil
from pathlib import Path

import pytest
import shapely

from aerialscan.api.preview import preview
from aerialscan.results.classes import FORMAT_1
from aerialscan.results.contract import CARS, COVERAGE, PARKING, STREETS, SURFACES, ZONES
from aerialscan.results.provenance import Provenance
from aerialscan.results.reader import ResultFile
from tests.results.packages import assert_valid, ours, query, write
from tests.support import layers, picture, run

PRINTED = {
    "0.1.0": {"cars": 60, "building_m2": 1905, "parked": 49},
    "0.2.0": {"cars": 60, "building_m2": 2033, "parked": 51},
}
"""What each release's `measure` printed."""


@pytest.fixture(params=PRINTED)
def release(request):
    return request.param


@pytest.fixture
def path(release, town):
    return shutil.copyfile(Path(__file__).with_name(f"result-{release}.gpkg"), town.with_suffix(".gpkg"))


def test_it_is_read_whole(path, release):
    result = ResultFile(path)
    assert result.layers == [CARS, SURFACES, COVERAGE, PARKING, STREETS, ZONES]
    assert all(
        result.has_field(one, name) for one in set(result.layers) - {COVERAGE} for name in one.field_names
    )
    assert (len(result.read(CARS)), result.crs(CARS)) == (PRINTED[release]["cars"], "EPSG:32632")
    made_by = result.provenance(CARS)
    assert made_by == Provenance(model=made_by.model, release=release) and made_by.model
    assert shapely.equals(result.coverage(SURFACES)[0].geometry, picture().outline)
    assert (result.classes, result.stale(), result.settings(ZONES)) == (FORMAT_1, [], None)


def test_it_measures_as_it_did_and_its_old_layers_are_kept(path, release):
    old = query(path, "SELECT * FROM parking")
    totals = json.loads(run("measure", path, "--overwrite", "--grid", 100, "--json").stdout)
    # Two of 0.2.0's lots are slivers under one car each, which no longer count.
    ((on_slivers,),) = query(path, "SELECT total(cars) FROM parking_kept WHERE area_m2 < 20")
    now = {
        "cars": totals["cars"],
        "building_m2": totals["surfaces"]["building_m2"],
        "parked": totals["parking"]["cars"] + on_slivers,
    }
    assert now == PRINTED[release]
    assert query(path, "SELECT * FROM parking_kept") == old
    before = layers(path)
    run("measure", path, "--overwrite", "--grid", 100)
    assert layers(path) == before


def test_it_is_drawn_over_its_scene(path):
    over, alone = preview(path, size=200), preview(path, size=200, no_imagery=True)
    assert over.size == alone.size and over.tobytes() != alone.tobytes()


def test_a_new_scan_keeps_what_may_have_been_edited(path, release, caplog):
    old = query(path, "SELECT * FROM cars")
    assert write(path, "cars") == {"cars": "cars_kept"}
    assert query(path, "SELECT * FROM cars_kept") == old
    assert "stale: parking, streets, zones" in caplog.text
    result = ResultFile(path)
    assert result.has_field(COVERAGE, "model_digest")
    assert (result.provenance(SURFACES).release, len(result.coverage())) == (release, 2)
    assert write(path, ours("cars", 5)) == {}


@pytest.mark.qgis
def test_it_stays_valid(path):
    write(path, "cars", "surfaces", "crossings", "streets")
    assert_valid(path)

"""Nobody is lost or made up, whatever the buildings, the cells and the number of people."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.inputs.options import ZoneOptions
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.inputs.supplied import Origin, Supplied
from aerialscan.analysis.zones.totals import zones_layer
from aerialscan.api.measure import measure
from aerialscan.geo.ground import Ground
from aerialscan.results.contract import SURFACES
from tests.analysis import drawn

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=40)
_corner, _side = st.floats(0, 30), st.floats(0.3, 10)
houses = st.lists(
    st.builds(lambda x, y, w, h: box(x, y, x + w, y + h), _corner, _corner, _side, _side),
    min_size=1,
    max_size=5,
)
sides_m = st.floats(2, 50)
people = st.integers(0, 5) | st.integers(0, 10**7) | st.integers(0, 10**5).map(lambda n: n / 1000)


def population(buildings, census, zoning):
    surfaces = {"building": Places(dissolved(np.array(buildings)))}
    scanned = {SURFACES: Places(np.array([box(0, 0, 40, 40)]))}
    findings = Findings(Path(), Plane(Ground(None, 1)), None, surfaces, scanned)
    return zones_layer(findings, None, census, zoning).layer.frame["population"]


@SEEDED
@given(houses, sides_m, people)
def test_a_total_is_conserved(buildings, side_m, everyone):
    cells = population(buildings, None, ZoneOptions(grid_m=side_m, population=everyone))
    assert cells.min() >= 0
    assert cells.sum() == pytest.approx(everyone, rel=1e-12)


@SEEDED
@given(houses, sides_m, st.lists(people, min_size=2, max_size=2), st.floats(1, 25), st.floats(0.5, 5))
def test_a_census_is_conserved_beside_a_zone_without_a_figure(buildings, side_m, counts, border_m, strip_m):
    edges = [0, border_m, border_m + strip_m, 40]
    shapes = shapely.box(edges[:-1], 0, edges[1:], 40)
    origins = [Origin("census", row, row) for row in (1, 2, 3)]
    census = Supplied("census", pandas.DataFrame({"n": [*counts, None]}), origins, Places(shapes), shapes, 0)
    cells = population(buildings, census, ZoneOptions(("census",), side_m, "n"))
    assert cells.sum() == pytest.approx(sum(counts), rel=1e-12)


def test_two_people_on_a_fine_grid_stay_two_and_follow_the_roofs(tmp_path):
    path = drawn.result(tmp_path / "a.gpkg", [("building", box(5, 5, 55, 45))], ground=box(0, 0, 60, 50))
    assert measure(path, grid_m=2, population=2)["zones"]["population"] == 2
    cells = drawn.read(path, "zones").dropna(subset="building_m2")
    assert cells["population"].sum() == pytest.approx(2, rel=1e-12)
    assert cells["population"].tolist() == pytest.approx((cells["building_m2"] / 1000).tolist(), abs=1e-4)

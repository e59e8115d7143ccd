"""Real QGIS routes on `footways`, and draws it."""

import numpy as np
import pytest
import shapely
from shapely import box

from aerialscan import measure
from aerialscan.geo.ground import reproject
from aerialscan.results.styles.footways import MARKED_CROSSING, SIDEWALK_WIDTH_M, UNKNOWN_WIDTH
from tests.analysis import drawn
from tests.pictures import results

pytestmark = pytest.mark.qgis


def route(qgis, path, crs, start, end):
    """Its points are in the metres that the town was drawn in."""
    start, end = shapely.get_coordinates(reproject(shapely.points([start, end]), drawn.METRES, crs)).tolist()
    wkt = qgis.call("shortest_path", path=path, name="footways", start=start, end=end)
    return wkt and reproject(shapely.from_wkt(wkt), crs, drawn.METRES)


@pytest.mark.parametrize("crs", [drawn.UTM, "EPSG:4326"])
def test_the_shortest_path_takes_crossings_and_driveways_but_no_bare_street(qgis, tmp_path, crs):
    driveway = box(40, 84, 46, 100)
    surfaces = [(name, shape - driveway) for name, shape in drawn.town()]
    path = drawn.result(tmp_path / "town.gpkg", surfaces, crs=crs)
    drawn.save(path, "crossings", drawn.frame([box(70, 76, 73, 84), box(97, 73, 103, 76)], crs))
    measure(path)

    way = route(qgis, path, crs, (10, 85), (190, 74.5))
    assert way.length == pytest.approx(180 + 10.5, abs=1)
    assert shapely.dwithin(way, shapely.points([(43, 85), (71.5, 80), (100, 74.5)]), 0.7).all()
    assert route(qgis, path, crs, (10, 85), (190, 85)) is None


def test_sidewalks_are_coloured_by_width_and_crossings_apart(qgis, tmp_path):
    lines = [results.box(25 * index + 2, 12.5, 25 * index + 23, 40).exterior for index in range(7)]
    fields = {
        "kind": ["sidewalk"] * 5 + ["crossing", " Crossing"],
        "width_m": [1.4, 1.5, 2.9, 8, None, 3, None],
    }
    path = results.write(
        tmp_path / "r.gpkg", "footways", [shapely.LineString(line) for line in lines], fields
    )
    render = qgis.render(path, ["footways"], results.box(0, 0, 175, 25).bounds, (707, 101))
    steps = [*SIDEWALK_WIDTH_M, UNKNOWN_WIDTH, MARKED_CROSSING, MARKED_CROSSING]
    expected = [results.levels(step.color) for step in steps]
    np.testing.assert_allclose(render.pixels[50, 50::101], expected, atol=10)

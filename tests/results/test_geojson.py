import io
import json

import geopandas
import numpy as np
import pytest
import shapely

from aerialscan.results.geojson import write_lines
from tests.support import agreement, picture, run, start


def test_lines_are_features_in_wgs_84(town, cars_of_town):
    features = [json.loads(line) for line in run("cars", town, "-o", "-").stdout.splitlines()]
    same = agreement(geopandas.GeoDataFrame.from_features(features, "EPSG:4326"), cars_of_town)
    assert (same.f1, same.orientation_deg, same.hue_deg) == (1, 0, 0)
    assert same.shift_m < 0.001
    assert {f["properties"]["hue"] for f in features if f["properties"]["color"] == "white"} == {None}
    assert list(town.parent.iterdir()) == [town]


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    process = start(
        "cars", picture().holding(np.tile(picture().pixels, 8)).save(tmp_path / "a.tif"), "-o", "-"
    )
    assert json.loads(process.stdout.readline())["type"] == "Feature"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def written(shape, crs):
    stream = io.StringIO()
    write_lines(geopandas.GeoDataFrame(geometry=[shape], crs=crs), stream)
    return shapely.from_geojson(stream.getvalue())


def around(x, y, reach):
    return shapely.box(x - reach, y - reach, x + reach, y + reach)


@pytest.mark.parametrize(
    ("crs", "shape"),
    [
        ("EPSG:32760", around(819_452, 8_117_998, 500) - around(819_452, 8_117_998, 100)),
        ("EPSG:3832", around(3_339_585, -1_900_000, 500) | around(3_339_585, -1_890_000, 500)),
        ("EPSG:4326", around(180, -17, 0.01)),
        ("EPSG:4326", around(-180, 66, 0.01)),
    ],
    ids=["utm-with-a-hole", "two-parts", "past-180", "before-minus-180"],
)
def test_polygons_are_cut_at_the_antimeridian(crs, shape):
    parts = shapely.get_parts(written(shape, crs))
    west, _, east, _ = shapely.bounds(parts).T
    assert (west.min(), east.max(), (east - west).max() < 0.02) == (-180, 180, True)
    assert all(part.is_valid and part.exterior.is_ccw for part in parts)
    before, after = (
        geopandas.GeoSeries(s, crs=c).to_crs("+proj=laea +lon_0=180")
        for s, c in (([shape], crs), (parts, 4326))
    )
    assert after.area.sum() == pytest.approx(before.area.sum(), rel=1e-3)


def test_lines_and_points_past_the_antimeridian_and_ground_around_a_pole():
    line = written(shapely.LineString([(179, 0), (181, 2)]), "EPSG:4326")
    assert line.equals(shapely.MultiLineString([[(179, 0), (180, 1)], [(-180, 1), (-179, 2)]]))
    assert written(shapely.Point(190, 5), "EPSG:4326") == shapely.Point(-170, 5)
    cap = written(around(0, 0, 100), "EPSG:3031")
    assert cap.is_valid and cap.bounds == pytest.approx((-180, -90, 180, -89.9987), abs=1e-4)

import json

import geopandas
import numpy as np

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

import os
import subprocess
import sysconfig

import geopandas
import numpy as np
import pytest

from aerialscan import find_cars, find_surfaces
from examples.draw_town import draw_town, town_cars
from tests.support import ROOT, layers, picture


def pipeline(name, *arguments, status=0):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(
        [ROOT / "examples" / name, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines()


def test_the_example_scene_is_what_its_script_draws():
    assert np.abs(draw_town(town_cars()).astype(int) - picture().pixels).mean() < 3


@pytest.mark.qgis
def test_count_colors(town):
    counts = {color: int(count) for count, color in map(str.split, pipeline("count_colors.sh", town))}
    assert counts == find_cars(town, model="large")["color"].value_counts().to_dict()


@pytest.mark.qgis
def test_parking_to_flatgeobuf(town):
    pipeline("parking_to_flatgeobuf.sh", town.with_name("lots.fgb"), town)
    surfaces = find_surfaces(town, model="large")
    lots = surfaces[(surfaces["class"] == "parking") & (surfaces["area_m2"] >= 500)]
    assert sorted(geopandas.read_file(town.with_name("lots.fgb"))["area_m2"]) == sorted(lots["area_m2"]) != []


@pytest.mark.qgis
def test_overnight(town):
    bad = town.with_name("bad.tif")
    bad.write_text("no image")
    assert pipeline("overnight.sh", town.parent, town.parent / "out", status=1) == [
        f"cars {bad}",
        f"surfaces {bad}",
    ]
    assert layers(town.parent / "out" / "town.gpkg") - {"crossings"} == {"cars", "surfaces", "coverage"}

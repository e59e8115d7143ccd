"""Labels are made from the scan's own result, with known faults put in, so the right figures are known."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import shapely

from aerialscan.api import evaluate as api
from aerialscan.errors import AerialscanError
from aerialscan.evaluation import scanning
from aerialscan.geo.matching import match
from aerialscan.results.classes import FORMAT_1
from tests.support import picture, run

STREET = FORMAT_1.value("street")


def evaluate(task, folder):
    return [json.loads(line) for line in run("evaluate", task, folder, "--json").stdout.splitlines()]


def test_matches_are_one_to_one_and_within_the_radius():
    found, true = match(np.array([(0.9, 0), (0.1, 0), (9, 0)]), np.array([(0.0, 0), (10.6, 0)]), 1.5)
    assert (found.tolist(), true.tolist()) == ([1], [0])


def test_car_figures(town, cars_of_town):
    cars = cars_of_town
    labels = geopandas.GeoDataFrame(
        {"heading_deg": cars["orientation"] + 10}, geometry=cars.translate(0.3, 0)
    )
    labels.loc[5:14, "heading_deg"] += 180
    on_a_lawn = geopandas.GeoDataFrame(geometry=[shapely.Point(500_003, 5_399_997)], crs=cars.crs)
    pandas.concat([labels[5:], on_a_lawn]).to_file(town.with_name("labels.gpkg"), layer="cars")
    cars[:2].buffer(0.5).to_file(town.with_name("labels.gpkg"), layer="ignore")

    (row,), right = evaluate("cars", town.parent), len(cars) - 5
    assert (row["cars"], row["missed"], row["false"]) == (right + 1, 1, 3)
    figures = [row[name] for name in ("f1", "position_px", "axis_deg", "front_right")]
    assert figures == pytest.approx([right / (right + 2), 2, 10, 1 - 10 / right], abs=0.002)
    assert f"{row['f1']:.3f}" in run("evaluate", "cars", town.parent).stdout


def test_surface_figures_against_a_mask(town, surfaces_of_town):
    picture().holding(np.full((1, 720, 960), STREET, np.uint8)).save(town.with_suffix(".mask.tif"))
    street = surfaces_of_town[surfaces_of_town["class"] == "street"].area.sum() / picture().outline.area
    (row,) = evaluate("segment", town.parent)
    assert [row["accuracy"], row["iou"]["street"]] == pytest.approx([street] * 2, abs=0.003)
    assert "Confusion" in run("evaluate", "segment", town.parent).stdout


def uncorrected(folder, task, *options):
    """A scan as labels, on a scene whose pixels are not the model's. Two patches, at odd places."""
    scene = (
        picture()
        .warped("EPSG:32632", 0.11, turn_deg=3)
        .save(folder / "a.tif", photometric="rgb", alpha="yes")
    )
    run(task, scene, "-o", folder / "labels.gpkg", *options)
    patches = [
        shapely.box(500_071.3, 5_399_899.1, 500_133.7, 5_399_961.7),
        shapely.Point(500_014, 5_399_952).buffer(11),
    ]
    geopandas.GeoSeries(patches, crs="EPSG:32632").to_file(folder / "labels.gpkg", layer="checked")


def test_uncorrected_cars_score_exactly_one(tmp_path):
    uncorrected(tmp_path, "cars")
    (row,) = api.evaluate("cars", tmp_path)
    assert row["cars"] > 10
    assert (row["f1"], row["front_right"], row["position_px"], row["axis_deg"]) == (1, 1, 0, 0)


@pytest.mark.parametrize("whole_up_to_km2", [4, 0])
def test_uncorrected_surfaces_score_exactly_one(tmp_path, monkeypatch, whole_up_to_km2):
    monkeypatch.setattr(scanning, "_WHOLE_UP_TO_KM2", whole_up_to_km2)
    uncorrected(tmp_path, "segment")
    (row,) = api.evaluate("segment", [str(tmp_path), tmp_path])
    assert (row["wrong"], row["accuracy"], set(row["iou"].values()) - {None}) == (0, 1, {1})


@pytest.mark.parametrize(
    ("task", "data"),
    [("lorries", "."), ("cars", 3), ("cars", []), ("cars", [None]), ("segment", "no/such/folder")],
)
def test_bad_calls_raise_our_error(task, data):
    with pytest.raises(AerialscanError):
        api.evaluate(task, data)


@pytest.mark.parametrize("shown_px", [0, 480])
def test_labels_without_imagery_are_left_out(tmp_path, shown_px):
    pixels = picture().pixels.clip(1, 255)
    pixels[..., shown_px:] = 0
    picture().holding(pixels).save(tmp_path / "a.tif", nodata=0)
    picture().holding(np.full((1, 720, 960), STREET, np.uint8)).save(tmp_path / "a.mask.tif")
    cars = geopandas.GeoSeries(shapely.points([500_010, 500_100], 5_399_950), crs=picture().crs)
    cars.to_file(tmp_path / "cars.gpkg")
    assert api.evaluate("segment", tmp_path)[0]["pixels"] == pytest.approx(720 * shown_px, rel=0.02)
    assert api.evaluate("cars", tmp_path)[0]["cars"] == shown_px // 480

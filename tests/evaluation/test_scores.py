"""Labels are made from the scan's own result, with known faults put in, so the right figures are known."""

import json

import geopandas
import numpy as np
import pandas
import pytest
import shapely

from aerialscan.evaluation.surfaces import ANY, summarise, tally
from aerialscan.geo.matching import match
from aerialscan.results.classes import FORMAT_1
from tests.support import picture, run

BACKGROUND, STREET, _, PARKING, BUILDING = range(len(FORMAT_1))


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


def test_a_set_of_classes_counts_only_against_those_it_rules_out():
    allowed = np.array(
        [1 << STREET] * 4 + [1 << BACKGROUND, ANY & ~(1 << BUILDING), ANY & ~(1 << STREET), ANY]
    )
    figures = summarise(tally(allowed, np.array([STREET] * 3 + [PARKING, BACKGROUND] + [STREET] * 3)))
    assert (figures["accuracy"], figures["iou"]["street"], figures["iou"]["parking"]) == (0.8, 0.6, None)
    assert figures["confusion"][STREET] == [0, 3, 0, 1, 0]


def test_surface_figures_against_a_mask(town, surfaces_of_town):
    picture().holding(np.full((1, 720, 960), STREET, np.uint8)).save(town.with_suffix(".mask.tif"))
    street = surfaces_of_town[surfaces_of_town["class"] == "street"].area.sum() / picture().outline.area
    (row,) = evaluate("segment", town.parent)
    assert [row["accuracy"], row["iou"]["street"]] == pytest.approx([street] * 2, abs=0.003)
    assert "Confusion" in run("evaluate", "segment", town.parent).stdout

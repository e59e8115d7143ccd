"""A city is measured in batches, whose size must not show in any layer."""

import shutil

import geopandas
import numpy as np
import pytest
import shapely

import aerialscan
from aerialscan.analysis import batches
from aerialscan.analysis.streets.outlines import Outlines
from tests.support import TOWN


def rows_of(path, layer):
    """In any order and numbering."""
    frame = geopandas.read_file(path, layer=layer).drop(columns=["from_node", "to_node"], errors="ignore")
    middles = frame.geometry.centroid
    rows = frame.drop(columns="geometry").assign(x=middles.x.round(2), y=middles.y.round(2))
    return sorted(map(str, rows.to_numpy().tolist()))


def test_small_batches_give_the_same_layers(tmp_path, monkeypatch):
    whole = tmp_path / "whole.gpkg"
    aerialscan.scan(TOWN, whole, model="fast", measure=False)
    batched = shutil.copy(whole, tmp_path / "batched.gpkg")
    totals = aerialscan.measure(whole, grid_m=50)
    monkeypatch.setattr(batches, "BATCH_POINTS", 37)
    monkeypatch.setattr("aerialscan.results.reader.BATCH_FEATURES", 5)
    assert aerialscan.measure(batched, grid_m=50) == totals | {"output": str(batched)}
    for layer in ("cars", *totals["layers"]):
        assert rows_of(batched, layer) == rows_of(whole, layer) != []


@pytest.mark.parametrize("corners", [3, 6, 7, 13, 200])
def test_rays_meet_every_edge_of_a_ring(corners):
    turns = np.arange(corners) * 2 * np.pi / corners
    ring = shapely.Polygon(10 * np.column_stack([np.cos(turns), np.sin(turns)]))
    to_edges = np.column_stack([np.cos(turns + np.pi / corners), np.sin(turns + np.pi / corners)])
    edges = Outlines(np.array([shapely.box(50, 50, 60, 60), ring]))
    hits = edges.cast(np.zeros((corners, 2)), to_edges, 20)
    assert hits.first(entering=False) == pytest.approx(10 * np.cos(np.pi / corners))

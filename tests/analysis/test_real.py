"""Surveyed outlines, so that nothing here depends on the weights of a model."""

from pathlib import Path

import numpy as np
import pytest
import shapely

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.streets.stretches import Streets
from aerialscan.geo.components import connected_components
from benchmarks.analysis_accuracy import STREET, outlines

pytestmark = pytest.mark.real
DATA = Path(__file__).parents[2].parent / "shared" / "data"


def test_surveyed_streets_of_cambridge_give_a_network_that_accounts_for_their_area():
    in_mercator = outlines(DATA / "surfaces" / "cambridge-harvard" / "train" / "harvard-a.mask.tif", STREET)
    polygons = dissolved(shapely.transform(in_mercator, lambda xy: xy * np.cos(np.radians(42.37))))
    largest = polygons[[shapely.area(polygons).argmax()]]
    streets = Streets(Places(largest), None)
    assert largest[0].buffer(0.5).contains(shapely.multilinestrings(streets.lines))
    nodes, ends = np.unique(
        [complex(*line.coords[i]) for line in streets.lines for i in (0, -1)], return_inverse=True
    )
    assert connected_components(len(nodes), ends[::2], ends[1::2]).max() == 0
    paved_m2 = (shapely.length(streets.lines) * np.nan_to_num(streets.stretches.width_m)).sum()
    assert paved_m2 == pytest.approx(largest[0].area, rel=0.1)

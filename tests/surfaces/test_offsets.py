from dataclasses import replace

import pytest
from shapely import box

from aerialscan import find_surfaces
from aerialscan.inference.model import Model
from tests.support import class_areas
from tests.surfaces.painted import OWN, painted, use_painter


def test_a_models_offsets_move_the_borders_of_their_classes(tmp_path, monkeypatch):
    scene = painted((box(10, 10, 70, 12), "sidewalk")).save(tmp_path / "a.tif")
    model = use_painter(monkeypatch)
    assert class_areas(find_surfaces(scene))["sidewalk"] == pytest.approx(120, rel=0.03)

    offsets = tuple(2.0 if name == "sidewalk" else 0 for name in OWN.names)
    bolder = replace(model, metadata=replace(model.metadata, class_offsets=offsets))
    monkeypatch.setattr(Model, "load", lambda *_: bolder)
    # Each edge moves by an eighth of a cell of 0.5 m.
    assert class_areas(find_surfaces(scene))["sidewalk"] == pytest.approx(60.1 * 2.125, rel=0.03)

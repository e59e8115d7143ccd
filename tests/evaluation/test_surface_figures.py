"""The stand-in network finds what is painted, so the right figures follow from the shapes."""

import geopandas
import numpy as np
import pytest
from shapely import box

from aerialscan.api.evaluate import evaluate
from aerialscan.evaluation.pixels import pixel_figures, tally
from aerialscan.labels.class_sets import ClassSets
from aerialscan.results.classes import FORMAT_1
from tests.support import run
from tests.surfaces.painted import CRS, OWN, painted, placed, use_painter

STREET = (box(0, 30, 80, 42), "street")


@pytest.fixture(autouse=True)
def painter(monkeypatch):
    use_painter(monkeypatch)


def scored(folder, found, labelled):
    painted(*found).save(folder / "a.tif")
    shapes, names = [placed(shape) for shape, _ in labelled], [name for _, name in labelled]
    geopandas.GeoDataFrame({"class": names}, geometry=shapes, crs=CRS).to_file(folder / "labels.gpkg")
    (row,) = evaluate("segment", folder)
    return row


def figures(classes, *outcomes):
    """Each outcome is a label's set and the name of the class found."""
    sets = ClassSets(classes)
    allowed = np.array([label for label, _ in outcomes], sets.dtype)
    return pixel_figures(tally(allowed, np.array([classes.value(name) for _, name in outcomes]), sets), sets)


def test_a_set_of_classes_counts_only_against_those_it_rules_out():
    sets = ClassSets(FORMAT_1)
    street, background = sets.of(["street"]), sets.of(["background"])
    on_street = [(street, "street")] * 3 + [(street, "parking")]
    vague = [(label, "street") for label in (sets.paved, sets.unknown & ~street, sets.unknown)]
    row = figures(FORMAT_1, *on_street, (background, "background"), *vague)
    assert (row["accuracy"], row["iou"]["street"], row["iou"]["parking"]) == (0.8, 0.6, None)
    assert row["confusion"][1] == [0, 3, 0, 1, 0]
    assert (row["wrong"], row["counted"]) == (2, 7)


def test_paving_is_background_in_the_standard_figures_and_has_its_own_iou():
    sets = ClassSets(OWN)
    background, paving, street = (sets.of([name]) for name in ("background", "paving", "street"))
    true = [(paving, "paving"), (paving, "background"), (sets.paved, "paving"), (sets.paved, "street")]
    row = figures(OWN, *true, (background, "paving"), (street, "paving"))
    assert (row["pixels"], row["accuracy"], row["iou"]["paving"]) == (4, 0.75, 0.3333)
    assert row["classes"] == [*FORMAT_1.names, "pool"]
    assert row["confusion"][:2] == [[3, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]]


def test_classes_that_the_labels_do_not_know_are_no_mistake(tmp_path):
    row = scored(tmp_path, [STREET, (box(5, 5, 25, 25), "pool"), (box(40, 5, 70, 25), "paving")], [STREET])
    assert (row["accuracy"], row["iou"]["street"]) == (1, 1)
    assert [row["iou"]["pool"], row["iou"]["paving"], row["lots"], row["crossings"]] == [None] * 4


def test_a_users_own_class_alone(tmp_path):
    row = scored(tmp_path, [STREET, (box(10, 5, 30, 25), "pool")], [(box(20, 5, 40, 25), "pool")])
    assert row["iou"]["pool"] == pytest.approx(1 / 3, abs=0.01)
    assert row["iou"]["street"] is None
    assert "pool" in run("evaluate", "segment", tmp_path).stdout


def test_a_lot_is_real_where_most_of_it_is_labelled_parking(tmp_path):
    lots = [box(x, 5, x + 12, 20) for x in (2, 18, 34, 50, 66)]
    labels = [
        (box(5, 5, 14, 20), "parking"),
        (box(18, 5, 22, 20), "parking"),
        (lots[2], "paved"),
        (lots[4], "ignore"),
    ]
    row = scored(tmp_path, [(lot, "parking") for lot in lots], labels)
    assert (row["lots"], row["lots_real"]) == (4, 0.25)


@pytest.mark.parametrize("with_surfaces", [True, False])
def test_crossings_are_counted_by_object(tmp_path, with_surfaces):
    def crossings(*lefts):
        return [(box(left, 31, left + 4, 41), "crossing") for left in lefts]

    labels = [*crossings(5, 15, 25, 35), (box(60, 0, 80, 80), "ignore"), *[STREET] * with_surfaces]
    row = scored(tmp_path, [STREET, *crossings(5, 16, 28, 70)], labels)
    assert (row["crossings"], row["crossings_found"], row["crossings_right"]) == (4, 0.5, 0.6667)
    assert "0.667" in run("evaluate", "segment", tmp_path).stdout

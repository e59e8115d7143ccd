"""From drawn class scores to polygons, with no network between."""

import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import Affine, features
from shapely import affinity

from aerialscan.geo.grid import Box
from aerialscan.results.classes import BUILDING, CLASSES, PARKING, SIDEWALK, STREET
from aerialscan.surfaces import polygons as module
from aerialscan.surfaces.scores import ScoreStore, to_scores

SIDE = 100
WHOLE = Box(0, 0, SIDE, SIDE)


def polygons(logits, min_area_m2=10, scanned=WHOLE.polygon):
    """Cells are one metre."""
    store = ScoreStore(WHOLE)
    store.write(WHOLE, to_scores(logits))
    return module.polygons(store, scanned, 1, min_area_m2)


def soft(*shapes):
    """Logits that fade across each border, as a network's do."""
    fine = features.rasterize(shapes, (8 * SIDE,) * 2, transform=Affine.scale(1 / 8))
    shares = (Image.fromarray(np.float32(fine == value)) for value in range(len(CLASSES)))
    return 6 * np.stack([share.resize((SIDE, SIDE), Image.Resampling.BILINEAR) for share in shares])


def noise(seed):
    coarse = np.random.default_rng(seed).normal(0, 3, (len(CLASSES), 16, 16)).astype(np.float32)
    return np.stack([Image.fromarray(band).resize((SIDE, SIDE), Image.Resampling.BICUBIC) for band in coarse])


def corner_angles(polygon):
    steps = np.diff(shapely.get_coordinates(polygon.exterior).view(complex).ravel())
    return np.abs(np.angle(steps / np.roll(steps, 1), deg=True))


@pytest.mark.parametrize("seed", range(8))
def test_any_scores_give_a_clean_coverage(seed):
    shapes, classes = polygons(noise(seed))
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.area(shapes).min() >= 10
    assert shapely.area(shapely.get_parts(WHOLE.polygon - shapely.union_all(shapes))).min() >= 10
    for value in set(classes):  # neighbours of one class are joined
        own = shapes[classes == value]
        assert len(shapely.get_parts(shapely.union_all(own))) == len(own)
    assert (
        np.mean(
            module.burn(shapely.STRtree(shapes), classes.astype(np.uint8), WHOLE) == noise(seed).argmax(0)
        )
        > 0.8
    )


def test_a_slanted_street_has_no_staircase_and_shares_its_edge():
    middle = shapely.LineString([(-20, 20), (120, 70)])
    shapes, classes = polygons(soft((middle.buffer(7), SIDEWALK), (middle.buffer(4), STREET)))
    assert sorted(classes) == [STREET, SIDEWALK, SIDEWALK]
    (street,) = shapes[classes == STREET]
    assert shapely.get_num_coordinates(street) < 16
    assert shapely.hausdorff_distance(street, middle.buffer(4) & WHOLE.polygon) < 0.35
    assert shapely.length(shapely.intersection(shapes[classes == SIDEWALK], street)).min() > 100


@pytest.mark.parametrize("turn_deg", [0, 8, 31, 45])
def test_roofs_have_square_corners(turn_deg):
    roof = affinity.rotate(shapely.box(30, 30, 70, 45) | shapely.box(30, 30, 44, 68), turn_deg)
    rounded = roof.buffer(-1.2).buffer(2.4).buffer(-1.2)
    shapes, classes = polygons(soft((WHOLE.polygon, PARKING), (rounded, BUILDING)))
    (found,) = shapes[classes == BUILDING]
    assert corner_angles(found) == pytest.approx([90] * 6, abs=0.01)
    assert (found ^ roof).area < 0.03 * roof.area
    assert shapely.area(shapes).sum() == pytest.approx(SIDE**2)


def test_a_courtyard_keeps_what_lies_in_it():
    block = shapely.box(10, 10, 90, 90) - shapely.box(30, 30, 70, 70)
    shapes, classes = polygons(soft((block, BUILDING), (shapely.box(40, 40, 60, 60), PARKING)))
    assert shapely.area(shapes[np.argsort(classes)]) == pytest.approx([400, 4800], rel=0.03)


def test_a_round_roof_stays_round():
    roof = shapely.Point(50, 50).buffer(20)
    ((found,), _) = polygons(soft((roof, BUILDING)))
    assert (found ^ roof).area < 0.04 * roof.area


@pytest.mark.parametrize(("min_area_m2", "count", "holes"), [(5, 2, 2), (30, 1, 0)])
def test_specks_and_pinholes_go_to_their_surroundings(min_area_m2, count, holes):
    lot = shapely.box(10, 10, 90, 90) - shapely.box(20, 20, 24, 24)
    shapes, _ = polygons(soft((lot, PARKING), (shapely.box(60, 60, 64, 64), STREET)), min_area_m2)
    assert (len(shapes), shapely.get_num_interior_rings(shapes).sum()) == (count, holes)


def test_polygons_end_where_the_scanned_ground_does():
    scanned = shapely.Point(50, 50).buffer(40) - shapely.box(45, 45, 55, 55)
    ((found,), _) = polygons(soft((WHOLE.polygon, STREET)), scanned=scanned)
    assert (found ^ scanned).area < 1e-6

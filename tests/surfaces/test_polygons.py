"""From drawn class scores to polygons, with no network between."""

import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import Affine, features
from shapely import affinity

from aerialscan.geo.grid import Box
from aerialscan.results.classes import FORMAT_1, STANDARD, Classes, Role, SurfaceClass
from aerialscan.surfaces import polygons as module
from aerialscan.surfaces.rasterize import rasterize
from aerialscan.surfaces.scores import Scores, class_scores

OWN = STANDARD.plus(
    [SurfaceClass("solar", "#000080", 6), SurfaceClass("greenhouse", "#80ff80", 7, (Role.SQUARED,))]
)
_, STREET, SIDEWALK, PARKING, BUILDING, _, SOLAR, GREENHOUSE = range(len(OWN))
SIDE = 100
WHOLE = Box(0, 0, SIDE, SIDE)


def polygons(logits, min_area_m2=10, scanned=WHOLE.polygon, classes=OWN):
    """Cells are one metre."""
    beyond = module.BEYOND_EDGE_CELLS
    planes = np.pad(class_scores(logits), ((0, 0), (beyond, beyond), (beyond, beyond)), "edge")
    return module.polygons(Scores(planes, WHOLE.grown(beyond)), classes, scanned, 1, min_area_m2)


def soft(*shapes):
    """Logits that fade across each border, as a network's do."""
    fine = features.rasterize(shapes, (8 * SIDE,) * 2, transform=Affine.scale(1 / 8))
    shares = (Image.fromarray(np.float32(fine == value)) for value in range(len(OWN)))
    return 6 * np.stack([share.resize((SIDE, SIDE), Image.Resampling.BILINEAR) for share in shares])


def noise(seed, count):
    coarse = np.random.default_rng(seed).normal(0, 3, (count, 16, 16)).astype(np.float32)
    return np.stack([Image.fromarray(band).resize((SIDE, SIDE), Image.Resampling.BICUBIC) for band in coarse])


def corner_angles(polygon):
    steps = np.diff(shapely.get_coordinates(polygon.exterior).view(complex).ravel())
    return np.abs(np.angle(steps / np.roll(steps, 1), deg=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model_classes",
    [FORMAT_1, OWN, Classes(OWN.members[:2]), OWN.plus(SurfaceClass(f"c{n}", "#000000") for n in range(22))],
    ids=len,
)
def test_any_scores_give_a_clean_coverage(seed, model_classes):
    logits = noise(seed, len(model_classes))
    shapes, classes = polygons(logits, classes=model_classes)
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.area(shapes).min() >= 10
    assert shapely.area(shapely.get_parts(WHOLE.polygon - shapely.union_all(shapes))).min() >= 10
    for value in set(classes):  # neighbours of one class are joined
        own = shapes[classes == value]
        assert len(shapely.get_parts(shapely.union_all(own))) == len(own)
    drawn = rasterize(shapely.STRtree(shapes), classes.astype(np.uint8), WHOLE)
    assert np.mean(drawn == logits.argmax(0)) > 0.8


def test_roles_decide_what_is_squared_and_not_values():
    classes = Classes((OWN.members[0], OWN.members[BUILDING]))
    roof = shapely.box(32, 32, 68, 50).buffer(1.2)
    ((found,), _) = polygons(soft((roof, 1))[:2], classes=classes)
    assert corner_angles(found) == pytest.approx([90] * 4, abs=0.01)


def test_two_classes_of_roof_stand_wall_to_wall():
    house, greenhouse = shapely.box(20, 20, 50, 60), shapely.box(50, 30, 80, 50)
    shapes, classes = polygons(soft((WHOLE.polygon, PARKING), (house, BUILDING), (greenhouse, GREENHOUSE)))
    assert sorted(classes) == [PARKING, BUILDING, GREENHOUSE]
    assert shapely.area(shapes[np.argsort(classes)]) == pytest.approx([8200, 1200, 600], rel=0.03)
    assert shapely.length(shapes[classes == BUILDING] & shapes[classes == GREENHOUSE]) > 18


@pytest.mark.parametrize("panels", [shapely.box(30, 30, 40, 36), shapely.box(20, 30, 30, 36)])
def test_a_class_on_a_roof_is_kept(panels):
    shapes, classes = polygons(soft((shapely.box(20, 20, 50, 60), BUILDING), (panels, SOLAR)))
    assert sorted(classes) == [BUILDING, SOLAR]
    assert (shapes[classes == SOLAR][0] ^ panels).area < 0.15 * panels.area
    assert shapely.area(shapes).sum() == pytest.approx(1200, rel=0.02)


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


@pytest.mark.parametrize(
    ("lot", "settings", "becomes"),
    [
        ((20, 50, 32, 54), {}, "street"),
        ((72, 50, 77, 60), {}, "paving"),
        ((20, 70, 27, 77), {}, "paving"),
        ((20, 70, 29, 79), {}, "parking"),
        ((0, 70, 5, 77), {}, "parking"),
        ((20, 70, 27, 77), {"min_area_m2": 5}, "parking"),
        ((20, 70, 29, 79), {"min_area_m2": 50}, "parking"),
        ((20, 70, 27, 77), {"classes": FORMAT_1}, "parking"),
    ],
    ids=["by a street", "in a yard", "alone", "large", "cut", "asked for", "large enough", "no paving"],
)
def test_a_scrap_of_parking_is_no_car_park(lot, settings, becomes):
    street, yard, lot = shapely.box(0, 40, 100, 50), shapely.box(60, 50, 90, 80), shapely.box(*lot)
    logits = soft((street, STREET), (yard, OWN.value("paving")), (lot, PARKING))
    shapes, classes = polygons(logits[: len(settings.get("classes", OWN))], **settings)
    assert classes[shapely.contains(shapes, lot.centroid)].tolist() == [OWN.value(becomes)]
    assert (PARKING in classes) == (becomes == "parking")
    assert np.sum(classes == STREET) == 1


def test_polygons_end_where_the_scanned_ground_does():
    scanned = shapely.Point(50, 50).buffer(40) - shapely.box(45, 45, 55, 55)
    ((found,), _) = polygons(soft((WHOLE.polygon, STREET)), scanned=scanned)
    assert (found ^ scanned).area < 1e-6

import numpy as np
import pytest
import shapely
from shapely import box

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.parking.capacity import kerb_capacity, lot_capacity


def test_areas_in_pieces_equal_those_of_the_whole():
    rng = np.random.default_rng(0)
    sieve = box(0, 0, 300, 300) - shapely.union_all(
        shapely.buffer(shapely.points(rng.uniform(0, 300, (150, 2))), 9)
    )
    zones = shapely.buffer(shapely.points(rng.uniform(0, 300, (8, 2))), 60, quad_segs=100)
    found = Places(zones).area_of(Places(shapely.get_parts(sieve)))
    assert found == pytest.approx(shapely.area(shapely.intersection(zones, sieve)))


def test_point_on_a_shared_corner_counts_once():
    cells = Places(np.array([box(x, y, x + 1, y + 1) for x in (0, 1) for y in (0, 1)]))
    assert cells.count(np.array([[1.0, 1.0]])).sum() == 1


def test_dissolving_closes_hairlines_and_keeps_real_gaps():
    shapes = np.array([box(0, 0, 10, 10), box(10.0001, 0, 20, 10), box(5, 0, 15, 10), box(20.1, 0, 30, 10)])
    assert sorted(shapely.area(dissolved(shapes))) == pytest.approx([99, 200], abs=0.1)


@pytest.mark.parametrize(
    ("length_m", "depth_m", "spaces"),
    [(5, 2.5, 1), (58, 2.2, 10), (50, 5, 20), (50, 10.5, 20), (108, 50, 200)],
)
def test_capacity_follows_the_layout(length_m, depth_m, spaces):
    lot = shapely.affinity.rotate(box(0, 0, length_m, depth_m), 25)
    assert lot_capacity(np.array([lot])) == [spaces]


def test_kerbs_hold_cars_where_a_lane_stays_free():
    found = kerb_capacity(np.full(4, 60.0), np.array([4, 6, 9, np.nan]))
    np.testing.assert_array_equal(found, [0, 10, 20, np.nan])

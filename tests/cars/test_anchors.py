import numpy as np

from aerialscan.cars.anchors import Anchors

DIE = Anchors(32, ((0.25, 0.25), (0.75, 0.25), (0.5, 0.5), (0.25, 0.75), (0.75, 0.75)))


def test_the_nearest_pair_is_fixed_first():
    # Both cars are nearest to the middle anchor, and the second is nearer.
    assert DIE.assign(np.array([(13.0, 14), (17, 16)]), 1, 1)[0, 0].tolist() == [0, -1, 1, -1, -1]


def test_a_car_stays_in_its_own_cell():
    held = DIE.assign(np.array([(32.1, 7), (-1, 5), (5, 32)]), 1, 2)
    assert held.tolist() == [[[-1] * 5, [0, -1, -1, -1, -1]]]


def test_a_cell_holds_as_many_cars_as_it_has_anchors():
    held = DIE.assign(np.random.default_rng(0).uniform(0, 32, (7, 2)), 1, 1).ravel()
    assert held.min() >= 0
    assert len(set(held)) == 5

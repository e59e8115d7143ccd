import numpy as np
import pytest
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.review.estimate import Errors, corrected
from aerialscan.analysis.review.sampling import PLOT_M, Population, plot_squares


def errors(values, sizes, stratum=None):
    values = np.array(values, float)
    return Errors(values, values, values, np.zeros(len(values), int) if stratum is None else stratum, sizes)


def test_census_is_exact():
    assert corrected(errors([1, 0, 0, 0], [4]), errors([2, 1], [2])).cars == (6, 6, 6)


def test_no_errors_seen_leaves_room_for_some():
    """The mid-p limit for none in 100 is 3 in 100, here of the 900 cars and 360 plots not seen."""
    low, estimate, high = corrected(errors([0] * 100, [1000]), errors([0] * 40, [400])).cars
    assert (low, estimate, high) == pytest.approx((1000 - 27, 1000, 1000 + 27), abs=1.5)


def test_misses_in_one_plot_are_less_certain_than_as_many_apart():
    exact = errors([0], [1])
    apart, together = (
        corrected(exact, errors(seen + [0] * 34, [400])).cars for seen in ([1] * 6, [6, *[0] * 5])
    )
    assert apart.estimate == together.estimate == 61
    assert together.low < apart.low and apart.high < together.high


def test_what_could_not_be_told_widens_both_limits():
    unsure = Errors(*np.array([[0, 0], [0.5, 0], [1, 0]]), np.zeros(2, int), [2])
    assert corrected(unsure, errors([0], [1])).cars == (1, 1.5, 2)


def test_plots_tile_all_scanned_ground_once():
    ground = shapely.Point(13, 7).buffer(150) - shapely.box(-50, -50, 50, 50)
    population = Population.of(np.empty((0, 2)), np.empty(0), Places(np.array([ground])))
    assert shapely.area(plot_squares(population.plots.xy) & ground).sum() == pytest.approx(ground.area)


def test_estimate_is_unbiased_and_covers_where_errors_defy_the_design():
    """False alarms ignore the score, and cars are missed as often in empty land as among others."""
    random = np.random.default_rng(1)
    found, missed = random.random((1500, 2)) * 500, random.random((150, 2)) * (1000, 500)
    is_false = {tuple(xy): random.random() < 0.1 for xy in found}
    population = Population.of(found, random.random(1500), Places(np.array([shapely.box(0, 0, 1000, 500)])))
    truth, counts = 1500 - sum(is_false.values()) + 150, []
    for _ in range(300):
        cars, plots = population.draw(100, random)
        assert (len(np.unique(cars.xy, axis=0)), len(np.unique(plots.xy, axis=0))) == (100, 40)
        marks = (np.abs(missed - plots.xy[:, None]).max(-1) < PLOT_M / 2).sum(1)
        false = errors([is_false[tuple(xy)] for xy in cars.xy], cars.sizes, cars.stratum)
        counts.append(corrected(false, errors(marks, plots.sizes, plots.stratum)).cars)
    low, estimate, high = np.transpose(counts)
    assert estimate.mean() == pytest.approx(truth, rel=0.01)
    assert 0.92 < ((low <= truth) & (truth <= high)).mean() < 0.995

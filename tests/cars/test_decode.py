from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, logit

from aerialscan.cars.anchors import AXIS, EXISTENCE, FIELDS, FRONT, OFFSET
from aerialscan.cars.decode import decode_cars
from aerialscan.cars.second_look import cut_chip
from aerialscan.errors import ModelError
from aerialscan.geo.grid import Box
from aerialscan.imagery.mosaic import Pixels
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.windows import Window

BOX = Box(800, 1600, 960, 1760)
METADATA = Metadata(
    "cars", "made-up", 0.15, 0.35, 16, 8, 16, 0.5, anchors=((0.5, 0.5),), anchor_fields=FIELDS
)


@dataclass
class MadeUp:
    metadata: Metadata = METADATA
    verdicts: tuple = ()
    """For each run of the second look."""
    upside_down: np.ndarray | None = None

    def __post_init__(self):
        self.runs, self.chips = iter(self.verdicts), []

    def run(self, rgba):
        self.shown = rgba
        return votes() if self.upside_down is None else self.upside_down

    def judge(self, chips):
        verdicts = next(self.runs)
        assert chips.shape == (len(verdicts), 72, 40, 4)
        self.chips.append(chips)
        return np.array(verdicts, float)


CASCADE = replace(METADATA, chip_px=(72, 40))


def votes(*cast, heading_deg=90):
    """Each is (row, column, probability, x, y), with the position counted from the window's corner."""
    output, angle = np.zeros((20, 20, 1, len(FIELDS))), np.radians(heading_deg)
    output[..., EXISTENCE] = -9
    output[..., AXIS] = np.sin(2 * angle), np.cos(2 * angle)
    output[..., FRONT] = 2 * np.sin(angle), 2 * np.cos(angle)
    for row, col, probability, x, y in cast:
        output[row, col, 0, EXISTENCE] = logit(probability)
        output[row, col, 0, OFFSET] = x - 8 * col - 4, y - 8 * row - 4
    return output


def decoded(output, model=None, core=BOX, alpha=255):
    rgba = np.full((160, 160, 4), (200, 20, 20, alpha), np.uint8)
    rgba[40:48, 60:68, :3] = 255
    return decode_cars(output, Pixels(rgba), Window(core, BOX), model or MadeUp(), 0.5)


def test_two_doubtful_votes_for_one_spot_make_one_sure_car():
    (car,) = decoded(votes((5, 5, 0.4, 47, 44), (5, 6, 0.4, 49, 44), heading_deg=300))
    assert (car["x"], car["y"], car["score"]) == pytest.approx((848, 1644, 1 - 0.6**2))
    assert (car["angle_deg"], car["front_score"]) == pytest.approx((300, expit(2)))


def test_cars_side_by_side_stay_two():
    assert decoded(votes((5, 5, 0.9, 44, 44), (5, 6, 0.8, 57, 44)))["x"].tolist() == pytest.approx([844, 857])


def test_a_car_on_the_border_of_two_cores_belongs_to_one():
    output = votes((5, 9, 0.7, 80, 44), (5, 10, 0.7, 80, 44))
    halves = replace(BOX, right=880), replace(BOX, left=880)
    assert [len(decoded(output, core=core)) for core in halves] == [1, 0]


def test_no_car_stands_off_the_imagery():
    assert len(decoded(votes((5, 5, 0.9, 44, 44)), alpha=0)) == 0


def test_the_threshold_applies_to_the_calibrated_score():
    model = MadeUp(replace(METADATA, calibration=(2, -1)))
    (car,) = decoded(votes((5, 5, 0.55, 44, 44), (9, 9, 0.9, 76, 76)), model)
    assert car["score"] == pytest.approx(expit(2 * logit(0.9) - 1))


def test_a_model_names_the_order_of_its_fields():
    output = votes((5, 5, 0.9, 41, 46))
    backwards = MadeUp(replace(METADATA, anchor_fields=FIELDS[::-1]))
    assert decoded(output[..., ::-1], backwards) == decoded(output)
    with pytest.raises(ModelError, match="gives no front_cos"):
        decoded(output[..., :-1], MadeUp(replace(METADATA, anchor_fields=FIELDS[:-1])))


def test_a_second_look_overrules_moves_turns_and_measures():
    model = MadeUp(CASCADE, verdicts=([[-6, 0, 0, 0], [6, 1, -3, -20]],))
    (car,) = decoded(votes((5, 5, 0.9, 44, 44), (12, 12, 0.1, 100, 100)), model)
    # The chip's up is east, so its right is south.
    assert (car["x"], car["y"], car["angle_deg"]) == pytest.approx((903, 1701, 270))
    assert (car["hue_deg"], car["saturation"], car["value"]) == pytest.approx((0, 0.9, 200 / 255))


def test_two_proposals_that_turn_out_to_be_one_car_give_one():
    model = MadeUp(CASCADE, verdicts=([[5, 0, -7, 0], [6, 0, 7, 0]],))
    assert decoded(votes((5, 5, 0.6, 44, 44), (5, 7, 0.6, 58, 44)), model)["x"] == pytest.approx([851])


def test_a_cascade_finds_the_car_that_only_the_turned_window_shows():
    model = MadeUp(CASCADE, ([[6, 0, 0, 0]],), upside_down=votes((11, 14, 0.9, 112, 92), heading_deg=300))
    (car,) = decoded(votes(), model)
    assert (car["x"], car["y"], car["angle_deg"]) == pytest.approx((844, 1664, 120))
    assert car["score"] == pytest.approx(expit(6 + 0.7 * (logit(0.9) + logit(0.01)) / 2))
    # The white square lies around (64, 44).
    assert model.shown.shape == (144, 144, 4)
    assert (np.argwhere(model.shown[..., 2] == 255).mean(0) + 0.5).tolist() == [112, 92]


def test_a_doubtful_car_is_judged_again_mirrored_and_centred():
    both_views = votes((14, 14, 0.5, 112, 112), heading_deg=270)
    model = MadeUp(CASCADE, ([[-1, 0, -4, 4]], [[3, 2, 2, -8]]), upside_down=both_views)
    (car,) = decoded(votes((5, 5, 0.5, 44, 44)), model)
    assert (car["x"], car["y"], car["score"]) == pytest.approx((849, 1645, expit(1)))
    assert (car["angle_deg"], car["front_score"]) == pytest.approx((90, expit(2 + 0.5 * 6)))
    # The white square lies 20 px ahead of the proposal, and 16 px ahead of the first verdict's centre.
    rows = [np.argwhere(chips[0, ..., 2] > 200)[:, 0].mean() + 0.5 for chips in model.chips]
    assert rows == [36 - 20, 36 + 16]


def test_a_chip_shows_what_lies_along_the_axis_at_its_top():
    image = np.zeros((200, 200), np.uint8)
    image[78:82, 118:122] = 255
    chip = cut_chip(Image.fromarray(image), np.array([100, 100]), np.radians(45), (72, 40))
    row, col = np.average(np.indices(chip.shape).reshape(2, -1), 1, chip.ravel()) + 0.5
    assert (row, col) == pytest.approx((36 - 20 * 2**0.5, 20), abs=0.1)

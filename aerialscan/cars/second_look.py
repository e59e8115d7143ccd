"""The second stage of a cascade: a large network judges each car that the small one proposes.

It sees a chip that is centred on the proposal and turned so that the car's axis is upright. So it is spared
all the empty ground, and its verdict hardly depends on where the first network's cells happen to lie.
A car that stays doubtful is judged once more, mirrored and centred anew, and the two verdicts are averaged.
"""

import numpy as np
from PIL import Image

from aerialscan.cars.anchors import FRONT, HUE, TONE
from aerialscan.cars.color import body_color, to_hsv
from aerialscan.cars.votes import Sightings, local_maxima, logit, sigmoid
from aerialscan.inference.model import Model

IS_CAR, CENTRE, FRONT_IS_UP = 0, slice(1, 3), 3
VERDICT_FIELDS = 4
"""For each chip: two logits, and between them the pixels right and down from its middle to the car's."""

FURTHEST_M = 1.6
"""A chip stands for the nearest car within this distance of its middle."""
_SAME_CAR_M = 1.5
_FIRST_EXISTENCE_WEIGHT, _SECOND_FRONT_WEIGHT = 0.7, 0.5
"""The two networks' logits are added. The first sees more of the surroundings, and tells fronts no worse."""
_SUREST_LOGIT = 5.0
_DOUBTFUL_LOGITS = (-2.0, 3.0)
_CHIPS_A_RUN = 12


def second_look(cars: Sightings, rgba: np.ndarray, origin_xy: tuple[int, int], model: Model) -> Sightings:
    """The proposals with a better probability, position, front and colour, and each car only once."""
    if not len(cars.xy):
        return cars
    pixel_m = model.metadata.pixel_m
    first_opinion = _FIRST_EXISTENCE_WEIGHT * logit(cars.probability).clip(-_SUREST_LOGIT, _SUREST_LOGIT)
    verdicts = _judge(cars.xy - origin_xy, cars.axis_rad, rgba, model)
    is_car = first_opinion + verdicts[:, IS_CAR]
    doubtful = (is_car > _DOUBTFUL_LOGITS[0]) & (is_car < _DOUBTFUL_LOGITS[1])
    if doubtful.any():
        again = _judge(verdicts[doubtful, CENTRE], cars.axis_rad[doubtful], rgba, model, mirrored=True)
        verdicts[doubtful] = (verdicts[doubtful] + again) / 2

    xy, is_car = verdicts[:, CENTRE] + origin_xy, first_opinion + verdicts[:, IS_CAR]
    front_logit = cars.front_logit + _SECOND_FRONT_WEIGHT * verdicts[:, FRONT_IS_UP]
    fields = cars.fields.copy()
    fields[:, FRONT] = front_logit[:, None] * np.column_stack([np.sin(cars.axis_rad), np.cos(cars.axis_rad)])
    # With the car's place known this well, measuring its paint beats estimating it.
    paint = body_color(rgba[..., :3], xy - origin_xy, np.degrees(cars.axis_rad), pixel_m)
    hue_deg, saturation, value = to_hsv(paint)
    fields[:, HUE] = np.column_stack([np.sin(np.radians(hue_deg)), np.cos(np.radians(hue_deg))])
    fields[:, TONE] = np.column_stack([saturation, value])
    judged = Sightings(cars.anchor_xy, xy, sigmoid(is_car), fields)
    return judged.where(local_maxima(xy, is_car, _SAME_CAR_M / pixel_m))


def _judge(
    xy: np.ndarray, axis_rad: np.ndarray, rgba: np.ndarray, model: Model, mirrored: bool = False
) -> np.ndarray:
    """The verdict on a chip at each place, with its centre in the image's pixels.

    `mirrored` swaps a chip's top and bottom.
    """
    image = Image.frombuffer("RGBX", rgba.shape[1::-1], np.ascontiguousarray(rgba), "raw", "RGBX", 0, 1)
    runs, down_sign = [], -1 if mirrored else 1
    for start in range(0, len(xy), _CHIPS_A_RUN):
        some = slice(start, start + _CHIPS_A_RUN)
        poses = zip(xy[some], axis_rad[some], strict=True)
        chips = [cut_chip(image, *pose, model.metadata.chip_px)[::down_sign] for pose in poses]
        runs.append(model.judge(np.stack(chips)))
    verdicts = np.concatenate(runs).astype(float)
    furthest_px = FURTHEST_M / model.metadata.pixel_m
    across, down = verdicts[:, CENTRE].clip(-furthest_px, furthest_px).T
    up = np.column_stack([np.sin(axis_rad), -np.cos(axis_rad)])
    right = np.column_stack([-up[:, 1], up[:, 0]])
    verdicts[:, CENTRE] = xy + across[:, None] * right - down_sign * down[:, None] * up
    verdicts[:, FRONT_IS_UP] *= down_sign
    return verdicts


def cut_chip(image: Image.Image, xy: np.ndarray, axis_rad: float, size_px: tuple[int, ...]) -> np.ndarray:
    """A (height, width) chip with `xy` in its middle, whose up is `axis_rad` clockwise from the image's."""
    height, width = size_px
    sin, cos = np.sin(axis_rad), np.cos(axis_rad)
    turn = np.array([[cos, -sin], [sin, cos]])
    to_image = np.column_stack([turn, xy - turn @ (width / 2, height / 2)])
    affine, bilinear = Image.Transform.AFFINE, Image.Resampling.BILINEAR
    return np.asarray(image.transform((width, height), affine, to_image.ravel().tolist(), bilinear))

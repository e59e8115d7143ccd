import colorsys

import numpy as np
import pytest

from aerialscan.cars.color import body_color, color_names, to_hsv, to_rgb


def test_conversions_are_the_usual_ones():
    rgb = np.random.default_rng(0).random((200, 3))
    hue, saturation, value = to_hsv(rgb)
    np.testing.assert_allclose(
        np.column_stack([hue / 360, saturation, value]), [colorsys.rgb_to_hsv(*c) for c in rgb]
    )
    np.testing.assert_allclose(to_rgb(hue, saturation, value), rgb)


def test_names():
    paints = {
        "white": (240, 240, 250),
        "gray": (130, 135, 150),
        "black": (20, 25, 45),
        "red": (170, 30, 50),
        "orange": (240, 130, 20),
        "yellow": (240, 220, 40),
        "green": (40, 130, 60),
        "blue": (40, 70, 160),
    }
    assert list(color_names(*to_hsv(np.array(list(paints.values())) / 255))) == list(paints)


@pytest.mark.parametrize("axis_deg", [90, np.nan])
def test_the_body_colour_leaves_out_glass_and_ground(axis_deg):
    rgb = np.full((40, 60, 3), 200, np.uint8)
    rgb[14:26, 15:45], rgb[14:26, 33:38] = (153, 0, 0), 20
    np.testing.assert_allclose(
        body_color(rgb, np.array([(30.0, 20)]), np.array([axis_deg]), 0.15), [(0.6, 0, 0)]
    )

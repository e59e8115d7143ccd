"""Drawn marinas. Open imagery has next to no boats, and a network that never saw one takes it for a car."""

import cv2
import numpy as np

_FINE = 2
"""They are drawn this much larger, and averaged down."""
_HULL = np.array([(-0.5, 0.42), (-0.2, 0.5), (0.1, 0.48), (0.3, 0.33), (0.43, 0.15), (0.5, 0)])
_HULL = np.vstack([_HULL, _HULL[-2::-1] * (1, -1)])
_BOX = np.array([(-0.5, 0.5), (0.4, 0.5), (0.5, 0), (0.4, -0.5), (-0.5, -0.5)])
_TRIM = np.array(
    [(25, 28, 35), (60, 60, 70), (40, 45, 110), (150, 150, 150), (190, 175, 150), (240, 240, 240)]
)


def with_boats(rng: np.random.Generator, rgb: np.ndarray, pixel_m: float) -> np.ndarray:
    """Two rows of boats along a jetty, or now and then on the picture's own ground."""
    size, metre = rgb.shape[0] * _FINE, _FINE / pixel_m
    canvas = cv2.resize(rgb, (size, size))
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    middle, sun = size * rng.uniform(0.3, 0.7, 2), rng.normal(0, 0.3, 2) * metre

    def fill(outline_m: np.ndarray, color: np.ndarray, shift: np.ndarray | float = 0) -> None:
        corners = outline_m * metre @ turn + middle + shift
        cv2.fillConvexPoly(canvas, corners.astype(np.int32), (color + rng.normal(0, 6)).tolist())

    if rng.random() < 0.85:
        water = rng.uniform(20, 100) * np.array([rng.uniform(0.6, 1), 1, rng.uniform(0.8, 1.25)])
        canvas = (water + 0.08 * (canvas - canvas.mean())).clip(0, 255).astype(np.uint8)
        fill(_BOX * (rng.uniform(1, 2.5), 80), np.array([1, 0.96, 0.88]) * rng.uniform(110, 220))
    usual_m, taken = rng.uniform(4.5, 9), rng.uniform(0.3, 1)
    for side in (-1, 1):
        along = -16.0
        while along < 16:
            length = usual_m * rng.uniform(0.8, 1.25)
            shape = np.array([length * rng.choice([-1, 1]), (0.9 + 0.22 * length) * rng.uniform(0.8, 1.1)])
            at = np.array([side * (length / 2 + rng.uniform(1, 2)), along + shape[1] / 2])
            along += shape[1] + rng.uniform(0.2, 1.6)
            if rng.random() > taken:
                continue
            fill(_HULL * shape + at, _TRIM[0], sun)
            fill(_HULL * shape + at, np.full(3, rng.uniform(190, 255)))
            if rng.random() < 0.4:  # a deck or a cover
                fill(_HULL * shape * 0.82 + at, rng.choice(_TRIM[2:]))
            for _ in range(rng.integers(2, 8)):  # windscreens, canopies, seats and hatches
                part = _BOX * (rng.uniform(0.04, 0.3), rng.uniform(0.2, 0.8))
                fill((part + (rng.uniform(-0.42, 0.15), rng.normal(0, 0.05))) * shape + at, rng.choice(_TRIM))
    canvas = cv2.resize(canvas, rgb.shape[1::-1], interpolation=cv2.INTER_AREA)
    mottle = cv2.GaussianBlur(rng.normal(1, rng.uniform(0.05, 0.3), rgb.shape[:2]), (5, 5), 1)
    return (cv2.GaussianBlur(canvas, (3, 3), 0.6) * mottle[..., None]).clip(0, 255).astype(np.uint8)

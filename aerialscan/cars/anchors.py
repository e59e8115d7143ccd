"""ALIEN's cells and anchor points, and the assignment of cars to them."""

from dataclasses import dataclass

import numpy as np

from aerialscan.geo.matching import greedy_pairs

FIELDS = (
    "existence",
    "dx_px",
    "dy_px",
    "hue_sin",
    "hue_cos",
    "saturation",
    "value",
    "axis_sin",
    "axis_cos",
    "front_sin",
    "front_cos",
)
"""What a model gives for each anchor. Existence is a logit, and the offsets lead from the anchor to the
car. Angles run clockwise from up. The axis is that of twice the angle, so it is the same for both ends;
the front vector's dot product with a heading is the logit of that end being the front."""
EXISTENCE, OFFSET, HUE, TONE, AXIS, FRONT = (
    0,
    slice(1, 3),
    slice(3, 5),
    slice(5, 7),
    slice(7, 9),
    slice(9, 11),
)


@dataclass(frozen=True)
class Anchors:
    cell_px: int
    points: tuple[tuple[float, float], ...]
    """(x, y) of each anchor, as fractions of its cell."""

    def position(self, row: np.ndarray, col: np.ndarray, anchor: np.ndarray) -> np.ndarray:
        """(..., xy) in pixels."""
        return (np.stack([col, row], -1) + np.array(self.points)[anchor]) * self.cell_px

    def assign(self, cars_xy: np.ndarray, rows: int, cols: int) -> np.ndarray:
        """(row, column, anchor): the index of the car that each anchor holds, or -1.

        In each cell the nearest car and anchor are paired, both leave, and so on.
        """
        assigned = np.full((rows, cols, len(self.points)), -1)
        cell = np.floor(cars_xy / self.cell_px).astype(int)
        inside = np.flatnonzero(((cell >= 0) & (cell < (cols, rows))).all(1))
        car, anchor = (
            part.ravel() for part in np.meshgrid(inside, np.arange(len(self.points)), indexing="ij")
        )
        col, row = cell[car].T
        distance = np.hypot(*(cars_xy[car] - self.position(row, col, anchor)).T)
        slot = np.ravel_multi_index((row, col, anchor), assigned.shape)
        pairs = greedy_pairs(car, slot, distance)
        assigned.flat[slot[pairs]] = car[pairs]
        return assigned

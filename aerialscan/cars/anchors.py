"""ALIEN's cells and anchor points, and the assignment of cars to them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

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
        held = np.full((rows, cols, len(self.points)), -1)
        in_cell = defaultdict(list)
        for car, (col, row) in enumerate(np.floor(cars_xy / self.cell_px).astype(int).tolist()):
            if 0 <= row < rows and 0 <= col < cols:
                in_cell[row, col].append(car)
        points = np.array(self.points)
        for (row, col), cars in in_cell.items():
            offsets = (cars_xy[cars] / self.cell_px - (col, row))[:, None] - points
            distance = (offsets**2).sum(-1)
            for _ in range(min(distance.shape)):
                car, anchor = divmod(int(distance.argmin()), len(points))
                held[row, col, anchor] = cars[car]
                distance[car] = distance[:, anchor] = np.inf
        return held

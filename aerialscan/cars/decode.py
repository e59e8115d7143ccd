"""From one window's anchors to its cars."""

import numpy as np
import shapely

from aerialscan.cars.anchors import AXIS, EXISTENCE, FRONT, HUE, OFFSET, TONE, Anchors
from aerialscan.imagery.mosaic import Pixels
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.windows import Window

MERGE_M = 1.2
"""Anchors that point within this of each other mean one car. Two cars are never closer than 1.8 m."""
_FAINTEST_LOGIT = -3.5

CAR = np.dtype(
    [
        (name, float)
        for name in ("x", "y", "score", "angle_deg", "front_score", "hue_deg", "saturation", "value")
    ]
)
"""A car in a mosaic's pixels, with its angle clockwise from the grid's up."""


def decode_cars(
    output: np.ndarray, pixels: Pixels, window: Window, metadata: Metadata, threshold: float
) -> np.ndarray:
    """The cars whose strongest anchor lies in the window's core."""
    row, col, anchor = np.nonzero(output[..., EXISTENCE] > _FAINTEST_LOGIT)
    votes = output[row, col, anchor].astype(float)
    anchors = Anchors(metadata.cell_px, metadata.anchors)
    home = anchors.position(row, col, anchor) + (window.box.left, window.box.top)
    votes[:, OFFSET] += home
    votes[:, EXISTENCE] = _sigmoid(votes[:, EXISTENCE])
    leader, raw, mean = _merge(votes, MERGE_M / metadata.pixel_m)
    slope, offset = metadata.calibration
    score = _sigmoid(slope * np.log(raw / (1 - raw + 1e-12)) + offset)

    core, box = window.core, window.box
    owned = ((home[leader] >= (core.left, core.top)) & (home[leader] < (core.right, core.bottom))).all(1)
    x, y = (mean[:, OFFSET] - (box.left, box.top)).astype(int).clip(0, (box.width - 1, box.height - 1)).T
    keep = owned & (score >= threshold) & (pixels.rgba[y, x, 3] > 127)
    return _describe(score[keep], mean[keep])


def _merge(votes: np.ndarray, radius_px: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each car's strongest vote, its raw score, and the weighted mean of its votes.

    A vote leads if none near it is stronger, and the others join their nearest leader. Unlike greedy
    suppression this has a bounded reach, so every window that sees a car decides alike.
    """
    strength, xy = votes[:, EXISTENCE], votes[:, OFFSET]
    points = shapely.points(xy)
    a, b = shapely.STRtree(points).query(points, "dwithin", radius_px)
    leads = np.ones(len(votes), bool)
    leads[a[(strength[b] > strength[a]) | ((strength[b] == strength[a]) & (b < a))]] = False
    a, b = a[leads[b]], b[leads[b]]
    order = np.lexsort((b, ((xy[a] - xy[b]) ** 2).sum(1), a))
    voter, nearest = np.unique(a[order], return_index=True)
    leader, car = np.unique(b[order][nearest], return_inverse=True)

    total = np.zeros((len(leader), votes.shape[1]))
    np.add.at(total, car, votes[voter] * strength[voter, None])
    # A car on a cell's border splits its existence between anchors: it is there if any of them is right.
    absent = np.ones(len(leader))
    np.multiply.at(absent, car, 1 - strength[voter])
    return leader, 1 - absent, total / np.bincount(car, strength[voter], len(leader))[:, None]


def _describe(score: np.ndarray, mean: np.ndarray) -> np.ndarray:
    axis = np.arctan2(*mean[:, AXIS].T) / 2
    ahead = (mean[:, FRONT] * np.column_stack([np.sin(axis), np.cos(axis)])).sum(1)
    cars = np.empty(len(score), CAR)
    cars["x"], cars["y"] = mean[:, OFFSET].T
    cars["score"] = score
    cars["angle_deg"] = (np.degrees(axis) + 180 * (ahead < 0)) % 360
    cars["front_score"] = _sigmoid(np.abs(ahead))
    cars["hue_deg"] = np.degrees(np.arctan2(*mean[:, HUE].T)) % 360
    cars["saturation"], cars["value"] = mean[:, TONE].clip(0, 1).T
    return cars


def _sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logit))

"""From a network's anchors to cars: each anchor casts a vote, and votes for one spot are merged.

anchors     .   .   .   .          Anchors around a car all point at its centre. The strongest
              ↘   ↙                vote leads, and the others join it.
            .   ✛   .   .
              ↗
            .   .   .   .
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.cars.anchors import AXIS, EXISTENCE, FRONT, OFFSET, Anchors

MERGE_M = 1.2
"""Anchors that point within this of each other mean one car. Two cars are never closer than 1.8 m."""
_FAINTEST_LOGIT = -3.5
_UNSEEN = 0.01
"""The probability of a car in a view that casts no vote for it."""


class Sightings(NamedTuple):
    """Votes, or the cars that they make. Positions are pixels."""

    anchor_xy: np.ndarray
    """The anchor that cast the vote, or a car's strongest one."""
    xy: np.ndarray
    probability: np.ndarray
    fields: np.ndarray
    """What the network gave, as `anchors.FIELDS`."""

    @staticmethod
    def joined(parts: Sequence["Sightings"]) -> "Sightings":
        return Sightings(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, chosen: np.ndarray) -> "Sightings":
        return Sightings(*(part[chosen] for part in self))

    @property
    def axis_rad(self) -> np.ndarray:
        """The long axis, clockwise from up."""
        return np.arctan2(*self.fields[:, AXIS].T) / 2

    @property
    def front_logit(self) -> np.ndarray:
        """Of the front being the end that `axis_rad` points to."""
        direction = np.column_stack([np.sin(self.axis_rad), np.cos(self.axis_rad)])
        return (self.fields[:, FRONT] * direction).sum(1)

    @property
    def heading_deg(self) -> np.ndarray:
        """The likelier front, clockwise from up."""
        return (np.degrees(self.axis_rad) + np.where(self.front_logit < 0, 180, 0)) % 360


def cast_votes(output: np.ndarray, anchors: Anchors, origin_xy: tuple[int, int]) -> Sightings:
    """The anchors of (row, column, anchor, field) that see anything."""
    at = np.nonzero(output[..., EXISTENCE] > _FAINTEST_LOGIT)
    fields = output[at].astype(float)
    anchor_xy = anchors.position(*at) + origin_xy
    return Sightings(anchor_xy, anchor_xy + fields[:, OFFSET], sigmoid(fields[:, EXISTENCE]), fields)


def local_maxima(xy: np.ndarray, strength: np.ndarray, radius_px: float) -> np.ndarray:
    """Non-maximum suppression: whether each point has no stronger one near it. The earlier wins a tie.

    Unlike greedy suppression this has a bounded reach, so every window that sees a car decides alike.
    """
    points = shapely.points(xy)
    one, other = shapely.STRtree(points).query(points, "dwithin", radius_px)
    beaten = (strength[other] > strength[one]) | ((strength[other] == strength[one]) & (other < one))
    return ~np.isin(np.arange(len(xy)), one[beaten])


def merge_votes(views: Sequence[Sightings], radius_px: float) -> Sightings:
    """A car for each local maximum, as the weighted mean of the votes that are nearest to it.

    Each view is one pass of the network over the same ground. A car's logit is their mean.
    """
    votes = Sightings.joined(views)
    view = np.repeat(np.arange(len(views)), [len(each.xy) for each in views])
    leaders = np.flatnonzero(local_maxima(votes.xy, votes.probability, radius_px))
    tree = shapely.STRtree(shapely.points(votes.xy[leaders]))
    voter, car = tree.query_nearest(shapely.points(votes.xy), radius_px, all_matches=False)
    strength = votes.probability[voter]

    def weighted_mean(values: np.ndarray) -> np.ndarray:
        total = np.zeros((len(leaders), values.shape[1]))
        np.add.at(total, car, values[voter] * strength[:, None])
        return total / np.bincount(car, strength, len(leaders))[:, None]

    # A noisy OR: a car on a cell's border splits its existence between anchors, and is there if any is right.
    all_wrong = np.ones((len(views), len(leaders)))
    np.multiply.at(all_wrong, (view[voter], car), 1 - strength)
    probability = sigmoid(logit(np.maximum(1 - all_wrong, _UNSEEN)).mean(0))
    return Sightings(
        votes.anchor_xy[leaders], weighted_mean(votes.xy), probability, weighted_mean(votes.fields)
    )


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logit / 2)) / 2


def logit(probability: np.ndarray) -> np.ndarray:
    return np.log(probability / (1 - probability + 1e-12))

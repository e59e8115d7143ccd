"""Hard-example mining: where a network goes wrong on its training images, so that more crops lie there."""

import numpy as np
import torch
from scipy.spatial import KDTree

from aerialscan.cars.anchors import Anchors
from aerialscan.cars.votes import Sightings, cast_votes, merge_votes
from aerialscan.training.cars.images import CarImage
from aerialscan.training.layers import Network, standardised

_MERGE_PX, _SAME_CAR_PX = 8, 10
_FALSE_ALARM_FROM, _FOUND_FROM = 0.2, 0.4
LIKELY_UNLABELLED_FROM = 0.9
"""A false alarm that the network is this sure of is too often a car that the labels lack."""
_PIECE_PX = 1536


def mistakes(network: Network, image: CarImage) -> np.ndarray:
    """The pixels of false alarms and of missed cars."""
    found, true_xy = proposals(network, image.labels.rgba[..., :3]), image.labels.xy
    false = (KDTree(true_xy).query(found.xy)[0] > _SAME_CAR_PX) & ~image.is_ignored(found.xy)
    false &= (found.probability > _FALSE_ALARM_FROM) & (found.probability < LIKELY_UNLABELLED_FROM)
    missed = KDTree(found.xy[found.probability > _FOUND_FROM]).query(true_xy)[0] > _SAME_CAR_PX
    return np.vstack([found.xy[false], true_xy[missed]])


@torch.no_grad()
def proposals(network: Network, rgb: np.ndarray) -> Sightings:
    """All that a network takes for a car, however faintly."""
    anchors, votes = Anchors(network.cell_px, network.anchors), []
    for top in range(0, rgb.shape[0], _PIECE_PX):
        for left in range(0, rgb.shape[1], _PIECE_PX):
            piece = rgb[top : top + _PIECE_PX, left : left + _PIECE_PX]
            piece = np.pad(piece, [*((0, -px % network.stride_px) for px in piece.shape[:2]), (0, 0)], "edge")
            output = network(standardised(torch.from_numpy(piece[None]).to(network.device)))
            votes.append(cast_votes(output[0].cpu().numpy(), anchors, (left, top)))
    return merge_votes([Sightings.joined(votes)], _MERGE_PX)

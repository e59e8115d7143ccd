"""Hard-example mining: where a network goes wrong on its training images, so that more crops lie there."""

import numpy as np
import torch
from scipy.spatial import KDTree

from aerialscan.cars.anchors import Anchors
from aerialscan.cars.decode import votes_upside_down
from aerialscan.cars.votes import Sightings, cast_votes, merge_votes
from aerialscan.geo.grid import Box
from aerialscan.training.cars.images import CarImage
from aerialscan.training.layers import Network, standardised

_MERGE_PX, _SAME_CAR_PX = 8, 10
_FALSE_ALARM_FROM, _FOUND_FROM = 0.2, 0.4
LIKELY_UNLABELLED_FROM = 0.9
"""A false alarm that the network is this sure of is too often a car that the labels lack."""
_PIECE_PX = 1536


def mistakes(network: Network, image: CarImage) -> np.ndarray:
    """The pixels of false alarms and of missed cars."""
    found, true_xy = proposals(network, image.labels.rgba), image.labels.xy
    false = (KDTree(true_xy).query(found.xy)[0] > _SAME_CAR_PX) & ~image.is_ignored(found.xy)
    false &= (found.probability > _FALSE_ALARM_FROM) & (found.probability < LIKELY_UNLABELLED_FROM)
    missed = KDTree(found.xy[found.probability > _FOUND_FROM]).query(true_xy)[0] > _SAME_CAR_PX
    return np.vstack([found.xy[false], true_xy[missed]])


@torch.no_grad()
def proposals(network: Network, rgba: np.ndarray, both_ways_up: bool = False) -> Sightings:
    """All that a network takes for a car, however faintly. A cascade's scan looks `both_ways_up`."""
    anchors, stride = Anchors(network.cell_px, network.anchors), network.stride_px

    def run(pixels: np.ndarray) -> np.ndarray:
        rgb = torch.from_numpy(pixels[None]).to(network.device)[..., :3]
        return network(standardised(rgb))[0].cpu().numpy()

    upright, turned = [], []
    for top in range(0, rgba.shape[0], _PIECE_PX):
        for left in range(0, rgba.shape[1], _PIECE_PX):
            piece = rgba[top : top + _PIECE_PX, left : left + _PIECE_PX]
            piece = np.pad(piece, [*((0, -px % stride) for px in piece.shape[:2]), (0, 0)], "edge")
            upright.append(cast_votes(run(piece), anchors, (left, top)))
            if both_ways_up:  # that view loses a rim
                framed = np.pad(piece, [(stride, stride), (stride, stride), (0, 0)])
                box = Box(left, top, left + piece.shape[1], top + piece.shape[0]).grown(stride)
                turned.append(votes_upside_down(framed, box, anchors, stride, run))
    return merge_votes([Sightings.joined(view) for view in (upright, turned) if view], _MERGE_PX)

"""Where a network goes wrong on its own training images, so that more crops can lie there."""

import numpy as np
import torch
from scipy.spatial import KDTree

from aerialscan.cars.anchors import EXISTENCE, OFFSET, Anchors
from aerialscan.training.layers import Network, standardised

_SAME_CAR_PX = 10
_TEMPTED, _CONVINCED, _CERTAIN = 0.2, 0.4, 0.9
_PIECE_PX = 1536


def mistakes(network: Network, rgb: np.ndarray, cars_xy: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """The pixels of false alarms and of missed cars."""
    xy, existence = _votes(network, rgb)
    col, row = xy.astype(int).clip(0, np.array(rgb.shape[1::-1]) - 1).T
    false = (KDTree(cars_xy).query(xy)[0] > _SAME_CAR_PX) & (ignored[row, col] == 0)
    # A false alarm that the network is certain of is too often a car that the labels lack.
    false &= KDTree(xy[existence > _CERTAIN]).query(xy)[0] > _SAME_CAR_PX
    missed = KDTree(xy[existence > _CONVINCED]).query(cars_xy)[0] > _SAME_CAR_PX
    return np.vstack([xy[false], cars_xy[missed]])


def _votes(network: Network, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    anchors, votes = Anchors(network.cell_px, network.anchors), []
    for top in range(0, rgb.shape[0], _PIECE_PX):
        for left in range(0, rgb.shape[1], _PIECE_PX):
            piece = rgb[top : top + _PIECE_PX, left : left + _PIECE_PX]
            piece = np.pad(piece, [*((0, -px % network.stride_px) for px in piece.shape[:2]), (0, 0)], "edge")
            with torch.no_grad():
                output = network(standardised(torch.from_numpy(piece[None])))[0]
            existence = output[..., EXISTENCE].sigmoid().numpy()
            at = np.nonzero(existence > _TEMPTED)
            xy = anchors.position(*at) + output.numpy()[at][:, OFFSET] + (left, top)
            votes.append(np.column_stack([xy, existence[at]]))
    found = np.vstack(votes)
    return found[:, :2], found[:, 2]

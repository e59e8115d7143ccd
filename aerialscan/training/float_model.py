"""A finished model that PyTorch runs from its float weights, as a teacher does on a GPU."""

import os
from dataclasses import dataclass, field

import numpy as np
import torch

from aerialscan.inference.model import Model
from aerialscan.training.cars.networks import Cascade
from aerialscan.training.layers import Network, standardised
from aerialscan.training.start import starting_point
from aerialscan.training.surfaces.networks import Informed

_MIRRORS = ((), (1,), (2,), (1, 2))
"""The axes of (n, row, column, channel) that each view flips."""
_LATTICES_PX = (
    ((16, 128), (72, 16), (128, 184), (184, 72)),
    ((44, 44), (100, 156), (156, 100), (208, 208)),
)
"""Where the first tile of each mirror image lies: in the window, and in its transpose."""
_TILES_A_RUN = 128


@dataclass(frozen=True)
class FloatModel(Model):
    network: Network = field(kw_only=True, repr=False)
    chips_a_run = 1024

    @staticmethod
    def load(name: str | os.PathLike, task: str, device: str = "cpu") -> "FloatModel":
        start = starting_point(task, os.fspath(name), None)
        assert start.parent
        network = start.network.to(device).eval()
        return FloatModel(start.parent.metadata, start.parent.content, device, network=network)

    def run(self, rgba: np.ndarray) -> np.ndarray:
        network, rgb = self.network, self._rgb(rgba[None])
        with torch.no_grad(), self._half_precision():
            if isinstance(network, Informed):
                output = _mean_of_eight_views(network, rgb)
            else:
                output = (network.first if isinstance(network, Cascade) else network)(standardised(rgb))
        return output[0].cpu().numpy()

    def judge(self, chips: np.ndarray) -> np.ndarray:
        with torch.no_grad(), self._half_precision():
            return self.network(standardised(self._rgb(chips))).cpu().numpy()

    def _rgb(self, rgba: np.ndarray) -> torch.Tensor:
        return torch.tensor(rgba, device=self.device)[..., :3]

    def _half_precision(self) -> torch.autocast:
        return torch.autocast("cuda", torch.bfloat16, enabled=self.device == "cuda")


def _mean_of_eight_views(network: Informed, rgb: torch.Tensor) -> torch.Tensor:
    """The logits of a window's core, over all its turns and mirror images, each with its tiles elsewhere.

    So no tile's border shows in what a student learns.
    """
    upright = _mean_of_mirrors(network, rgb, _LATTICES_PX[0])
    transposed = _mean_of_mirrors(network, rgb.transpose(1, 2), _LATTICES_PX[1]).transpose(1, 2)
    return ((upright + transposed) / 2).permute(0, 3, 1, 2)


def _mean_of_mirrors(
    network: Informed, rgb: torch.Tensor, corners: tuple[tuple[int, int], ...]
) -> torch.Tensor:
    """As (1, row, column, output)."""
    height, width = (px - network.tile_px for px in rgb.shape[1:3])
    poses, cell_px = list(zip(corners, _MIRRORS, strict=True)), network.cell_px
    views = [rgb[:, top : top + height, left : left + width].flip(axes) for (top, left), axes in poses]
    logits = _tiled(network, torch.cat(views)).permute(0, 2, 3, 1)
    total = logits.new_zeros(1, rgb.shape[1] // cell_px, rgb.shape[2] // cell_px, logits.shape[3])
    for view, ((top, left), axes) in zip(logits.split(1), poses, strict=True):
        row, col = top // cell_px, left // cell_px
        total[:, row : row + view.shape[1], col : col + view.shape[2]] += view.flip(axes)
    return total / len(poses)


def _tiled(network: Informed, rgb: torch.Tensor) -> torch.Tensor:
    """The transformer takes each tile, and the convolutions run across their borders, as in a scan."""
    side, patches = network.tile_px, network.patches_a_side
    grid = rgb.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3)
    tiles = grid.flatten(0, 2)
    # Most tiles round a small image are black, and one stands for them all.
    shows = tiles.flatten(1).amax(1) > 0
    distinct = torch.cat([torch.zeros_like(tiles[:1]), tiles[shows]])
    tokens = torch.cat([network.probe(standardised(some)) for some in distinct.split(_TILES_A_RUN)])
    tokens = tokens[shows.cumsum(0) * shows].reshape(*grid.shape[:3], patches, patches, -1)
    planes = tokens.permute(0, 5, 1, 3, 2, 4).flatten(4).flatten(2, 3)
    return network.slim(standardised(rgb), *network.for_the_skips(planes))

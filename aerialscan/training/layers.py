"""What the networks share."""

from typing import Self

import torch
from torch import nn

PIXEL_MEAN, PIXEL_SPREAD = 114.0, 58.0


def standardised(rgb: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """From (n, h, w, 3) uint8 to a network's input."""
    return rgb.permute(0, 3, 1, 2).to(dtype).sub_(PIXEL_MEAN).div_(PIXEL_SPREAD)


class Network(nn.Module):
    """Fully convolutional. Takes (n, 3, h, w) standardised pixels."""

    stride_px: int
    cell_px: int
    context_px: int
    anchors: tuple[tuple[float, float], ...] = ()
    chip_px: tuple[int, ...] = ()
    tile_px: int | None = None
    core_px: int | None = None
    clip_peaks = False
    """Whether 8 bits span the activations of a mean crop, rather than those of every crop."""

    keeps_statistics = False
    """Whether batch norm keeps its means and variances while training. Those of one town suit no other."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self.keeps_statistics and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def crop_problem(self, crop_px: int) -> str | None:
        """Why it cannot train on crops of this size, and the remedy."""
        return f"is no multiple of {self.stride_px}: round it" if crop_px % self.stride_px else None

    def load_pretrained(self) -> None:
        """Fetch the weights to start from, where the network has any."""

    def take_over(self, weights: dict[str, torch.Tensor]) -> None:
        """Start from a trained model's weights. Raises a RuntimeError if they are another network's."""
        new_heads = {name: tensor for name, tensor in self.state_dict().items() if "heads." in name}
        self.load_state_dict(new_heads | weights)

    def rate_share(self, parameter_name: str) -> float:
        """The part of the recipe's learning rate that a parameter gets."""
        return 1.0


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, relu: bool = True) -> nn.Sequential:
    """A padded convolution with batch norm, which the export folds into it."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True) if relu else nn.Identity(),
    )


class Stem(nn.Sequential):
    """A first 6×6 convolution whose taps lie on whole blocks of 2×2 pixels.

    The export turns it into a 3×3 one over those blocks, with a quarter of the taps and four times the
    channels. In 8 bits that takes as little as half the time, and a quarter of the memory.
    """

    def __init__(self, outputs: int, stride: int) -> None:
        super().__init__(
            nn.Conv2d(3, outputs, 6, stride, 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1, inner: int | None = None) -> None:
        super().__init__()
        self.first = conv(inputs, inner or outputs, stride=stride)
        self.second = conv(inner or outputs, outputs, relu=False)
        self.shortcut = conv(inputs, outputs, 1, stride, relu=False) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu_(self.second(self.first(x)) + self.shortcut(x))


def doubled(x: torch.Tensor) -> torch.Tensor:
    return nn.functional.interpolate(x, scale_factor=2.0, mode="nearest")

"""ALIEN networks. Each gives (n, row, column, anchor, field), with the fields of `cars.anchors`."""

import torch
from torch import nn

from aerialscan.cars.anchors import FIELDS
from aerialscan.cars.second_look import VERDICT_FIELDS
from aerialscan.errors import UsageError
from aerialscan.training.dino import Dino, Probe
from aerialscan.training.layers import Network, Residual, Stem, conv, doubled

_RARE = -5.0
"""The existence logit to start from, since nearly all anchors are empty."""


class Strided(Network):
    """8 px cells with one anchor. It shrinks the image fourfold at once, where work is dearest."""

    stride_px, cell_px, context_px = 16, 8, 80
    anchors = ((0.5, 0.5),)

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Stem(32, 4), conv(32, 32), conv(32, 64, stride=2), Residual(64, 64, inner=32)
        )
        self.coarse = nn.Sequential(conv(64, 96, stride=2), Residual(96, 96, inner=64), conv(96, 64, 1))
        self.head = nn.Sequential(conv(64, 32), nn.Conv2d(32, len(FIELDS), 1))
        nn.init.constant_(self.get_parameter("head.1.bias")[:1], _RARE)
        # Every raw output has about the same range, which they must share in 8 bits.
        self.register_buffer("units", torch.tensor([1, 2, 2, 0.25, 0.25, 0.125, 0.125, 0.2, 0.2, 1, 1]))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        fine = self.fine(pixels)
        raw = self.head(fine + doubled(self.coarse(fine)))
        return raw.permute(0, 2, 3, 1).unsqueeze(3).float() * self.get_buffer("units")


class Cascade(Network):
    """`Strided` proposes cars, and DINOv2 takes a second look at each. Only the second look learns.

    Unlike the others, it takes chips and gives the verdicts of `cars.second_look`.
    """

    stride_px, cell_px, context_px = Strided.stride_px, Strided.cell_px, Strided.context_px
    anchors = Strided.anchors
    chip_px = (72, 40)
    _PATCH_PX = 8

    def __init__(self) -> None:
        super().__init__()
        self.first = Strided().requires_grad_(False)
        rows, cols = (px // self._PATCH_PX for px in self.chip_px)
        whole, middle = 0, 1 + rows * cols // 2
        tokens = torch.tensor([[whole, middle - cols, middle, middle + cols]])
        self.judge = Probe(Dino((rows, cols), taps=(7, 10), frozen_blocks=4), tokens, VERDICT_FIELDS)

    def forward(self, chips: torch.Tensor) -> torch.Tensor:
        return self.judge(chips)[:, 0]

    def load_pretrained(self) -> None:
        raise UsageError("a cascade needs a trained first stage: add --from fast, or a model of your own")

    def take_over(self, weights: dict[str, torch.Tensor]) -> None:
        if weights.keys() == self.first.state_dict().keys():
            self.first.load_state_dict(weights)
            self.judge.dino.load_pretrained()
        else:
            self.load_state_dict(weights)

    def rate_share(self, parameter_name: str) -> float:
        return 0.15 if ".dino." in parameter_name else 1.0


class Paper(Network):
    """The published layers: 32 px cells, five anchors placed as on a die, nine sigmoid outputs each.

    Batch norm serves training only. The export folds it into the convolutions.
    """

    stride_px, cell_px, context_px = 32, 32, 24
    core_px = 640  # its first layers hold 16 floats for every pixel
    anchors = ((0.25, 0.25), (0.75, 0.25), (0.5, 0.5), (0.25, 0.75), (0.75, 0.75))

    def __init__(self) -> None:
        super().__init__()

        def valid(inputs: int, outputs: int, size: int) -> nn.Sequential:
            layer = nn.Conv2d(inputs, outputs, size, bias=False)
            return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True))

        self.layers = nn.Sequential(
            *(valid(3, 16, 3), valid(16, 16, 3), nn.MaxPool2d(2)),
            *(valid(16, 16, 5), valid(16, 16, 3), valid(16, 16, 5), nn.MaxPool2d(2)),
            *(valid(16, 32, 3), valid(32, 32, 5), nn.MaxPool2d(2)),
            # Four pools give a stride of 16, so the last one steps twice as far, to reach the next cell.
            *(valid(32, 32, 3), nn.MaxPool2d(2, stride=4)),
            *(valid(32, 256, 1), nn.Dropout(0.1), valid(256, 256, 1), nn.Dropout(0.1)),
            *(valid(256, 256, 1), nn.Dropout(0.1), valid(256, 256, 1), valid(256, 256, 1)),
            nn.Conv2d(256, 9 * len(self.anchors), 1),
        )
        nn.init.constant_(list(self.layers.parameters())[-1][::9], _RARE)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        raw = self.layers(nn.functional.pad(pixels, [self.context_px] * 4)).permute(0, 2, 3, 1).float()
        raw = raw.reshape(raw.shape[0], raw.shape[1], raw.shape[2], len(self.anchors), 9)
        unit = torch.sigmoid(raw)
        signed = 2 * unit - 1
        sin, cos = signed[..., 7:8], signed[..., 8:9]
        # The sigmoid of existence is left to the loss and the decoder, as for every ALIEN network.
        existence, offset, hue, tone = (
            raw[..., :1],
            signed[..., 1:3] * self.cell_px,
            signed[..., 3:5],
            unit[..., 5:7],
        )
        return torch.cat([existence, offset, hue, tone, 2 * sin * cos, cos * cos - sin * sin, sin, cos], -1)

"""Encoder-decoders with skip connections. Each gives (n, output, row, column) logits.

Each is made with its own number of `outputs`, and the values of the classes that were `added` to it later.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from aerialscan.training.dino import Dino, Probe
from aerialscan.training.layers import Network, Residual, Stem, conv, doubled
from aerialscan.training.pretrained import pretrained_weights
from aerialscan.training.surfaces import heads
from aerialscan.training.surfaces.heads import ClassHead

_BACKBONE = "timm/resnet18.a1_in1k"


class Slim(Network):
    """The stem and the first block of three stages of ResNet-18, a thin fourth stage, and a light decoder.

    Plain convolutions lose next to nothing in 8 bits, and train as fast on a CPU as depthwise ones
    with a third of the arithmetic.
    """

    stride_px, cell_px, context_px = 32, 4, 128
    clip_peaks = True  # the encoder's rare peaks would make every step coarse

    def __init__(self, outputs: int, added: Sequence[range] = ()) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(Stem(64, 2), nn.MaxPool2d(3, 2, 1), Residual(64, 64)),
                Residual(64, 128, 2),
                Residual(128, 256, 2),
            ]
        )
        # Edges and textures are alike in all photographs, and learning them would cost a third of each step.
        self.encoder[0].requires_grad_(False)
        self.skips = nn.ModuleList([conv(64, 32, 1), conv(128, 64, 1), conv(256, 128, 1)])
        self.context = nn.Sequential(conv(128, 128, stride=2), Residual(128, 128), Residual(128, 128))
        self.decoder = nn.ModuleList(
            [
                nn.Sequential(conv(32, 32), nn.Conv2d(32, outputs, 1)),
                nn.Sequential(conv(64, 64), conv(64, 32, 1)),
                nn.Sequential(conv(128, 128), conv(128, 64, 1)),
            ]
        )
        self.heads = nn.ModuleList(ClassHead((64 + 32, 128 + 64, 256 + 128), values) for values in added)

    def forward(
        self, pixels: torch.Tensor, coarse: torch.Tensor | None = None, fine: torch.Tensor | None = None
    ) -> torch.Tensor:
        """`coarse` and `fine` are another network's features, for the skips at strides of 16 and 8."""
        x, stages, skips = pixels, [], []
        for stage, skip, extra in zip(self.encoder, self.skips, (None, fine, coarse), strict=True):
            x = stage(x)
            stages.append(x)
            skips.append(skip(x) if extra is None else skip(x) + extra)
        x = self.context(skips[-1])
        features: list[torch.Tensor] = []
        for level in (2, 1, 0):
            x = skips[level] + doubled(x)
            if self.heads:
                features.insert(0, torch.cat([stages[level], x], 1))
            x = self.decoder[level](x)
        logits = x.float()
        for head in self.heads:
            logits = head(features, logits)
        return logits

    def rate_share(self, parameter_name: str) -> float:
        return {"encoder": 0.5, "heads": heads.RATE_SHARE}.get(parameter_name.split(".")[0], 1.0)

    def load_pretrained(self) -> None:
        weights = pretrained_weights(_BACKBONE)
        weights["conv1.weight"] = _narrowed(weights["conv1.weight"])
        pairs = {"0.0": ("conv1", "bn1")}
        for ours, theirs in (("0.2", "layer1.0"), ("1", "layer2.0"), ("2", "layer3.0")):
            pairs[f"{ours}.first"] = (f"{theirs}.conv1", f"{theirs}.bn1")
            pairs[f"{ours}.second"] = (f"{theirs}.conv2", f"{theirs}.bn2")
            pairs[f"{ours}.shortcut"] = (f"{theirs}.downsample.0", f"{theirs}.downsample.1")
        state = {}
        for key in self.encoder.state_dict():
            block, index, tensor = key.rsplit(".", 2)
            state[key] = weights[f"{pairs[block][int(index)]}.{tensor}"]
        self.encoder.load_state_dict(state)


def _narrowed(kernel: torch.Tensor) -> torch.Tensor:
    """From 7×7 to 6×6. The first row and column, which are faint, go into their neighbours."""
    kernel[..., 1, :] += kernel[..., 0, :]
    kernel[..., 1] += kernel[..., 0]
    return kernel[..., 1:, 1:]


class Informed(Network):
    """`Slim`, which sees where things end, and DINOv2, which tells it what they are.

    DINOv2 takes square tiles of one size. In training a crop is one tile, and a scan lays tiles over a
    window.
    """

    tile_px: int = 224
    core_px = 4 * tile_px
    stride_px, cell_px, context_px = tile_px, Slim.cell_px, tile_px
    patches_a_side = 21
    meaning_channels, meaning_strides = (128, 64), (16, 8)

    def __init__(self, outputs: int, added: Sequence[range] = ()) -> None:
        super().__init__()
        self.slim = Slim(outputs, added)
        dino = Dino((self.patches_a_side,) * 2, taps=(6, 9, 12), frozen_blocks=7)
        each_patch = torch.arange(1, 1 + self.patches_a_side**2)[:, None]
        self.probe = Probe(dino, each_patch, sum(self.meaning_channels))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.slim(pixels, *self.meaning(pixels))

    def meaning(self, tiles: torch.Tensor) -> list[torch.Tensor]:
        planes = self.probe(tiles).transpose(1, 2).unflatten(2, (self.patches_a_side, -1))
        parts = planes.split(self.meaning_channels, 1)
        return [
            functional.interpolate(part, self.tile_px // cell_px, mode="bilinear")
            for part, cell_px in zip(parts, self.meaning_strides, strict=True)
        ]

    def crop_problem(self, crop_px: int) -> str | None:
        return None if crop_px == self.tile_px else f"is not this network's tile: make it {self.tile_px}"

    def load_pretrained(self) -> None:
        self.slim.load_pretrained()
        self.probe.dino.load_pretrained()

    def take_over(self, weights: dict[str, torch.Tensor]) -> None:
        self.keeps_statistics = True  # a batch of so few tiles says little about them
        if weights.keys() <= self.slim.state_dict().keys():
            self.slim.take_over(weights)
            self.probe.dino.load_pretrained()
            for parameter in self.probe.last.parameters():  # so it starts as good as the slim network alone
                nn.init.zeros_(parameter)
        else:
            super().take_over(weights)

    def rate_share(self, parameter_name: str) -> float:
        if ".heads." in parameter_name:
            return heads.RATE_SHARE
        return 0.035 if ".dino." in parameter_name else 0.2 if parameter_name.startswith("slim") else 0.33


class Paper(Network):
    """The published six 5×5 convolutions down and six transposed ones up, with concatenated skips."""

    stride_px, cell_px, context_px = 64, 1, 128
    core_px = 1024

    def __init__(self, outputs: int, added: Sequence[range] = ()) -> None:
        super().__init__()
        widths = [3, 16, 32, 64, 128, 256, 256]
        self.down = nn.ModuleList(conv(a, b, 5, 2) for a, b in zip(widths, widths[1:], strict=False))
        self.up = nn.ModuleList()
        inputs = widths[-1]
        for width in widths[-2:0:-1]:
            layer = nn.ConvTranspose2d(inputs, width, 5, 2, 2, output_padding=1, bias=False)
            self.up.append(nn.Sequential(layer, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
            inputs = 2 * width
        self.last = nn.ConvTranspose2d(inputs, outputs, 5, 2, 2, output_padding=1)
        self.heads = nn.ModuleList(ClassHead((32, 64, 128), values) for values in added)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x, skips = pixels, []
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        features: list[torch.Tensor] = []
        for layer, skip in zip(self.up, skips[-2::-1], strict=True):
            x = torch.cat([layer(x), skip], 1)
            features.insert(0, x)
        logits = self.last(x).float()
        for head in self.heads:
            logits = head(features[:3], logits, doublings=1)
        return logits

    def rate_share(self, parameter_name: str) -> float:
        return heads.RATE_SHARE if parameter_name.startswith("heads") else 1.0

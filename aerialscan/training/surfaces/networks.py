"""Encoder-decoders with skip connections. Each gives (n, class, row, column) logits."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from aerialscan.errors import ModelError
from aerialscan.results.classes import CLASSES
from aerialscan.training.layers import Network, Residual, Stem, conv, doubled

_BACKBONE = "timm/resnet18.a1_in1k"


class Slim(Network):
    """The stem and the first block of three stages of ResNet-18, a thin fourth stage, and a light decoder.

    Plain convolutions lose next to nothing in 8 bits, and train as fast on a CPU as depthwise ones
    with a third of the arithmetic.
    """

    stride_px, cell_px, context_px = 32, 4, 96
    clip_peaks = True  # the encoder's rare peaks would make every step coarse

    def __init__(self) -> None:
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
                nn.Sequential(conv(32, 32), nn.Conv2d(32, len(CLASSES), 1)),
                nn.Sequential(conv(64, 64), conv(64, 32, 1)),
                nn.Sequential(conv(128, 128), conv(128, 64, 1)),
            ]
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x, skips = pixels, []
        for stage, skip in zip(self.encoder, self.skips, strict=True):
            x = stage(x)
            skips.append(skip(x))
        x = self.context(skips[-1])
        for level in (2, 1, 0):
            x = self.decoder[level](skips[level] + doubled(x))
        return x.float()

    def rate_share(self, parameter_name: str) -> float:
        return 0.5 if parameter_name.startswith("encoder") else 1.0

    def load_pretrained(self) -> None:
        try:
            weights = load_file(hf_hub_download(_BACKBONE, "model.safetensors"))
        except OSError as error:
            raise ModelError(
                f"{_BACKBONE} cannot be fetched from huggingface.co ({error}): go online, or use --from"
            ) from None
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


class Paper(Network):
    """The published six 5×5 convolutions down and six transposed ones up, with concatenated skips."""

    stride_px, cell_px, context_px = 64, 1, 128

    def __init__(self) -> None:
        super().__init__()
        widths = [3, 16, 32, 64, 128, 256, 256]
        self.down = nn.ModuleList(conv(a, b, 5, 2) for a, b in zip(widths, widths[1:], strict=False))
        self.up = nn.ModuleList()
        inputs = widths[-1]
        for width in widths[-2:0:-1]:
            layer = nn.ConvTranspose2d(inputs, width, 5, 2, 2, output_padding=1, bias=False)
            self.up.append(nn.Sequential(layer, nn.BatchNorm2d(width), nn.ReLU(inplace=True)))
            inputs = 2 * width
        self.last = nn.ConvTranspose2d(inputs, len(CLASSES), 5, 2, 2, output_padding=1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x, skips = pixels, []
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        for layer, skip in zip(self.up, skips[-2::-1], strict=True):
            x = torch.cat([layer(x), skip], 1)
        return self.last(x).float()

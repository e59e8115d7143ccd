"""DINOv2-S (Oquab et al., 2023): a vision transformer that learnt from photographs without labels.

It knows what a roof or a boat is in any town, which our own few square kilometres cannot teach.
"""

import torch
from torch import nn
from torch.nn import functional

from aerialscan.training.pretrained import pretrained_weights

PATCH_PX, WIDTH, HEADS, NORM_EPSILON = 14, 384, 6, 1e-6
_HIDDEN = 256
_PUBLISHED = "facebook/dinov2-small"
_PUBLISHED_GRID = 37
_PUBLISHED_NAMES = {
    "attention_norm": "norm1",
    "attention_out": "attention.output.dense",
    "mlp_norm": "norm2",
    "mlp_in": "mlp.fc1",
    "mlp_out": "mlp.fc2",
}


class Block(nn.Module):
    """Self-attention and a perceptron, each a residual branch with a learnt scale."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH, NORM_EPSILON)
        self.attention_in = nn.Linear(WIDTH, 3 * WIDTH)
        self.attention_out = nn.Linear(WIDTH, WIDTH)
        self.attention_scale = nn.Parameter(torch.ones(WIDTH))
        self.mlp_norm = nn.LayerNorm(WIDTH, NORM_EPSILON)
        self.mlp_in = nn.Linear(WIDTH, 4 * WIDTH)
        self.mlp_out = nn.Linear(4 * WIDTH, WIDTH)
        self.mlp_scale = nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        packed = self.attention_in(self.attention_norm(tokens))
        query, key, value = packed.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.attention_scale * self.attention_out(attended)
        return tokens + self.mlp_scale * self.mlp_out(functional.gelu(self.mlp_in(self.mlp_norm(tokens))))


class Dino(nn.Module):
    """Scales pictures to a fixed `grid` of patches, and gives (n, token, feature).

    The first token stands for the whole picture. The features are those after each of the `taps`, normalised.
    """

    def __init__(self, grid: tuple[int, int], taps: tuple[int, ...], frozen_blocks: int) -> None:
        super().__init__()
        self.grid, self.taps = grid, taps
        self.patches = nn.Conv2d(3, WIDTH, PATCH_PX, PATCH_PX)
        self.first_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, grid[0] * grid[1], WIDTH))
        self.blocks = nn.ModuleList(Block() for _ in range(max(taps)))
        self.requires_grad_(False)
        self.blocks[frozen_blocks:].requires_grad_(True)

    @property
    def features(self) -> int:
        return WIDTH * len(self.taps)

    @property
    def input_px(self) -> tuple[int, int]:
        return self.grid[0] * PATCH_PX, self.grid[1] * PATCH_PX

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        scaled = functional.interpolate(pixels, self.input_px, mode="bilinear")
        tokens = self.patches(scaled).flatten(2).transpose(1, 2) + self.positions
        tokens = torch.cat([self.first_token.expand(len(pixels), -1, -1), tokens], 1)
        tapped = []
        for depth, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if depth in self.taps:
                tapped.append(functional.layer_norm(tokens, (WIDTH,)))
        return torch.cat(tapped, -1)

    def load_pretrained(self) -> None:
        weights = pretrained_weights(_PUBLISHED)
        positions = weights["embeddings.position_embeddings"]
        square = positions[:, 1:].unflatten(1, (_PUBLISHED_GRID, -1)).permute(0, 3, 1, 2)
        state = {
            "first_token": weights["embeddings.cls_token"] + positions[:, :1],
            "positions": functional.interpolate(square, self.grid, mode="bicubic").flatten(2).transpose(1, 2),
        }
        for part in ("weight", "bias"):
            state[f"patches.{part}"] = weights[f"embeddings.patch_embeddings.projection.{part}"]
        for index in range(len(self.blocks)):
            ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
            state[f"{ours}.attention_scale"] = weights[f"{theirs}.layer_scale1.lambda1"]
            state[f"{ours}.mlp_scale"] = weights[f"{theirs}.layer_scale2.lambda1"]
            for part in ("weight", "bias"):
                state[f"{ours}.attention_in.{part}"] = torch.cat(
                    [weights[f"{theirs}.attention.attention.{n}.{part}"] for n in ("query", "key", "value")]
                )
                for name, published in _PUBLISHED_NAMES.items():
                    state[f"{ours}.{name}.{part}"] = weights[f"{theirs}.{published}.{part}"]
        self.load_state_dict(state)


class Probe(nn.Module):
    """DINOv2 with a small perceptron on top. It gives (n, place, output).

    `tokens` is (place, token): for each place, the tokens whose features the perceptron reads together.
    """

    def __init__(self, dino: Dino, tokens: torch.Tensor, outputs: int) -> None:
        super().__init__()
        self.dino = dino
        self.register_buffer("tokens", tokens, persistent=False)
        self.hidden = nn.Linear(tokens.shape[1] * dino.features, _HIDDEN)
        self.last = nn.Linear(_HIDDEN, outputs)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.dino(pixels)[:, self.get_buffer("tokens")].flatten(2)
        return self.last(self.hidden(features).relu()).float()

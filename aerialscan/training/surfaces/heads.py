"""The classes that are added to a trained network, each group with a small decoder of its own.

A head only reads the network's features, so it can learn while all else stays as it is. The network then
gives the same odds among its old classes as before, in every town.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import nn

from aerialscan.training.layers import Network, doubled

RATE_SHARE = 10
"""A head starts from nothing, and has only the minutes that a user will wait."""
_WIDTH = 32
_RARE = -3.0


class ClassHead(nn.Module):
    """A feature pyramid. It gives the log odds of each of its classes against the best earlier class."""

    def __init__(self, channels: Sequence[int], values: range) -> None:
        """`channels` are those of the features that it reads, each half as fine as the one before."""
        super().__init__()
        self.values = values
        self.laterals = nn.ModuleList(nn.Conv2d(count, _WIDTH, 1) for count in channels)
        self.mixers = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.ReLU()) for _ in channels
        )
        self.odds = nn.Conv2d(_WIDTH, len(values), 1)
        nn.init.constant_(self.get_parameter("odds.bias"), _RARE)

    def forward(
        self, features: Sequence[torch.Tensor], logits: torch.Tensor, doublings: int = 0
    ) -> torch.Tensor:
        """`logits` with its own classes inserted. They are finer than the features by `doublings`."""
        x = self.mixers[-1](self.laterals[-1](features[-1]))
        for level in reversed(range(len(features) - 1)):
            x = self.mixers[level](self.laterals[level](features[level]) + doubled(x))
        odds = self.odds(x).float()
        for _ in range(doublings):
            odds = doubled(odds)
        earlier, overlays = logits[:, : self.values.start], logits[:, self.values.start :]
        return torch.cat([earlier, odds + earlier.amax(1, keepdim=True).detach(), overlays], 1)


def head_values(weights: Mapping[str, torch.Tensor], class_count: int) -> list[range]:
    """The classes of each head of a stored network, which are the last of all its classes."""
    sizes = {
        int(name.split(".")[-3]): len(bias) for name, bias in weights.items() if name.endswith(".odds.bias")
    }
    values, first = [], class_count - sum(sizes.values())
    for _, size in sorted(sizes.items()):
        values.append(range(first, first + size))
        first += size
    return values


def spare_the_rest(network: Network, labelled: set[int]) -> None:
    """Where only the classes of heads are labelled, only those heads learn."""
    heads = [head for head in network.modules() if isinstance(head, ClassHead) and labelled & {*head.values}]
    if heads and labelled <= {value for head in heads for value in head.values}:
        network.requires_grad_(False)
        for head in heads:
            head.requires_grad_(True)

"""Muon for the hidden convolutions and AdamW for the rest."""

import torch

from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised steps, scaled to the size of AdamW's.

    torch's own takes only matrices, and always computes in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, groups: list[dict], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                direction = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    direction.reshape(weight.shape), alpha=group["lr"] * 0.2 * max(direction.shape) ** 0.5
                )


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def optimizers(network: Network, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Each parameter group has a `share` of the learning rate."""
    named = list(network.named_parameters())
    hidden = [name for name, weight in named if weight.ndim == 4 and ".dino." not in name][1:-1]
    groups: dict[bool, list[dict]] = {True: [], False: []}
    for name, weight in named:
        if weight.requires_grad:
            groups[name in hidden].append({"params": [weight], "lr": 0.0, "share": network.rate_share(name)})
    adam = torch.optim.AdamW(groups[False], betas=(0.9, 0.99), weight_decay=0, fused=True)
    return [Muon(groups[True], recipe.weight_decay), adam] if groups[True] else [adam]

"""Rounding kernels to seven bits so that the layers' outputs change least.

Weights are rounded one input at a time, and those still unrounded make up for each error, as in GPTQ
(Frantar et al., 2022). Neighbouring pixels are much alike, so most of the error cancels.
"""

from collections.abc import Sequence

import torch
from torch import nn

LEVELS = 64
"""Steps to a channel's largest weight, which is the grid that onnxruntime's quantizer then finds."""
_DAMPING = 0.01
_PATCHES_A_BATCH = 4096


@torch.no_grad()
def round_kernels(network: nn.Module, batches: Sequence[tuple[torch.Tensor, ...]]) -> None:
    """Every convolution must have a bias. `batches` are typical arguments of the network."""
    moments: dict[nn.Conv2d, torch.Tensor] = {}

    def gather(layer: nn.Conv2d, inputs: tuple[torch.Tensor]) -> None:
        shape = (layer.kernel_size, 1, layer.padding, layer.stride)
        patches = nn.functional.unfold(inputs[0], *shape).transpose(1, 2).flatten(0, 1)  # type: ignore[arg-type]
        # The odd step keeps the sample off any one column of the crops. The ones are the bias's input.
        patches = nn.functional.pad(patches[:: len(patches) // _PATCHES_A_BATCH | 1], (0, 1), value=1)
        moments[layer] = moments.get(layer, 0) + patches.T @ patches

    hooks = [m.register_forward_pre_hook(gather) for m in network.modules() if isinstance(m, nn.Conv2d)]
    for batch in batches:
        network(*batch)
    for hook in hooks:
        hook.remove()
    for layer, moment in moments.items():
        _round(layer, moment.double())


def _round(layer: nn.Conv2d, moment: torch.Tensor) -> None:
    assert layer.bias is not None
    kernel = layer.weight.flatten(1)
    top, largest = kernel.abs().max(1)
    step = top.clamp(min=1e-12) / LEVELS
    moment.diagonal().add_(_DAMPING * moment.diagonal().mean())
    carry = torch.linalg.cholesky(torch.linalg.inv(moment), upper=True).float()
    weights = torch.column_stack([kernel, layer.bias]).T.contiguous()
    for index, row in enumerate(weights[:-1]):
        rounded = (row / step).round().clamp(-LEVELS, LEVELS) * step
        rounded = torch.where(largest == index, kernel[:, index], rounded)
        weights[index + 1 :].addr_(carry[index, index + 1 :], (rounded - row) / carry[index, index])
        row.copy_(rounded)
    layer.weight.copy_(weights[:-1].T.reshape(layer.weight.shape))
    layer.bias.copy_(weights[-1])

"""DINOv2 as ONNX nodes that compute in 8 bits, and its matrices back out of such a file.

Ranges are fixed at export, so what a picture gives does not depend on the others in its batch. A few channels
of a transformer are far larger than the rest, and would leave those no steps. So each input channel gets a
gain that moves half of its size into the weights (SmoothQuant; Xiao et al., 2023).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import torch
from onnx import TensorProto, numpy_helper
from torch import nn

from aerialscan.training.dino import HEADS, NORM_EPSILON, WIDTH, Block, Probe
from aerialscan.training.export.graph import MICROSOFT, Graph
from aerialscan.training.export.rounding import LEVELS
from aerialscan.training.layers import PIXEL_MEAN, PIXEL_SPREAD, Network, standardised

_LEVELS_SUFFIX = ".levels"


def block_matrices(network: nn.Module) -> dict[str, nn.Linear]:
    """The transformer's linear layers, by name."""
    blocks = ((name, module) for name, module in network.named_modules() if isinstance(module, Block))
    return {
        f"{name}.{part}": layer
        for name, block in blocks
        for part, layer in block.named_children()
        if isinstance(layer, nn.Linear)
    }


def stored_matrices(model: onnx.ModelProto) -> dict[str, torch.Tensor]:
    """The weights of `block_matrices`, as the file computes with them."""
    stored = {tensor.name: tensor for tensor in _all_constants(model.graph)}
    weights = {}
    for name in (key.removesuffix(_LEVELS_SUFFIX) for key in stored if key.endswith(_LEVELS_SUFFIX)):
        levels, step, gain = (
            numpy_helper.to_array(stored[f"{name}.{p}"]) for p in ("levels", "step", "gain")
        )
        weights[f"{name}.weight"] = torch.from_numpy((levels * step).T * gain)
    return weights


def _all_constants(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _all_constants(attribute.g)


class ProbeWriter:
    """Adds a network's probe to a graph. `calibration` holds batches of typical RGB pictures."""

    def __init__(self, graph: Graph, network: Network, calibration: Sequence[torch.Tensor]) -> None:
        self._graph = graph
        (self._probe,) = (module for module in network.modules() if isinstance(module, Probe))
        self._names = {layer: name for name, layer in block_matrices(network).items()}
        self._picture_px = calibration[0].shape[1:3]
        self._ranges = self._input_ranges(calibration)

    def write(self, pictures: str) -> str:
        """From (n, height, width, 4) uint8 to the probe's output."""
        op, probe = self._graph.op, self._probe
        tokens, tapped = self._embedded(pictures), []
        for depth, block in enumerate(probe.dino.blocks, 1):
            tokens = self._block(tokens, block)  # type: ignore[arg-type]
            if depth in probe.dino.taps:
                chosen = op("Gather", tokens, probe.get_buffer("tokens"), axis=1)
                tapped.append(op("LayerNormalization", chosen, torch.ones(WIDTH)))
        features = op("Reshape", op("Concat", *tapped, axis=-1), [0, 0, -1])
        hidden = op("Relu", op("Add", op("MatMul", features, probe.hidden.weight.T), probe.hidden.bias))
        return op("Add", op("MatMul", hidden, probe.last.weight.T), probe.last.bias)

    @torch.no_grad()
    def _input_ranges(self, batches: Sequence[torch.Tensor]) -> dict[nn.Module, torch.Tensor]:
        """For each matrix, the lowest and the highest value of each input channel."""
        seen: dict[nn.Module, list[torch.Tensor]] = {layer: [] for layer in self._names}

        def note(layer: nn.Module, inputs: tuple[torch.Tensor]) -> None:
            seen[layer].extend(inputs[0].flatten(0, 1).aminmax(dim=0))

        hooks = [layer.register_forward_pre_hook(note) for layer in self._names]
        for batch in batches:
            self._probe.dino(standardised(batch))
        for hook in hooks:
            hook.remove()
        return {layer: torch.stack(tuple(torch.stack(ends).aminmax(dim=0))) for layer, ends in seen.items()}

    def _embedded(self, pictures: str) -> str:
        op, dino = self._graph.op, self._probe.dino
        planes = op("Slice", op("Transpose", pictures, perm=[0, 3, 1, 2]), [0], [3], [1])
        planes = op("Sub", op("Cast", planes, to=TensorProto.FLOAT), torch.tensor(PIXEL_MEAN))
        scales = np.array([1, 1, *np.divide(dino.input_px, self._picture_px)], np.float32)
        planes = op("Resize", planes, "", scales, mode="linear")
        patches = op("Conv", planes, dino.patches.weight / PIXEL_SPREAD, strides=dino.patches.stride)
        tokens = op("Transpose", op("Reshape", patches, [0, 0, -1]), perm=[0, 2, 1])
        assert dino.patches.bias is not None
        offsets = torch.cat([dino.first_token, dino.positions + dino.patches.bias], 1)
        return op("Add", op("Pad", tokens, [0, 1, 0, 0, 0, 0]), offsets)

    def _block(self, tokens: str, block: Block) -> str:
        op = self._graph.op

        def added(tokens: str, product: str, layer: nn.Linear, scale: torch.Tensor) -> str:
            # The bias comes last. Right after the product, onnxruntime would fuse the two, and in floats.
            return op("Add", tokens, op("Add", op("Mul", product, scale), layer.bias * scale))

        query, key, value = self._graph.split(
            self._product(tokens, block.attention_in, block.attention_norm), 3
        )
        bias = block.attention_in.bias
        attended = op("MultiHeadAttention", query, key, value, bias, num_heads=HEADS, domain=MICROSOFT)
        product = self._product(attended, block.attention_out)
        tokens = added(tokens, product, block.attention_out, block.attention_scale)

        hidden = self._product(tokens, block.mlp_in, block.mlp_norm)
        hidden = op("BiasGelu", hidden, block.mlp_in.bias, domain=MICROSOFT)
        return added(tokens, self._product(hidden, block.mlp_out), block.mlp_out, block.mlp_scale)

    def _product(self, value: str, layer: nn.Linear, norm: nn.LayerNorm | None = None) -> str:
        """A layer without its bias, in 8 bits, after the norm that precedes it."""
        graph, op, name = self._graph, self._graph.op, self._names[layer]
        weight, ranges = layer.weight.detach(), self._ranges[layer]
        gain = (weight.abs().amax(0).clamp(min=1e-6) / ranges.abs().amax(0).clamp(min=1e-3)).sqrt()
        stored_gain = graph.constant(gain, f"{name}.gain")
        if norm:  # onnxruntime folds these two products when it loads the file
            scaled = (op("Mul", part, stored_gain) for part in (norm.weight, norm.bias))
            value = op("LayerNormalization", value, *scaled, epsilon=NORM_EPSILON)
        else:
            value = op("Mul", value, stored_gain)

        low, high = (ranges * gain).min().clamp(max=0), (ranges * gain).max().clamp(min=1e-6)
        scale = (high - low) / 255
        grid = graph.constant(scale), graph.constant((-low / scale).round().to(torch.uint8))
        value = op("DequantizeLinear", op("QuantizeLinear", value, *grid), *grid)

        matrix = (weight / gain).T
        step = matrix.abs().amax(0).clamp(min=1e-12) / LEVELS
        levels = graph.constant((matrix / step).round().to(torch.int8), name + _LEVELS_SUFFIX)
        zeros = torch.zeros(len(step), dtype=torch.int8)
        return op(
            "MatMul",
            value,
            op("DequantizeLinear", levels, graph.constant(step, f"{name}.step"), zeros, axis=1),
        )

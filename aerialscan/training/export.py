"""From a trained network to a self-describing ONNX file, with its float weights beside it."""

import copy
import json
import logging
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from aerialscan.errors import ModelError
from aerialscan.inference.metadata import Metadata
from aerialscan.results.files import replacing
from aerialscan.training.layers import PIXEL_MEAN, PIXEL_SPREAD, Network, Stem, standardised
from aerialscan.training.recipe import Recipe
from aerialscan.training.rounding import round_kernels

_STANDARD = "standard"
"""The exported network's own input: standardised pixels, in blocks, channels first."""


def save_weights(network: Network, recipe: Recipe, model: Path) -> None:
    # Kernels lose nothing that matters in half precision.
    state = {name: (t.half() if t.ndim == 4 else t).contiguous() for name, t in network.state_dict().items()}
    with replacing(model.with_suffix(".safetensors")) as unfinished:
        save_file(state, unfinished, {"recipe": json.dumps(asdict(recipe))})
        unfinished.chmod(0o644)


def read_weights(model: Path) -> tuple[Recipe, dict[str, torch.Tensor]]:
    path = model.with_suffix(".safetensors")
    try:
        with safe_open(path, "pt") as file:
            return Recipe(**json.loads(file.metadata()["recipe"])), load_file(path)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise ModelError(
            f"{path} is missing or unreadable: keep the float weights beside {model.name}"
        ) from None


def export(
    network: Network, metadata: Metadata, path: Path, calibration: Sequence[torch.Tensor] | None
) -> None:
    """With `calibration`, batches of RGB crops, the model computes in 8 bits."""
    block_px = 2 if any(isinstance(module, Stem) for module in network.modules()) else 1
    network = _fused(network)
    if calibration:
        round_kernels(network, [standardised(batch) for batch in calibration])
    model = _traced(network, block_px)
    if calibration:
        model = _quantized(model, _Crops(calibration, block_px), network.clip_peaks)
    _take_pixels(model, block_px)
    helper.set_model_props(model, metadata.to_properties())
    onnx.checker.check_model(model)
    with replacing(path) as unfinished:
        onnx.save(model, unfinished)


def _in_blocks(planes: torch.Tensor, block_px: int) -> torch.Tensor:
    """From (n, 3, h, w) to a channel for each (row, column, channel of four) within a block of pixels.

    The fourth, unused channel lets scans pass their buffers as they are, and suits the 8-bit kernels.
    """
    planes = nn.functional.pad(planes, (0, 0, 0, 0, 0, 1))
    return (
        planes.unflatten(3, (-1, block_px))
        .unflatten(2, (-1, block_px))
        .permute(0, 3, 5, 1, 2, 4)
        .flatten(1, 3)
    )


def _fused(network: Network) -> Network:
    """A copy with each batch norm folded into its convolution."""
    network = copy.deepcopy(network).eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        if len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            transposed = isinstance(block[0], nn.ConvTranspose2d)
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1], transposed), nn.Identity()  # type: ignore[type-var]
    return network


def _traced(network: Network, block_px: int) -> onnx.ModelProto:
    stem = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    stem.weight = nn.Parameter(_in_blocks(stem.weight, block_px))
    for name in ("stride", "padding"):
        setattr(stem, name, tuple(px // block_px for px in getattr(stem, name)))

    stride = network.stride_px // block_px
    shape = {axis: stride * torch.export.Dim(name, min=2) for axis, name in ((2, "rows"), (3, "columns"))}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(1, stem.weight.shape[1], 4 * stride, 6 * stride),),
            input_names=[_STANDARD],
            output_names=["output"],
            dynamic_shapes=(shape,),
            opset_version=18,
            verbose=False,
        )
    assert program
    model = program.model_proto
    # The exporter notes source paths of the machine that it ran on.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    return model


class _Crops(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[torch.Tensor], block_px: int) -> None:
        self._crops = (crop for batch in batches for crop in _in_blocks(standardised(batch), block_px))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({_STANDARD: crop[None].numpy()} for crop in self._crops), None)


def _quantized(model: onnx.ModelProto, crops: _Crops, clip_peaks: bool) -> onnx.ModelProto:
    pixels = {"scale": np.array(1 / PIXEL_SPREAD, np.float32), "zero_point": np.array(PIXEL_MEAN, np.uint8)}
    logging.disable(logging.WARNING)  # it advises a pre-processing that the exporter has done
    logging.root.addHandler(logging.NullHandler())  # or it would add one that repeats our messages
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            onnx.save(model, path)
            quantization.quantize_static(
                path,
                path,
                crops,
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
                per_channel=True,
                # Seven-bit weights cannot overflow on processors without VNNI, so all of them agree.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={
                    "CalibMovingAverage": clip_peaks,
                    "TensorQuantOverrides": {_STANDARD: [pixels]},
                },
            )
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)


def _take_pixels(model: onnx.ModelProto, block_px: int) -> None:
    """Let the model take (1, height, width, 4) uint8 pixels, and arrange and standardise them itself."""
    graph = model.graph
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 4])
    )
    del graph.value_info[:]
    steps: list[tuple[str, np.ndarray | None, dict]] = []
    if block_px == 2:
        steps += [
            ("Reshape", np.array([0, 0, -1, 8]), {}),
            ("Reshape", np.array([-1, 2, 0, 8]), {}),
            ("Transpose", None, {"perm": [0, 2, 1, 3]}),
            ("Reshape", np.array([0, 0, 16]), {}),
            ("Unsqueeze", np.array([0]), {}),
        ]
    steps.append(("Transpose", None, {"perm": [0, 3, 1, 2]}))
    quantize = next(
        (n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] == _STANDARD), None
    )
    result = quantize.output[0] if quantize else _STANDARD
    if quantize:  # its result is the pixels themselves
        graph.node.remove(quantize)
    else:
        steps += [
            ("Cast", None, {"to": TensorProto.FLOAT}),
            ("Sub", np.array(PIXEL_MEAN, np.float32), {}),
            ("Div", np.array(PIXEL_SPREAD, np.float32), {}),
        ]
    names = ["pixels", *(f"pixels_{index}" for index in range(1, len(steps))), result]
    for index, (operator, constant, attributes) in enumerate(steps):
        inputs = [names[index]]
        if constant is not None:
            inputs.append(f"{names[index]}_{operator}")
            graph.initializer.append(numpy_helper.from_array(constant, inputs[1]))
        graph.node.insert(index, helper.make_node(operator, inputs, [names[index + 1]], **attributes))

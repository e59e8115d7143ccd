"""A convolutional network as an ONNX model that takes a scan's pixels as they are."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from onnxruntime import quantization
from torch import nn

from aerialscan.training.export.graph import Graph
from aerialscan.training.export.rounding import round_kernels
from aerialscan.training.layers import PIXEL_MEAN, PIXEL_SPREAD, Network, Stem

Inputs = dict[str, torch.Tensor]
"""A batch of a network's arguments, by their names in the ONNX model."""
STANDARD = "standard"
"""The first argument: standardised pixels, channels first."""


def convolutional_model(network: Network, batches: Sequence[Inputs], int8: bool) -> onnx.ModelProto:
    """`batches` are typical, and set the ranges for 8 bits. The model's first input is `pixels`."""
    block_px = 2 if any(isinstance(module, Stem) for module in network.modules()) else 1
    network = _fused(network)
    if int8:
        round_kernels(network, [tuple(batch.values()) for batch in batches])
    _stem_on_blocks(network, block_px)
    batches = [batch | {STANDARD: _in_blocks(batch[STANDARD], block_px)} for batch in batches]
    with _hushed():
        model = _traced(network, batches[0], network.stride_px // block_px)
        if int8:
            model = _quantized(model, batches, network.clip_peaks)
    _take_pixels(model, block_px)
    return model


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


def _stem_on_blocks(network: Network, block_px: int) -> None:
    stem = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    stem.weight = nn.Parameter(_in_blocks(stem.weight, block_px))
    for name in ("stride", "padding"):
        setattr(stem, name, tuple(px // block_px for px in getattr(stem, name)))


@contextmanager
def _hushed() -> Iterator[None]:
    """The exporter and the quantizer give advice that is meant for us, not for the user."""
    silent, disabled = logging.NullHandler(), logging.root.manager.disable
    logging.root.addHandler(silent)  # or the quantizer would add one that repeats our messages
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(disabled)
        logging.root.removeHandler(silent)


def _traced(network: Network, batch: Inputs, stride: int) -> onnx.ModelProto:
    rows, columns = (torch.export.Dim(name, min=2) for name in ("rows", "columns"))
    strides_a_side = batch[STANDARD].shape[2] // stride
    examples, shapes = [], []
    for value in batch.values():
        # The exporter would take a square example for a promise that all windows are square.
        examples.append(value[:1].repeat(1, 1, 1, 2).contiguous())
        unit = value.shape[2] // strides_a_side
        shapes.append({2: unit * rows, 3: unit * columns})
    program = torch.onnx.export(
        network,
        tuple(examples),
        input_names=list(batch),
        output_names=["output"],
        dynamic_shapes=shapes,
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
    def __init__(self, batches: Sequence[Inputs]) -> None:
        self._crops = (
            {name: value[index, None].numpy() for name, value in batch.items()}
            for batch in batches
            for index in range(len(batch[STANDARD]))
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._crops, None)


def _quantized(model: onnx.ModelProto, batches: Sequence[Inputs], clip_peaks: bool) -> onnx.ModelProto:
    pixels = {"scale": np.array(1 / PIXEL_SPREAD, np.float32), "zero_point": np.array(PIXEL_MEAN, np.uint8)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        quantization.quantize_static(
            path,
            path,
            _Crops(batches),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
            per_channel=True,
            # Seven-bit weights cannot overflow on processors without VNNI, so all of them agree.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": clip_peaks, "TensorQuantOverrides": {STANDARD: [pixels]}},
        )
        return onnx.load(path)


def _take_pixels(model: onnx.ModelProto, block_px: int) -> None:
    """Let the model take (1, height, width, 4) uint8 pixels, and arrange and standardise them itself."""
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 4])
    )
    del model.graph.value_info[:]
    graph, blocks = Graph("pixels"), "pixels"
    op = graph.op
    if block_px == 2:
        pairs_by_row = op("Reshape", op("Reshape", blocks, [0, 0, -1, 8]), [-1, 2, 0, 8])
        blocks = op(
            "Unsqueeze", op("Reshape", op("Transpose", pairs_by_row, perm=[0, 2, 1, 3]), [0, 0, 16]), [0]
        )
    nodes = model.graph.node
    quantize = next((n for n in nodes if n.op_type == "QuantizeLinear" and n.input[0] == STANDARD), None)
    if quantize:  # its result is the pixels themselves
        op("Transpose", blocks, perm=[0, 3, 1, 2], name=quantize.output[0])
        nodes.remove(quantize)
    else:
        planes = op("Cast", op("Transpose", blocks, perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        op("Div", op("Sub", planes, torch.tensor(PIXEL_MEAN)), torch.tensor(PIXEL_SPREAD), name=STANDARD)
    graph.put_before(model)

"""From a trained network to a self-describing ONNX file, with its float weights beside it."""

import copy
import json
import logging
import tempfile
import warnings
from collections.abc import Iterable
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
from aerialscan.output.files import replacing
from aerialscan.training.layers import PIXEL_MEAN, PIXEL_SPREAD, Network
from aerialscan.training.recipe import Recipe

_STANDARD = "standard"
"""The exported network's own input: standardised pixels, channels first."""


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
    network: Network, metadata: Metadata, path: Path, calibration: Iterable[np.ndarray] | None
) -> None:
    """With `calibration`, batches of RGB crops, the model computes in 8 bits."""
    model = _traced(network)
    if calibration is not None:
        model = _quantized(model, calibration)
    _take_pixels(model)
    helper.set_model_props(model, metadata.to_properties())
    onnx.checker.check_model(model)
    with replacing(path) as unfinished:
        onnx.save(model, unfinished)


def _traced(network: Network) -> onnx.ModelProto:
    network = copy.deepcopy(network).eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        if len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            transposed = isinstance(block[0], nn.ConvTranspose2d)
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1], transposed), nn.Identity()  # type: ignore[type-var]
    # A fourth, unused channel lets scans pass their buffers as they are, and suits the 8-bit kernels.
    stem = next(module for module in network.modules() if isinstance(module, nn.Conv2d))
    stem.weight, stem.in_channels = nn.Parameter(nn.functional.pad(stem.weight, (0, 0, 0, 0, 0, 1))), 4

    stride = network.stride_px
    shape = {axis: stride * torch.export.Dim(name, min=2) for axis, name in ((2, "rows"), (3, "columns"))}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 4, 4 * stride, 6 * stride),),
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
    def __init__(self, batches: Iterable[np.ndarray]) -> None:
        self._crops = (crop for batch in batches for crop in batch)

    def get_next(self) -> dict[str, np.ndarray] | None:
        if (crop := next(self._crops, None)) is None:
            return None
        standard = (np.dstack([crop, crop[..., :1]]).astype(np.float32) - PIXEL_MEAN) / PIXEL_SPREAD
        return {_STANDARD: standard.transpose(2, 0, 1)[None]}


def _quantized(model: onnx.ModelProto, calibration: Iterable[np.ndarray]) -> onnx.ModelProto:
    pixels = {"scale": np.array(1 / PIXEL_SPREAD, np.float32), "zero_point": np.array(PIXEL_MEAN, np.uint8)}
    logging.disable(logging.WARNING)  # it advises a pre-processing that the exporter has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            onnx.save(model, path)
            quantization.quantize_static(
                path,
                path,
                _Crops(calibration),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize", "MaxPool"],
                per_channel=True,
                # Seven-bit weights cannot overflow on processors without VNNI, so all of them agree.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"TensorQuantOverrides": {_STANDARD: [pixels]}},
            )
            return onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)


def _take_pixels(model: onnx.ModelProto) -> None:
    """Let the model take (1, height, width, 4) uint8 pixels, and standardise them itself."""
    graph = model.graph
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, "height", "width", 4])
    )
    del graph.value_info[:]
    quantize = next(
        (n for n in graph.node if n.op_type == "QuantizeLinear" and n.input[0] == _STANDARD), None
    )
    if quantize:  # its result is the pixels themselves
        quantize.CopyFrom(helper.make_node("Transpose", ["pixels"], quantize.output, perm=[0, 3, 1, 2]))
        return
    for name, value in (("pixel_mean", PIXEL_MEAN), ("pixel_spread", PIXEL_SPREAD)):
        graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), name))
    for node in (
        helper.make_node("Div", ["centred", "pixel_spread"], [_STANDARD]),
        helper.make_node("Sub", ["floats", "pixel_mean"], ["centred"]),
        helper.make_node("Cast", ["planes"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["pixels"], ["planes"], perm=[0, 3, 1, 2]),
    ):
        graph.node.insert(0, node)

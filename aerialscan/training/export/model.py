"""Putting a network's parts and its metadata into one ONNX file."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper

from aerialscan.cars.second_look import VERDICT_FIELDS
from aerialscan.inference.metadata import Metadata
from aerialscan.results.files import replacing
from aerialscan.training.cars.networks import Cascade
from aerialscan.training.export.convolutions import STANDARD, convolutional_model
from aerialscan.training.export.graph import MICROSOFT, Graph
from aerialscan.training.export.tiles import tiled_model
from aerialscan.training.export.transformer import ProbeWriter
from aerialscan.training.layers import Network, standardised
from aerialscan.training.surfaces.networks import Informed


def export(
    network: Network,
    metadata: Metadata,
    path: Path,
    int8: bool,
    crops: Sequence[torch.Tensor],
    chips: Sequence[torch.Tensor] = (),
) -> None:
    """`crops`, and a cascade's `chips`, are batches of typical pictures, which set the 8-bit ranges."""
    network.eval()
    batches = [{STANDARD: standardised(batch)} for batch in crops]
    if isinstance(network, Informed):
        model = tiled_model(network, crops)
    elif isinstance(network, Cascade):
        model = convolutional_model(network.first, batches, int8)
        _add_second_look(model, network, chips)
    else:
        model = convolutional_model(network, batches, int8)
    if MICROSOFT not in {opset.domain for opset in model.opset_import}:
        model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    helper.set_model_props(model, metadata.to_properties())
    onnx.checker.check_model(model)
    with replacing(path) as unfinished:
        onnx.save(model, unfinished)


def _add_second_look(model: onnx.ModelProto, network: Cascade, chips: Sequence[torch.Tensor]) -> None:
    graph = Graph("judge")
    graph.op("Squeeze", ProbeWriter(graph, network, chips).write("chips"), [1], name="verdicts")
    graph.put_after(model)
    describe = helper.make_tensor_value_info
    model.graph.input.append(describe("chips", TensorProto.UINT8, ["chips", *network.chip_px, 4]))
    model.graph.output.append(describe("verdicts", TensorProto.FLOAT, ["chips", VERDICT_FIELDS]))

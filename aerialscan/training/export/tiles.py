"""The export of `Informed`, whose transformer takes tiles of one size while windows have any.

    window   |     :     |     :     |     :     |      strides, which start at multiples of the stride
    owned          [-----------][-----------]           a stride each, half a stride off
    tiles        [---------------]                      what DINOv2 sees for each: that, and a margin
                              [---------------]

Tiles lie on one lattice over the whole mosaic, so every window gets the same features for the same ground.
The convolutions then run across the tiles' borders, which leaves no seams. The outer half stride is mere
context.
"""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper

from aerialscan.training.export.convolutions import STANDARD, convolutional_model
from aerialscan.training.export.graph import Graph, rename
from aerialscan.training.export.transformer import ProbeWriter
from aerialscan.training.layers import standardised
from aerialscan.training.surfaces.networks import Informed


@torch.no_grad()
def tiled_model(network: Informed, crops: Sequence[torch.Tensor]) -> onnx.ModelProto:
    batches = []
    for pixels in map(standardised, crops):
        coarse, fine = network.meaning(pixels)
        batches.append({STANDARD: pixels, "coarse": coarse, "fine": fine})
    model = convolutional_model(network.slim, batches, int8=True)
    del model.graph.input[1:]
    rename(model, "pixels", "owned_pixels")
    rename(model, "output", "owned_output")

    before, half = Graph("tiles"), network.stride_px // 2
    before.op("Slice", "pixels", [half] * 2, [-half] * 2, [1, 2], name="owned_pixels")
    tiles, counts = _cut(before, network)
    _stitch(before, _each_tile(before, tiles, network, crops), counts, network)
    before.put_before(model)

    after, cells = Graph("frame"), half // network.cell_px
    after.op("Pad", "owned_output", [0, 0, cells, cells] * 2, name="output")
    after.put_after(model)
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, "outputs", "rows", "columns"])
    )
    return model


def _cut(graph: Graph, network: Informed) -> tuple[str, str]:
    """The tiles as (tile, 1, row, column, 4), and how many there are down and across."""
    op, stride, side = graph.op, network.stride_px, network.tile_px
    counts = op("Sub", op("Div", op("Shape", "pixels", start=1, end=3), [stride]), [1])
    tiles = op("Squeeze", "pixels", [0])
    for axis in (1, 0):
        numbers = op("Range", np.array(0), op("Gather", counts, np.array(axis)), np.array(1))
        starts = op("Mul", op("Unsqueeze", numbers, [1]), [stride])
        tiles = op("Gather", tiles, op("Add", starts, np.arange(side) + stride - side // 2), axis=axis)
    return op("Reshape", op("Transpose", tiles, perm=[0, 2, 1, 3, 4]), [-1, 1, side, side, 4]), counts


def _each_tile(graph: Graph, tiles: str, network: Informed, crops: Sequence[torch.Tensor]) -> str:
    """One tile at a time, since all of a window's at once would take gigabytes."""
    body = Graph("probe")
    features = ProbeWriter(body, network, crops).write("tile")
    tile = helper.make_tensor_value_info("tile", TensorProto.UINT8, [1, network.tile_px, network.tile_px, 4])
    result = helper.make_tensor_value_info(features, TensorProto.FLOAT, None)
    loop = helper.make_graph(body.nodes, "probe", [tile], [result], body.constants)
    return graph.op("Scan", tiles, body=loop, num_scan_inputs=1)


def _stitch(graph: Graph, features: str, counts: str, network: Informed) -> None:
    """From (tile, 1, patch, channel) to the inputs `coarse` and `fine` of the convolutions."""
    op, side = graph.op, network.patches_a_side
    owned = side * network.stride_px // network.tile_px
    margin, channels = (side - owned) // 2, sum(network.meaning_channels)
    tiles = op("Reshape", features, op("Concat", counts, [side, side, channels], axis=0))
    tiles = op("Slice", tiles, [margin] * 2, [margin + owned] * 2, [2, 3])
    shape = op("Concat", [1, channels], op("Mul", counts, [owned]), axis=0)
    planes = op("Reshape", op("Transpose", tiles, perm=[4, 0, 2, 1, 3]), shape)
    parts = graph.ops(
        "Split", (planes, list(network.meaning_channels)), ["coarse_patches", "fine_patches"], axis=1
    )
    for part, name, cell_px in zip(parts, ("coarse", "fine"), network.meaning_strides, strict=True):
        size = op("Mul", counts, [network.stride_px // cell_px])
        op("Resize", part, "", "", size, axes=[2, 3], mode="linear", name=name)

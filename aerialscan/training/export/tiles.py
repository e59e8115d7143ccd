"""The export of `Informed`, whose transformer takes tiles of one size while windows have any.

    window   |     :     |     :     |     :     |      strides, each as wide as a tile
    tiles          [-----------][-----------]           half a stride off
    core                 [===========]

Tiles lie on one lattice over the whole mosaic, so every window gets the same features for the same ground.
The convolutions run across the tiles' borders, which leaves no seams. Tiles that overlap by 64 px would take
twice the time, for 0.006 of accuracy.
"""

from collections.abc import Sequence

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
    rename(model, "pixels", "tiled_pixels")
    rename(model, "output", "tiled_output")

    before, half = Graph("tiles"), network.stride_px // 2
    tiled = before.op("Slice", "pixels", [half] * 2, [-half] * 2, [1, 2], name="tiled_pixels")
    tiles, counts = _cut(before, tiled, network.tile_px)
    _stitch(before, _each_tile(before, tiles, network, crops), counts, network)
    before.put_before(model)

    after, cells = Graph("frame"), half // network.cell_px
    after.op("Pad", "tiled_output", [0, 0, cells, cells] * 2, name="output")
    after.put_after(model)
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, "outputs", "rows", "columns"])
    )
    return model


def _cut(graph: Graph, pixels: str, side: int) -> tuple[str, str]:
    """The tiles as (tile, 1, row, column, 4), and how many there are down and across."""
    op = graph.op
    counts = op("Div", op("Shape", pixels, start=1, end=3), [side])
    tiles = op("Reshape", pixels, op("Concat", [-1, side], op("Slice", counts, [1], [2]), [side * 4], axis=0))
    return op("Reshape", op("Transpose", tiles, perm=[0, 2, 1, 3]), [-1, 1, side, side, 4]), counts


def _each_tile(graph: Graph, tiles: str, network: Informed, crops: Sequence[torch.Tensor]) -> str:
    """One tile at a time, since all of a window's at once would take gigabytes."""
    probe, blank, body = Graph("probe"), Graph("blank"), Graph("tile")
    features = ProbeWriter(probe, network, crops).write("tile")
    # Beyond a scene's edge and in its collar, tiles are black. They all give the same.
    black = torch.zeros_like(crops[0][:1])
    of_black = blank.op("Identity", network.probe(standardised(black)))
    shows_anything = body.op("Cast", body.op("ReduceMax", "tile", keepdims=0), to=TensorProto.BOOL)
    branches = {"then_branch": probe.nested(features), "else_branch": blank.nested(of_black)}
    tile = helper.make_tensor_value_info("tile", TensorProto.UINT8, [1, network.tile_px, network.tile_px, 4])
    return graph.op(
        "Scan", tiles, body=body.nested(body.op("If", shows_anything, **branches), tile), num_scan_inputs=1
    )


def _stitch(graph: Graph, features: str, counts: str, network: Informed) -> None:
    """From (tile, 1, patch, channel) to the inputs `coarse` and `fine` of the convolutions."""
    op, side = graph.op, network.patches_a_side
    channels = sum(network.meaning_channels)
    tiles = op("Reshape", features, op("Concat", counts, [side, side, channels], axis=0))
    shape = op("Concat", [1, channels], op("Mul", counts, [side]), axis=0)
    planes = op("Reshape", op("Transpose", tiles, perm=[4, 0, 2, 1, 3]), shape)
    parts = graph.ops(
        "Split", (planes, list(network.meaning_channels)), ["coarse_patches", "fine_patches"], axis=1
    )
    for part, name, cell_px in zip(parts, ("coarse", "fine"), network.meaning_strides, strict=True):
        size = op("Mul", counts, [network.stride_px // cell_px])
        op("Resize", part, "", "", size, axes=[2, 3], mode="linear", name=name)

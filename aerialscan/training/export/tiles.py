"""The export of `Informed`, whose transformer takes tiles of one size while windows have any.

The model has two parts. One turns a `tile` into its `features`. The other takes a window's `pixels` with the
`patches` that `inference.tiles` makes of those features, and runs the convolutions across the tiles' borders,
which leaves no seams. Tiles that overlap by 64 px would take twice the time, for 0.006 of accuracy.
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

_describe = helper.make_tensor_value_info


@torch.no_grad()
def tiled_model(network: Informed, crops: Sequence[torch.Tensor]) -> onnx.ModelProto:
    batches = []
    for pixels in map(standardised, crops):
        coarse, fine = network.meaning(pixels)
        batches.append({STANDARD: pixels, "coarse": coarse, "fine": fine})
    model = convolutional_model(network.slim, batches, int8=True)
    del model.graph.input[1:]
    _take_patches(model, network)
    _add_transformer(model, network, crops)
    return model


def _take_patches(model: onnx.ModelProto, network: Informed) -> None:
    """The tiles end half a stride inside the window, and so do the convolutions."""
    rename(model, "pixels", "tiled_pixels")
    rename(model, "output", "tiled_output")
    before, half = Graph("tiles"), network.tile_px // 2
    op = before.op
    tiled = op("Slice", "pixels", [half] * 2, [-half] * 2, [1, 2], name="tiled_pixels")
    parts = before.ops(
        "Split",
        (op("Cast", "patches", to=TensorProto.FLOAT), list(network.meaning_channels)),
        ["coarse_patches", "fine_patches"],
        axis=1,
    )
    for part, name, cell_px in zip(parts, ("coarse", "fine"), network.meaning_strides, strict=True):
        size = op("Div", op("Shape", tiled, start=1, end=3), [cell_px])
        op("Resize", part, "", "", size, axes=[2, 3], mode="linear", name=name)
    before.put_before(model)
    shape = (1, sum(network.meaning_channels), "patch rows", "patch columns")
    model.graph.input.append(_describe("patches", TensorProto.FLOAT16, shape))

    after, cells = Graph("frame"), half // network.cell_px
    after.op("Pad", "tiled_output", [0, 0, cells, cells] * 2, name="output")
    after.put_after(model)
    model.graph.output[0].CopyFrom(_describe("output", TensorProto.FLOAT, [1, "outputs", "rows", "columns"]))


def _add_transformer(model: onnx.ModelProto, network: Informed, crops: Sequence[torch.Tensor]) -> None:
    graph, probe, blank = Graph("tile"), Graph("probe"), Graph("blank")
    op, side, channels = graph.op, network.patches_a_side, sum(network.meaning_channels)
    of_imagery = ProbeWriter(probe, network, crops).write("tile")
    # Beyond a scene's edge and in its collar, tiles are black. They all give the same.
    of_black = blank.op("Identity", network.probe(standardised(torch.zeros_like(crops[0][:1]))))
    shows_anything = op("Cast", op("ReduceMax", "tile", keepdims=0), to=TensorProto.BOOL)
    tokens = op(
        "If", shows_anything, then_branch=probe.nested(of_imagery), else_branch=blank.nested(of_black)
    )
    planes = op("Reshape", op("Transpose", tokens, perm=[0, 2, 1]), [1, channels, side, side])
    op("Cast", planes, to=TensorProto.FLOAT16, name="features")
    graph.put_after(model)
    model.graph.input.append(_describe("tile", TensorProto.UINT8, [1, network.tile_px, network.tile_px, 4]))
    model.graph.output.append(_describe("features", TensorProto.FLOAT16, [1, channels, side, side]))

"""Writing ONNX nodes by hand, for the parts that PyTorch's exporter cannot give."""

import itertools
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"
"""The domain of onnxruntime's own fused operators."""

Operand = str | np.ndarray | torch.Tensor | list[int]
"""The name of a value, or a constant."""


class Graph:
    def __init__(self, prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"{prefix}_{number}" for number in itertools.count())

    def constant(self, value: np.ndarray | torch.Tensor | list[int], name: str | None = None) -> str:
        array = value.detach().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, name or next(self._names)))
        return self.constants[-1].name

    def op(self, operator: str, *operands: Operand, name: str | None = None, **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        return self.ops(operator, operands, [name or next(self._names)], **attributes)[0]

    def split(self, value: str, parts: int) -> list[str]:
        """Into equal parts of the last axis."""
        return self.ops(
            "Split", (value,), [next(self._names) for _ in range(parts)], axis=-1, num_outputs=parts
        )

    def ops(
        self, operator: str, operands: tuple[Operand, ...], results: list[str], **attributes: Any
    ) -> list[str]:
        inputs = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, inputs, results, **attributes))
        return results

    def nested(self, result: str) -> onnx.GraphProto:
        """As a branch of an If, which gives one tensor of floats."""
        output = helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, None)
        return helper.make_graph(self.nodes, result, [], [output], self.constants)

    def put_before(self, model: onnx.ModelProto) -> None:
        for index, node in enumerate(self.nodes):
            model.graph.node.insert(index, node)
        model.graph.initializer.extend(self.constants)

    def put_after(self, model: onnx.ModelProto) -> None:
        model.graph.node.extend(self.nodes)
        model.graph.initializer.extend(self.constants)


def rename(model: onnx.ModelProto, old: str, new: str) -> None:
    """Wherever a node takes or gives the value. The model's own inputs and outputs keep their names."""
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]

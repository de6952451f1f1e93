"""Writing an ONNX graph from weights. A converter would take seconds for each fold; this takes a millisecond."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

Shapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class OnnxGraph:
    nodes: list[NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    def node(self, operator: str, inputs: Sequence[str | np.ndarray], outputs: int, **attributes: Any) -> list[str]:
        """Adds an operator on named values and arrays, and returns the names of its results."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"{operator}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def apply(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.node(operator, inputs, 1, **attributes)[0]

    def dense(self, value: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        return self.apply("Add", self.apply("MatMul", value, kernel), bias)

    def serialize(self, inputs: Shapes, outputs: Shapes) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
            for shapes in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, "toolwear", ends[0], ends[1], self.constants)
        # Fixed versions keep a bundle readable by an older ONNX Runtime than the one beside the trainer.
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("f4" if array.dtype.kind == "f" else "i8"), name))
        return name

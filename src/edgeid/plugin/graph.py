"""Writes an ONNX graph, one operator a line."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

__all__ = ["Nodes"]

OPSETS = {"": 17, "ai.onnx.ml": 1}  # old enough for every ONNX Runtime that edgeid runs on

Operand = str | float | NDArray[Any]
Shape = Sequence[int | None]


class Nodes:
    """A value is known by its name. A number or array among the inputs becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        """Add an operator of opset 17, or of `domain="ai.onnx.ml"`, and return its output."""
        return self.add_several(1, kind, *inputs, **attributes)[0]

    def add_several(self, count: int, kind: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """Do the same for an operator with several outputs."""
        names = [it if isinstance(it, str) else self._constant(it) for it in inputs]
        outputs = [f"{kind}{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def classifier(self, width: int, probabilities: str, embedding: str | None = None) -> bytes:
        """Return what `Fitted.export` must: the graph from `features`, `[n, width]`, to these."""
        outputs = {"probabilities": probabilities} | ({"embedding": embedding} if embedding else {})
        return self.save("features", [None, width], outputs, [None, None])

    def save(self, given: str, shape: Shape, outputs: Mapping[str, str], ends: Shape) -> bytes:
        """Return the graph from `given` to outputs shaped as `ends`, without unused operators."""
        names: dict[str, str] = {}
        for name, value in outputs.items():
            # The input cannot be renamed, and a value cannot have two names.
            names[self.add("Identity", value) if value in (given, *names) else value] = name
        kept, needed = [], set(names)
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(copy.copy(node))
                for values in (kept[-1].input, kept[-1].output):
                    values[:] = [names.get(it, it) for it in values]
        graph = helper.make_graph(
            kept[::-1],
            "edgeid",
            [helper.make_tensor_value_info(given, TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ends) for name in outputs],
            [it for it in self._constants if it.name in needed],
        )
        opsets = [helper.make_opsetid(*it) for it in OPSETS.items()]
        model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
        return bytes(model.SerializeToString())

    def _constant(self, given: float | NDArray[Any]) -> str:
        values = np.asarray(given)
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

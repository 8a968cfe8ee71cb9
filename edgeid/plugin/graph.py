"""Writes an ONNX graph, one operator a line."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["Nodes"]

OPSETS = {"": 17, "ai.onnx.ml": 1}  # old enough for every ONNX Runtime that edgeid runs on

Operand = str | float | NDArray[Any]
Shape = Sequence[int | None]


class Nodes:
    """The operators of a graph that is being written.

    A value is known by its name. A number or array among the inputs becomes a constant.
    """

    def __init__(self) -> None:
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def add(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        """Add an operator of opset 17, or of `domain="ai.onnx.ml"`, and return its output."""
        return self.add_several(1, kind, *inputs, **attributes)[0]

    def add_several(self, count: int, kind: str, *inputs: Operand, **attributes: Any) -> list[str]:
        """Do the same for an operator with several outputs."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        outputs = [f"{kind}{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append((kind, names, outputs, attributes))
        return outputs

    def classifier(self, width: int, probabilities: str, embedding: str | None = None) -> bytes:
        """Return what `Fitted.export` must: the graph from `features`, `[n, width]`, to these."""
        outputs = {"probabilities": probabilities} | ({"embedding": embedding} if embedding else {})
        return self.save("features", [None, width], outputs, [None, None])

    def save(self, given: str, shape: Shape, outputs: Mapping[str, str], ends: Shape) -> bytes:
        """Return the graph from `given` to outputs shaped as `ends`, without unused operators."""
        from onnx import TensorProto, helper, numpy_helper  # slow, and needed only now

        names: dict[str, str] = {}
        for name, value in outputs.items():
            # The input cannot be renamed, and a value cannot have two names.
            names[self.add("Identity", value) if value in (given, *names) else value] = name
        kept, needed = [], set(names)
        for kind, inputs, made, attributes in reversed(self._nodes):
            if needed.intersection(made):
                needed.update(inputs)
                inputs, made = ([names.get(name, name) for name in own] for own in (inputs, made))
                kept.append(helper.make_node(kind, inputs, made, **attributes))
        constants = [(values, name) for name, values in self._constants.items() if name in needed]
        graph = helper.make_graph(
            kept[::-1],
            "edgeid",
            [helper.make_tensor_value_info(given, TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, ends) for name in outputs],
            [numpy_helper.from_array(*constant) for constant in constants],
        )
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(graph, ir_version=8, opset_imports=opsets)
        return bytes(model.SerializeToString())

    def _constant(self, given: float | NDArray[Any]) -> str:
        name, values = f"constant{len(self._constants)}", np.asarray(given)
        self._constants[name] = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        return name

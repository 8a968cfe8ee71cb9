"""Exports through skl2onnx, with compact converters in place of its own.

Its own forest stores a weight for every species at every leaf, though nearly all are zero. Its
own SVM takes the support vectors one by one, where a matrix product is many times faster.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

OPSETS = {"": 17, "ai.onnx.ml": 1}  # old enough for every ONNX Runtime that edgeid runs on


class Nodes:
    """Adds nodes to the graph that skl2onnx is building."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def add(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Return the name of the node's output. An array among the inputs becomes a constant."""
        return self.add_with_outputs(1, kind, *inputs, **attributes)[0]

    def add_with_outputs(
        self, count: int, kind: str, *inputs: str | NDArray[Any], **attributes: Any
    ) -> list[str]:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        outputs = [self._scope.get_unique_variable_name(kind.lower()) for _ in range(count)]
        attributes.setdefault("op_version", OPSETS[attributes.get("op_domain", "")])
        name = self._scope.get_unique_operator_name(kind)
        self._container.add_node(kind, names, outputs, name=name, **attributes)
        return outputs

    def _constant(self, values: NDArray[Any]) -> str:
        from onnx.numpy_helper import from_array

        name: str = self._scope.get_unique_variable_name("constant")
        tensor = from_array(values, name)
        self._container.add_initializer(name, tensor.data_type, values.shape, tensor)
        return name


def export(
    model: object, width: int, species: int, temperature: float, scores: Callable[[Nodes, str], str]
) -> bytes:
    """Return the graph of `softmax(scores(features) / temperature)`."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    def parse(scope: Any, model: object, inputs: Any, custom_parsers: Any = None) -> Any:
        operator = scope.declare_local_operator("Compact", model)
        operator.inputs = inputs
        shape = FloatTensorType([None, species])
        operator.outputs.append(scope.declare_local_variable("probabilities", shape))
        return operator.outputs

    def convert(scope: Any, operator: Any, container: Any) -> None:
        nodes = Nodes(scope, container)
        raw = scores(nodes, operator.inputs[0].full_name)
        sharpened = nodes.add("Div", raw, np.array(temperature, np.float32))
        container.add_node("Softmax", sharpened, operator.outputs[0].full_name, axis=1)

    graph = convert_sklearn(
        model,
        "classifier",
        [("features", FloatTensorType([None, width]))],
        target_opset=OPSETS,
        custom_parsers={type(model): parse},
        custom_conversion_functions={type(model): convert},
        custom_shape_calculators={type(model): lambda operator: None},
        model_optim=False,
    )
    return bytes(graph.SerializeToString())

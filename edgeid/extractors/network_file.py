"""Reads a user's ONNX network, and counts a network's operations."""

import math
from pathlib import Path

import onnx

from edgeid.errors import PluginError


def read_network(path: Path) -> tuple[bytes, str]:
    """Return the graph with any weights from files beside it, and a notice of its terms."""
    try:
        model = onnx.load(path)
    except OSError as error:
        raise PluginError(f"The network {path} cannot be read: {error.strerror}.") from error
    except Exception as error:  # protobuf's and onnx's own
        raise PluginError(f"The network {path} is not a whole ONNX file: {error}.") from error
    stated = [f"{it.key}: {it.value}" for it in model.metadata_props] + [model.doc_string]
    notice = f"This model holds the network {path.name}, whose own terms apply.\n"
    return model.SerializeToString(), notice + "\n".join(stated)


def count_operations(data: bytes, height: int, width: int) -> int:
    """Return the multiplications in the convolutions and matrix products, for one picture."""
    model = onnx.load_from_string(data)
    sides = model.graph.input[0].type.tensor_type.shape.dim
    for side, value in zip(sides, (1, 3, height, width), strict=True):
        side.dim_value = value
    del model.graph.value_info[:]
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = {it.name: list(it.dims) for it in graph.initializer} | {
        it.name: [side.dim_value or 1 for side in it.type.tensor_type.shape.dim]
        for it in (*graph.input, *graph.value_info, *graph.output)
    }
    total = 0
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            given, weights, made = (shapes.get(it, [1]) for it in (*node.input[:2], node.output[0]))
            each = weights[1:] if node.op_type == "Conv" else given[-1:]
            total += math.prod(made) * math.prod(each)
    return total

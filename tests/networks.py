"""A tiny network for the `cnn` extractor."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def write_network(path, shape=(1, 3, "h", "w")):
    filters = np.random.default_rng(0).normal(size=(16, 3, 5, 5)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w"], ["c"]), helper.make_node("Relu", ["c"], ["y"])],
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(filters, "w")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")
    return str(path)

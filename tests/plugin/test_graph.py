import numpy as np
import onnx
import pytest

from edgeid.plugin.graph import Nodes
from edgeid.runtime import Graph


def test_a_graph_gives_its_named_outputs_and_keeps_nothing_unused():
    nodes = Nodes()
    embedding = nodes.add("MatMul", "features", np.array([[1.0, 0], [0, 2], [0, 0]]))
    nodes.add("Add", embedding, np.zeros((1000, 2)))
    data = nodes.classifier(3, nodes.add("Softmax", nodes.add("Mul", embedding, 0.5)), embedding)
    onnx.checker.check_model(data, full_check=True)
    assert len(data) < 1000
    rows = np.array([[2, 1, 9]], np.float32)
    probabilities, points = Graph(data).run(rows, ["probabilities", "embedding"])
    assert probabilities[0] == pytest.approx([0.5, 0.5])
    assert points.tolist() == [[2, 2]]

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


@pytest.mark.parametrize("embedding", ["the input", "the probabilities"])
def test_an_output_may_be_a_value_that_has_a_name_already(embedding):
    nodes, rows = Nodes(), np.array([[3, 3]], np.float32)
    shares = nodes.add("Softmax", "features")
    value, due = ("features", 3) if embedding == "the input" else (shares, 0.5)
    found = Graph(nodes.classifier(2, shares, value)).run(rows, ["probabilities", "embedding"])
    assert [array.tolist() for array in found] == [[[0.5, 0.5]], [[due, due]]]

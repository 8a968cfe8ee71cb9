"""Writes DINOv2 as an ONNX graph in 8 bits, from its published weights and without PyTorch.

Rounding to 8 bits in every block turns a difference in a float's last digit into one of a tenth in
the result. So the graph holds only operators that give the same bits on x86-64 and aarch64, as
tests/arm checks. ONNX Runtime's fused attention, softmax, normalisation and means do not, because
they add in an order that depends on the processor. Here every sum is a matrix product instead,
and of two rows at least, as a single row has code of its own on each processor.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from edgeid.plugin.extractor import Floats
from edgeid.plugin.graph import Nodes

HEAD_WIDTH = 64  # in every size of DINOv2
EPSILON = 1e-6
# Rounding the first block does as much harm as rounding all the others: on real pictures the class
# token is 15% off with it in 8 bits, and 8% off with it in floats.
FLOAT_BLOCKS = 1
GELU_DIP = 0.2  # GELU never falls below -0.17, so a row's peak plus this is above all its sizes
FUSED = "com.microsoft"
FIRST_TWO = np.array([0, 1])
ROLES = ("query", "key", "value")


class Built(NamedTuple):
    """A graph from `[1, 3, size, size]` to one row: the class token, then mean patch tokens."""

    data: bytes
    width: int  # of a token
    means: list[int]  # the blocks, from 1, after which the patch tokens are averaged
    operations: int


def build(weights: Mapping[str, Floats], size: int) -> Built:
    """Return the graph. Weights of another architecture raise KeyError or ValueError."""
    if "embeddings.register_tokens" in weights:
        raise ValueError("it has registers")
    graph = _TransformerNodes(weights)
    blocks = sum(name.endswith("layer_scale1.lambda1") for name in weights)
    means = sorted({blocks * quarter // 4 for quarter in (1, 2, 3)} - {0})
    flow = graph.embed(size)
    read = {}
    for number in range(1, blocks + 1):
        flow = graph.block(flow, number, class_only=number == blocks)
        if number in means:
            read[number] = graph.read(flow, np.arange(graph.tokens) > 0)
    parts = [graph.read(flow, np.arange(graph.tokens) == 0), *(read[number] for number in means)]
    row = graph.add("Concat", *parts, axis=1)
    data = graph.save("pixels", [1, 3, size, size], {"tokens": row}, [1, None])
    return Built(data, graph.width, means, graph.operations)


def quantise(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return `[inputs, outputs]` in 8 bits, and each output's step.

    Without VNNI, x86-64 adds each two neighbouring products in 16 bits, where they saturate. The
    step therefore keeps the sum of each such pair of weights within 128, as 255 x 128 just fits.
    """
    peaks = np.abs(np.concatenate([weights, weights[0::2] + weights[1::2]])).max(axis=0)
    steps = np.maximum(peaks, 1e-12) / 127
    return np.round(weights / steps).astype(np.int8), steps


class _TransformerNodes(Nodes):
    """Adds DINOv2's layers to a graph, with the weights that bear their names.

    Tokens flow as `[tokens, width]`, with a mean of 0 each, which normalising then skips.
    """

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        super().__init__()
        self._published = weights
        self.width = weights["embeddings.cls_token"].shape[-1]
        self.tokens = self.operations = 0
        self._in_floats = True

    def embed(self, size: int) -> str:
        filters = self._weights("embeddings.patch_embeddings.projection.weight")
        patch = filters.shape[-1]
        side = size // patch
        places = self._weights("embeddings.position_embeddings")[0]
        trained_side = math.isqrt(len(places) - 1)
        planes = np.ascontiguousarray(places[1:].T).reshape(-1, trained_side, trained_side)
        resized = [
            cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes
        ]
        offsets = np.array(resized, np.float64).reshape(self.width, -1).T
        offsets += self._weights("embeddings.patch_embeddings.projection.bias")
        patches = self._regroup("pixels", (3, side, patch, side, patch), (1, 3, 0, 2, 4))
        patches = self.add("Reshape", patches, np.array([side * side, -1]))
        self.tokens = side * side
        flow = self._linear(patches, _centred(filters.reshape(self.width, -1).T))
        first = self._weights("embeddings.cls_token")[0] + places[0]
        self.tokens += 1
        return self.add("Concat", _centred(first), self.add("Add", flow, _centred(offsets)), axis=0)

    def block(self, flow: str, number: int, class_only: bool) -> str:
        """Add one block. With `class_only`, it gives only the first two tokens, for less work."""
        name = f"encoder.layer.{number - 1}."
        self._in_floats = number <= FLOAT_BLOCKS
        attended = self._attend(flow, name, class_only)
        if class_only:
            flow = self.add("Gather", flow, FIRST_TWO)
        matrix, bias = self._output(name + "attention.output.dense", name + "layer_scale1")
        flow = self.add("Add", flow, self.add("Add", self._linear(attended, matrix), bias))
        widened = self._normalised(flow, name + "norm2", *self._dense(name + "mlp.fc1"))
        hidden = self.add("BiasGelu", *widened, domain=FUSED)
        # A few tokens are far larger than the rest, so each is rounded on a scale of its own.
        peaks = self.add("Add", self.add("ReduceMax", hidden, axes=[1]), GELU_DIP)
        matrix, bias = self._output(name + "mlp.fc2", name + "layer_scale2")
        narrowed = self.add("Mul", self._linear(self.add("Div", hidden, peaks), matrix), peaks)
        return self.add("Add", flow, self.add("Add", narrowed, bias))

    def read(self, flow: str, chosen: NDArray[np.bool_]) -> str:
        """Return the mean of some tokens, after the network's last normalisation."""
        mean = self.add("MatMul", np.array([chosen] * 2) / chosen.sum(), self._unit(flow))
        mean = self.add("Gather", mean, np.array([0]))
        scaled = self.add("Mul", mean, self._weights("layernorm.weight"))
        return self.add("Add", scaled, self._weights("layernorm.bias"))

    def _weights(self, name: str) -> Floats:
        """In float64, folding the weights together rounds alike on every machine that trains."""
        return self._published[name].astype(np.float64)

    def _attend(self, flow: str, name: str, class_only: bool) -> str:
        dense = [self._dense(f"{name}attention.attention.{part}") for part in ROLES]
        matrix, bias = (np.concatenate(parts, axis=-1) for parts in zip(*dense, strict=True))
        for joined in (matrix, bias):
            joined[..., : self.width] /= math.sqrt(HEAD_WIDTH)  # the queries' part
        roles = self.add("Add", *self._normalised(flow, name + "norm1", matrix, bias))
        roles = self._regroup(roles, (self.tokens, -1, HEAD_WIDTH), (1, 0, 2))
        queries, keys, values = self.add_several(len(ROLES), "Split", roles)
        heard = self.tokens
        if class_only:
            queries, self.tokens = self.add("Gather", queries, FIRST_TWO, axis=1), 2
        scores = self.add("MatMul", queries, self.add("Transpose", keys, perm=[0, 2, 1]))
        shares = self.add("Exp", self.add("Sub", scores, self.add("ReduceMax", scores, axes=[2])))
        totals = self.add("MatMul", shares, np.ones((heard, 1)))
        mixed = self.add("Div", self.add("MatMul", shares, values), totals)
        self.operations += 2 * self.tokens * heard * self.width
        mixed = self.add("Transpose", mixed, perm=[1, 0, 2])
        return self.add("Reshape", mixed, np.array([self.tokens, self.width]))

    def _normalised(self, flow: str, name: str, matrix: Floats, bias: Floats) -> tuple[str, Floats]:
        """Return the product of the normalised tokens and a matrix, and the bias still to add."""
        gain = self._weights(name + ".weight")
        # The tokens take half of the gain and the matrix the rest, so both lose less in rounding.
        half = np.sqrt(np.maximum(np.abs(gain), 1e-4))
        given = self.add("Mul", self._unit(flow), half)
        product = self._linear(given, matrix * (gain / half)[:, None])
        return product, bias + self._weights(name + ".bias") @ matrix

    def _unit(self, flow: str) -> str:
        mean = np.full((self.width, 1), 1 / self.width)
        variance = self.add("MatMul", self.add("Mul", flow, flow), mean)
        return self.add("Div", flow, self.add("Sqrt", self.add("Add", variance, EPSILON)))

    def _linear(self, flow: str, matrix: Floats) -> str:
        self.operations += self.tokens * matrix.size
        if self._in_floats:
            halved = self.constant(matrix.astype(np.float16))  # which halves its room in the file
            return self.add("MatMul", flow, self.add("Cast", halved, to=TensorProto.FLOAT))
        rounded, steps = quantise(matrix)
        return self.add("DynamicQuantizeMatMul", flow, self.constant(rounded), steps, domain=FUSED)

    def _dense(self, name: str) -> tuple[Floats, Floats]:
        return self._weights(name + ".weight").T, self._weights(name + ".bias")

    def _output(self, name: str, scale: str) -> tuple[Floats, Floats]:
        """Return a layer whose result is added to the tokens, with its scale folded in."""
        gain = self._weights(scale + ".lambda1")
        matrix, bias = self._dense(name)
        return _centred(matrix * gain), _centred(bias * gain)

    def _regroup(self, flow: str, shape: Sequence[int], order: Sequence[int]) -> str:
        return self.add("Transpose", self.add("Reshape", flow, np.array(shape)), perm=order)

    def constant(self, values: NDArray[Any]) -> str:
        """Add a constant that keeps its own type."""
        name = self._constant(0)
        self._constants[name] = values
        return name


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))

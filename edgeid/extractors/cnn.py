"""A pretrained network as an extractor."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from edgeid.errors import PluginError
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.resize import resize
from edgeid.plugin.extractor import Extractor, Floats, View, kernel
from edgeid.runtime import Graph

DEFAULT_NETWORK = "timm/mobilenetv3_small_100.lamb_in1k@76b303ec28c466e9df37f4745dfb7aef20ab87ae"
MOST_FEATURES = 8192

# ImageNet's, which nearly every pretrained network expects.
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
GAIN = 1 / (np.array([0.229, 0.224, 0.225], np.float32) * 255)


class Cnn(Extractor):
    """A frozen network's pooled responses to each patch, squeezed to a square.

    `network` is timm's MobileNetV3-Small on Hugging Face, as `NAME@REVISION`, of which the first
    `stages` are run at `size` pixels a side. Or it is an ONNX file that takes `[1, 3, h, w]`
    normalised as for ImageNet; its first output is averaged over any positions. Either way the
    model keeps the graph. The operations are the multiplications of its convolutions and products.
    """

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        size: int = 160,
        stages: int = 4,
        assets: Mapping[str, bytes] | None = None,
    ) -> None:
        if not 32 <= size <= 1024 or not 1 <= stages <= 5:
            raise ValueError("size must be from 32 to 1024, and stages from 1 to 5")
        self._assets = _obtain(network, size, stages) if assets is None else assets
        self._graph = Graph(self._assets["network.onnx"])
        self._operations = int(self._assets["operations.txt"])
        self._height, self._width = _input_size(self._graph, size)
        count = len(self._run(np.zeros((self._height, self._width, 3), np.uint8)))
        if count > MOST_FEATURES:
            raise ValueError(f"the network gives {count} values, and {MOST_FEATURES} is the limit")
        self.names = [str(place) for place in range(count)]

    def prepare(self, view: View) -> Pixels:
        return view.rgb

    def describe(self, prepared: Pixels, grid: int) -> Floats:
        rows, columns = (_spans(side, grid) for side in prepared.shape[:2])
        patches = (prepared[down, across] for down in rows for across in columns)
        return np.array([self._run(np.ascontiguousarray(patch)) for patch in patches])

    def operations(self, view: View) -> int:
        return self._operations

    def assets(self) -> Mapping[str, bytes]:
        return self._assets

    def _run(self, rgb: Pixels) -> Floats:
        planes = as_planes(resize(rgb, self._width, self._height))
        responses = self._graph.run(planes, self._graph.outputs[:1])[0][0]
        if responses.ndim == 3 and responses[0].size > 1:
            responses = responses.mean(axis=(1, 2))
        return np.asarray(responses.ravel(), np.float32)


def _spans(side: int, grid: int) -> list[slice]:
    """In a view smaller than the grid, patches share pixels."""
    edges = (np.arange(grid + 1) * side // grid).tolist()
    return [slice(start, max(end, start + 1)) for start, end in pairwise(edges)]


def _obtain(network: str, size: int, stages: int) -> dict[str, bytes]:
    from edgeid.extractors import networks

    if network.lower().endswith(".onnx") or Path(network).exists():
        data, notice = networks.read_network(Path(network))
    else:
        weights, notice = networks.obtain_weights(network)
        data = networks.build_mobilenet(weights, size, stages)
    operations = networks.count_operations(data, *_input_size(Graph(data), size))
    return {
        "network.onnx": data,
        "NOTICE.txt": notice.encode(),
        "operations.txt": b"%d" % operations,
    }


def _input_size(graph: Graph, size: int) -> tuple[int, int]:
    shape = graph.input_shape
    if len(shape) != 4 or shape[1] != 3:
        raise PluginError(f"The network takes {shape}, but it must take [1, 3, height, width].")
    height, width = (side if isinstance(side, int) else size for side in shape[2:])
    return height, width


@kernel
def as_planes(rgb: Pixels) -> Floats:
    planes = np.empty((1, 3, *rgb.shape[:2]), np.float32)
    values, flat = rgb.reshape(-1), planes.reshape(3, -1)
    for channel in range(3):
        plane, mean, gain = flat[channel], MEAN[channel], GAIN[channel]
        for at in range(len(plane)):
            plane[at] = (np.float32(values[3 * at + channel]) - mean) * gain
    return planes

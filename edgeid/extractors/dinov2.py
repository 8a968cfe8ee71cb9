"""DINOv2 (Oquab and others, arXiv 2304.07193) as an extractor."""

from collections.abc import Mapping

import msgspec
import numpy as np

from edgeid.errors import PluginError
from edgeid.extractors.cnn import as_planes
from edgeid.imaging.arrays import Pixels
from edgeid.imaging.resize import resize
from edgeid.plugin.extractor import Extractor, Floats, View
from edgeid.runtime import Graph

DEFAULT_NETWORK = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH = 14


class _Layout(msgspec.Struct):
    """What a graph's row holds, and what it costs."""

    width: int
    means: list[int]
    operations: int


class Dinov2(Extractor):
    """The class token of a frozen DINOv2, and its mean patch token at each quarter of its depth.

    The class token says what a picture shows, and the means describe its texture. `network` is
    `NAME@REVISION` on Hugging Face, or a folder that holds its `model.safetensors`. It sees a
    square of `size` pixels a side, whatever the view's scale. The model keeps the graph, in 8 bits.
    The operations are the multiplications in its matrix products.
    """

    costly = True

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        size: int = 224,
        assets: Mapping[str, bytes] | None = None,
    ) -> None:
        if not 2 * PATCH <= size <= 37 * PATCH or size % PATCH:
            raise ValueError(f"size must be a multiple of {PATCH}, from 28 to 518")
        files = _obtain(network, size) if assets is None else assets
        self._assets = files if assets is None else {}  # a loaded model need not hold them twice
        self._graph, self._size = Graph(files["network.onnx"], large=True), size
        layout = msgspec.json.decode(files["layout.json"], type=_Layout)
        self._operations = layout.operations
        parts = ["class", *(f"block{number}" for number in layout.means)]
        self.names = [f"{part}.{place}" for part in parts for place in range(layout.width)]

    def prepare(self, view: View) -> Pixels:
        return view.square(self._size)

    def describe(self, prepared: Pixels, grid: int) -> Floats:
        whole = resize(prepared, grid * self._size, grid * self._size)
        patches = (patch for row in np.vsplit(whole, grid) for patch in np.hsplit(row, grid))
        planes = map(as_planes, map(np.ascontiguousarray, patches))
        return np.concatenate([self._graph.run(each, self._graph.outputs)[0] for each in planes])

    def operations(self, view: View) -> int:
        return self._operations

    def assets(self) -> Mapping[str, bytes]:
        return self._assets


def _obtain(network: str, size: int) -> dict[str, bytes]:
    from edgeid.extractors.dinov2_graph import build
    from edgeid.extractors.networks import obtain_weights

    weights, notice = obtain_weights(network)
    try:
        graph = build(weights, size)
    except (KeyError, ValueError) as error:
        raise PluginError(
            f"The weights of {network} are not those of a plain DINOv2, such as "
            "facebook/dinov2-small; export other networks to ONNX, and give that file."
        ) from error
    layout = _Layout(graph.width, graph.means, graph.operations)
    return {
        "network.onnx": graph.data,
        "NOTICE.txt": notice.encode(),
        "layout.json": msgspec.json.encode(layout),
    }

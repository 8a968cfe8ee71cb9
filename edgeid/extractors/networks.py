"""Obtains networks: published weights, a user's ONNX file, or timm's MobileNetV3-Small."""

import logging
import math
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx

from edgeid.errors import PluginError
from edgeid.plugin.extractor import Floats
from edgeid.plugin.graph import Nodes

WEIGHTS, CARD = "model.safetensors", "README.md"

# For each stage: its blocks, its first block's stride, and its activation.
STAGES = (
    (1, 2, "Relu"),
    (2, 2, "Relu"),
    (3, 2, "HardSwish"),
    (2, 1, "HardSwish"),
    (3, 2, "HardSwish"),
)


def obtain_weights(network: str) -> tuple[Mapping[str, Floats], str]:
    """Return the weights, and a notice of their terms.

    `network` is a folder that holds them, their file, or `NAME@REVISION` on Hugging Face.
    """
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    place = Path(network).expanduser()
    if place.exists() or _can_only_be_a_path(network):
        file = place if place.suffix.lower() == ".safetensors" else place / WEIGHTS
        source, remedy = f"the file {file.name}", "copy it again"
    else:
        file = _download(network)
        name = network.partition("@")[0]
        source = f"https://huggingface.co/{name}, revision {file.parent.name}"
        remedy = f"delete {file.parents[2]} and try again"
    if not file.is_file():
        raise PluginError(f"There is no {file}; give the folder that holds the network's weights.")
    try:
        weights = load_file(file)
    except (SafetensorError, OSError, TypeError) as error:  # NumPy lacks some of its types
        raise PluginError(f"The weights {file} cannot be read ({error}); {remedy}.") from error
    notice = f"This model holds weights from {source}, converted to ONNX. Their own terms apply."
    card = file.with_name(CARD)
    if card.is_file():
        text = card.read_text(encoding="utf-8", errors="replace")
        notice += f" The model card that came with them, with their licence, follows.\n\n{text}"
    return weights, notice


def _can_only_be_a_path(network: str) -> bool:
    """A name on Hugging Face is `OWNER/NAME`, so a mistyped folder opens no connection."""
    name = network.partition("@")[0]
    foreign = name.startswith((".", "~", "/")) or (os.sep != "/" and os.sep in name)
    return foreign or name.count("/") != 1 or name.endswith(("/", ".safetensors"))


def _download(network: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    name, _, revision = network.partition("@")
    chatter = logging.getLogger("huggingface_hub")  # it reports each of its tries
    level = chatter.level
    chatter.setLevel(logging.CRITICAL)
    try:
        with disable_progress_bars():
            hf_hub_download(name, CARD, revision=revision or None)
            return Path(hf_hub_download(name, WEIGHTS, revision=revision or None))
    except Exception as error:  # the client, the connection and the disk each have their own
        root = error.__cause__ or error
        cause = getattr(root, "strerror", None) or type(root).__name__
        raise PluginError(
            f"The network {name} could not be downloaded from huggingface.co "
            f"({cause}); check its name and your connection and try "
            f"again, or give a folder that holds its {WEIGHTS} with --network."
        ) from error
    finally:
        chatter.setLevel(level)


def read_network(path: Path) -> tuple[bytes, str]:
    """Return the graph with any weights from files beside it, and a notice of its terms."""
    try:
        model = onnx.load(path)
    except OSError as error:
        raise PluginError(f"The network {path} cannot be read: {error.strerror}.") from error
    except Exception as error:  # protobuf's and onnx's own
        raise PluginError(f"The network {path} is not a whole ONNX file: {error}.") from error
    stated = [f"{entry.key}: {entry.value}" for entry in model.metadata_props] + [model.doc_string]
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
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer} | {
        value.name: [side.dim_value or 1 for side in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    total = 0
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            given, weights, made = (
                shapes.get(name, [1]) for name in (*node.input[:2], node.output[0])
            )
            each = weights[1:] if node.op_type == "Conv" else given[-1:]
            total += math.prod(made) * math.prod(each)
    return total


def build_mobilenet(weights: Mapping[str, Floats], size: int, stages: int) -> bytes:
    """Return a graph from `[1, 3, size, size]` to the mean response of every block's channels.

    The middle of the network knows texture better than its end, which is about objects.
    """
    graph = _MobileNetNodes(weights)
    try:
        flow = graph.add("HardSwish", graph.convolve("pixels", "conv_stem", "bn1", 2))
        for stage, (blocks, stride, activation) in enumerate(STAGES[:stages]):
            for block in range(blocks):
                step = 1 if block else stride
                flow = graph.block(flow, f"blocks.{stage}.{block}.", step, activation, block > 0)
    except KeyError as error:
        raise PluginError(
            f"These weights are not timm's MobileNetV3-Small (they lack {error}); "
            "export other networks to ONNX, and give that file."
        ) from error
    means = graph.add("Concat", *graph.means, axis=1)
    return graph.save("pixels", [1, 3, size, size], {"means": means}, [1, None, 1, 1])


class _MobileNetNodes(Nodes):
    """Adds MobileNet's layers to a graph, with the weights that bear their names."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        super().__init__()
        self._weights = weights
        self.means: list[str] = []

    def convolve(self, flow: str, name: str, norm: str | None, stride: int = 1) -> str:
        filters = self._weights[f"{name}.weight"]
        if norm is None:
            bias = self._weights[f"{name}.bias"]
        else:  # batch normalisation is folded into the filters
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + 1e-5)
            filters, bias = filters * gain[:, None, None, None], shift - mean * gain
        return self.add(
            "Conv",
            flow,
            filters,
            bias,
            strides=[stride] * 2,
            pads=[filters.shape[2] // 2] * 4,
            group=len(filters) if name.endswith("_dw") else 1,
        )

    def block(self, given: str, name: str, stride: int, activation: str, shortcut: bool) -> str:
        widens = f"{name}conv_pwl.weight" in self._weights  # all but the first block do
        norms = (f"{name}bn{number}" for number in (1, 2, 3))
        flow = given
        if widens:
            flow = self.add(activation, self.convolve(flow, f"{name}conv_pw", next(norms)))
        flow = self.add(activation, self.convolve(flow, f"{name}conv_dw", next(norms), stride))
        self.means.append(self.add("GlobalAveragePool", flow))
        if f"{name}se.conv_reduce.weight" in self._weights:
            gate = self.add("Relu", self.convolve(self.means[-1], f"{name}se.conv_reduce", None))
            gate = self.convolve(gate, f"{name}se.conv_expand", None)
            flow = self.add("Mul", flow, self.add("HardSigmoid", gate, alpha=1 / 6))
        flow = self.convolve(flow, name + ("conv_pwl" if widens else "conv_pw"), next(norms))
        return self.add("Add", flow, given) if shortcut else flow

"""Tiny networks for the `cnn` and `dinov2` extractors, and a hub that serves them."""

import hashlib
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file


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


def dinov2_weights(width=128, blocks=4, seed=0):
    """Return random weights with DINOv2's names and shapes, for a tiny one of its kind."""
    random = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + 4 * 4, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (width,),
    }
    gains = ["layernorm.weight"]
    shapes["layernorm.bias"] = (width,)
    layers = {f"attention.attention.{role}": (width, width) for role in ("query", "key", "value")}
    layers |= {"attention.output.dense": (width, width)}
    layers |= {"mlp.fc1": (2 * width, width), "mlp.fc2": (width, 2 * width)}
    for block in (f"encoder.layer.{number}." for number in range(blocks)):
        for name, shape in layers.items():
            shapes |= {f"{block}{name}.weight": shape, f"{block}{name}.bias": shape[:1]}
        for number in (1, 2):
            shapes[f"{block}norm{number}.bias"] = (width,)
            gains += [f"{block}norm{number}.weight", f"{block}layer_scale{number}.lambda1"]
    weights = {name: random.normal(0, 0.06, shape) for name, shape in shapes.items()}
    weights |= {name: random.uniform(0.3, 1.5, width) for name in gains}
    return {name: values.astype(np.float32) for name, values in weights.items()}


def write_dinov2(folder, **options):
    """Write a tiny DINOv2 as Hugging Face keeps one, and return the folder's name."""
    folder.mkdir(parents=True, exist_ok=True)
    save_file(dinov2_weights(**options), folder / "model.safetensors")
    (folder / "README.md").write_text("---\nlicense: mit\n---\nA tiny random network.\n")
    return str(folder)


@contextmanager
def serving(folder, cache, cut_off=False):
    """Serve a folder on loopback as every model of a hub, and give the environment to use it."""

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = folder / self.path.rpartition("/")[2]
            data = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", len(data))
            self.send_header("ETag", f'"{hashlib.sha256(data).hexdigest()}"')
            self.send_header("X-Repo-Commit", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
            self.end_headers()
            return data

        def do_GET(self):
            data = self.do_HEAD()
            self.wfile.write(data[:1000] if cut_off else data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield os.environ | {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HOME": str(cache),
                "HF_HUB_CACHE": str(cache / "hub"),
                "HF_HUB_OFFLINE": "0",
            }
        finally:
            server.shutdown()

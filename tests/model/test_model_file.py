import io
import json
import os
import subprocess
import sys
import zipfile

import drawn
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

import edgeid
from edgeid.errors import ModelError
from edgeid.extractors.covariance import Covariance
from edgeid.model import archive
from edgeid.model.model import Model
from edgeid.runtime import Graph


def members(path):
    with zipfile.ZipFile(path) as model:
        return {name: model.read(name) for name in model.namelist()}


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as model:
        for name, data in files.items():
            model.writestr(name, data)
    return stream.getvalue()


def edited(files, change):
    manifest = json.loads(files["manifest.json"])
    change(manifest)
    return zipped(files | {"manifest.json": json.dumps(manifest)})


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def rename_extractor(manifest):
    manifest["recipe"]["levels"][0]["heads"][0]["extractors"][0]["name"] = "grain"


FAULTS = {
    "a picture": (lambda _: drawn.encoded(drawn.texture(0, 0)), "not an edgeid model"),
    "empty": (lambda _: b"", "not an edgeid model"),
    "another zip": (lambda _: zipped({"a.txt": "a"}), "not an edgeid model"),
    "another manifest": (lambda _: zipped({"manifest.json": "{}"}), "not an edgeid model"),
    "cut short": (lambda it: zipped(it)[:5000], "damaged"),
    "newer": (lambda it: edited(it, lambda m: m.update(format=99, levels=7)), "upgrade edgeid"),
    "no plugin": (lambda it: edited(it, rename_extractor), "No extractor named 'grain'"),
    "a species less": (lambda it: edited(it, lambda m: m["species"].pop()), "do not fit"),
    "no graph": (lambda it: zipped({k: it[k] for k in it if "onnx" not in k}), "lacks"),
    "bad graph": (lambda it: zipped(it | {"levels/1/head-1.onnx": b"x"}), "refuses the graph"),
    "short array": (
        lambda it: zipped(it | {"levels/1/prototypes-weights.npy": npy(np.ones(2))}),
        "do not fit",
    ),
    "a pickle": (
        lambda it: zipped(it | {"levels/1/prototypes-origin.npy": npy(np.array([print]))}),
        "damaged",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_is_refused_with_its_cause(texture_model, tmp_path, fault):
    make, message = FAULTS[fault]
    (tmp_path / "bad.edgeid").write_bytes(make(members(texture_model)))
    with pytest.raises(ModelError, match=message) as caught:
        edgeid.load(tmp_path / "bad.edgeid")
    assert "bad.edgeid" in str(caught.value)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(texture_model, place, flip):
    data = bytearray(texture_model.read_bytes())
    data[-1 - int(place**6 * len(data))] ^= flip  # mostly in the zip's directory
    try:
        damaged = Model(bytes(data), texture_model)
    except ModelError:
        return
    picture = drawn.texture(1, 99)
    assert (
        damaged.identify(picture).candidates
        == edgeid.load(texture_model).identify(picture).candidates
    )


@pytest.mark.parametrize("name", ["missing.edgeid", ".", "pipe"])
def test_only_a_file_is_read(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ModelError, match=r"No such file|not a file"):
        edgeid.load(tmp_path / name)


def test_a_model_that_unpacks_too_far_is_refused(texture_model, monkeypatch):
    data = zipped(members(texture_model) | {"padding": bytes(8 << 20)})
    monkeypatch.setattr(archive, "MAX_BYTES", 8 << 20)
    with pytest.raises(ModelError, match="unpacks past the limit of 8 MB"):
        Model(data, texture_model)


@pytest.mark.parametrize(
    "location", ["weights.bin", "../{name}/weights.bin", "{folder}/weights.bin"]
)
def test_a_graph_cannot_read_another_file(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights.bin").write_bytes(np.ones(4, np.float32).tobytes())
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(
        key="location", value=location.format(name=tmp_path.name, folder=tmp_path)
    )
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [4]) for name in "xy"]
    graph = helper.make_graph(
        [helper.make_node("Add", "xw", "y")], "g", ends[:1], ends[1:], [tensor]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    with pytest.raises(ModelError):
        Graph(model.SerializeToString())


def test_a_changed_extractor_is_refused(texture_model, monkeypatch):
    describe = Covariance.describe
    monkeypatch.setattr(Covariance, "describe", lambda *given: describe(*given) * 1.1)
    with pytest.raises(ModelError, match="'covariance' no longer gives"):
        edgeid.load(texture_model)


def test_a_graph_that_answers_differently_is_refused(texture_model):
    files = members(texture_model)
    graph = onnx.load_from_string(files["levels/1/head-1.onnx"])
    graph.graph.node[-1].op_type = "Sigmoid"
    with pytest.raises(ModelError, match="does not give the answers"):
        Model(zipped(files | {"levels/1/head-1.onnx": graph.SerializeToString()}), texture_model)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.edgeid").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ModelError, match="No space left"):
        archive.write_atomically(tmp_path / "m.edgeid", b"new")
    assert {it.name: it.read_bytes() for it in tmp_path.iterdir()} == {"m.edgeid": b"old"}


def test_identifying_needs_no_training_library_and_sends_no_telemetry(texture_model, tmp_path):
    script = f"""
import os, sys
class Spy:
    def find_spec(self, name, *_):
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.meta_path.insert(0, Spy())
import edgeid
edgeid.load({str(texture_model)!r}).identify(b"")
assert "onnxruntime" in sys.modules
assert not {{"sklearn", "onnx", "skl2onnx", "matplotlib"}} & set(sys.modules)
"""
    # The child starts with the switch unset; edgeid itself must set it before the import.
    environment = {key: it for key, it in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)

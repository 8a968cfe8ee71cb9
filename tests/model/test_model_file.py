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
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper

import edgeid
from edgeid.errors import EdgeIdError, ModelError
from edgeid.extractors.covariance import Covariance
from edgeid.files.atomic import write_atomically
from edgeid.model import archive
from edgeid.model.model import Model
from edgeid.runtime import Graph


def members(path, checksums=False):
    """Without checksums, as the first models were, the other checks must find each fault."""
    with zipfile.ZipFile(path) as model:
        names = [name for name in model.namelist() if checksums or name != archive.CHECKSUMS]
        return {name: model.read(name) for name in names}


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
    "cut short": (lambda files: zipped(files)[:5000], "damaged"),
    "newer": (
        lambda files: edited(files, lambda m: m.update(format=99, levels=7)),
        "upgrade edgeid",
    ),
    "no plugin": (lambda files: edited(files, rename_extractor), "No extractor named 'grain'"),
    "a species less": (lambda files: edited(files, lambda m: m["species"].pop()), "do not fit"),
    "no graph": (lambda files: zipped({k: files[k] for k in files if "onnx" not in k}), "lacks"),
    "bad graph": (
        lambda files: zipped(files | {"levels/1/head-1.onnx": b"x"}),
        "refuses the graph",
    ),
    "short array": (
        lambda files: zipped(files | {"levels/1/prototypes-weights.npy": npy(np.ones(2))}),
        "do not fit",
    ),
    "no hashes": (lambda files: zipped({k: files[k] for k in files if "hashes" not in k}), "lacks"),
    "no span": (
        lambda files: edited(files, lambda m: m["levels"][0]["novelty"].update(distance_span=0)),
        "cannot be 0",
    ),
    "text": (
        lambda files: zipped(files | {"probe/0-vectors.npy": npy(np.array([["a"]]))}),
        "numbers",
    ),
    "NaN": (lambda files: zipped(files | {"hashes.npy": npy(np.array([np.nan]))}), "numbers"),
    "a pickle": (
        lambda files: zipped(files | {"levels/1/prototypes-origin.npy": npy(np.array([print]))}),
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


def assert_refused_or_the_same(data, path):
    try:
        unpacked = archive.unpack(data, "m")
    except ModelError:
        return
    assert unpacked == archive.unpack(path.read_bytes(), "m")


@settings(max_examples=300)
@given(st.integers(0, 2500) | st.integers(0, 10**6), st.integers(0, 255))
def test_a_cut_file_or_a_flipped_byte_is_refused_or_harmless(texture_model, from_end, flip):
    data = bytearray(texture_model.read_bytes())
    place = -1 - from_end % len(data)  # half of them in the zip's directory
    data[place] ^= flip
    assert_refused_or_the_same(bytes(data if flip else data[:place]), texture_model)


@settings(max_examples=60)
@given(st.data(), st.sampled_from(["missing", "swapped", "cut"]))
def test_a_member_missing_swapped_or_cut_is_refused(texture_model, data, how):
    files = members(texture_model, checksums=True)
    one, other = (data.draw(st.sampled_from(sorted(files))) for _ in range(2))
    if how == "swapped":
        files[one], files[other] = files[other], files[one]
    elif how == "cut":
        files[one] = files[one][: data.draw(st.integers(0, len(files[one])))]
    else:
        del files[one]
    assert_refused_or_the_same(zipped(files), texture_model)


def test_arrays_of_one_shape_cannot_change_places(texture_model):
    files = members(texture_model, checksums=True)
    one, other = (f"levels/1/prototypes-{part}.npy" for part in ("origin", "stretch"))
    with pytest.raises(ModelError, match=r"origin\.npy has changed since training"):
        Model(zipped(files | {one: files[other], other: files[one]}), texture_model)


@pytest.mark.parametrize("checksums", [True, False])
@given(st.data(), st.sampled_from([None, "x", -1, 0, 0.5, [], {}]))
def test_a_wrong_value_in_the_manifest_never_crashes(texture_model, checksums, data, value):
    def change(place):
        while True:
            key = data.draw(st.sampled_from(list(place if type(place) is dict else [0])))
            if not (isinstance(place[key], dict | list) and place[key]):
                place[key] = value
                return
            place = place[key]

    try:
        model = Model(edited(members(texture_model, checksums), change), texture_model)
    except ModelError:
        return
    assert not checksums
    assert model.identify(drawn.texture(1, 99)).status != "error"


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
    with pytest.raises(EdgeIdError, match="No space left"):
        write_atomically(tmp_path / "m.edgeid", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"m.edgeid": b"old"}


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
assert not {{"sklearn", "onnx", "matplotlib"}} & set(sys.modules)
"""
    # The child starts with the switch unset; edgeid itself must set it before the import.
    environment = {
        key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"
    }
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)

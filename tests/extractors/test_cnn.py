import os
import subprocess
import sys
import zipfile

import drawn
import pytest
from networks import write_network

import edgeid
from edgeid.errors import PluginError
from edgeid.extractors.cnn import DEFAULT_NETWORK, Cnn
from edgeid.training.photos import find_photos
from edgeid.training.train import train


def test_a_local_network_travels_inside_the_model(texture_photos, tmp_path):
    train(find_photos(texture_photos), deep=write_network(tmp_path / "net.onnx")).save(
        tmp_path / "m"
    )
    (tmp_path / "net.onnx").unlink()
    (tmp_path / "weights.bin").unlink()
    model = edgeid.load(tmp_path / "m")
    network = model.levels[-1].heads[-1].features[-1].extractor
    assert len(network.names) == 16
    assert network.operations(None) == 156 * 156 * 16 * 3 * 5 * 5
    assert model.identify(drawn.texture(2, 90)).candidates[0].species == drawn.SPECIES[2]


def test_a_file_that_is_no_network_is_refused(tmp_path):
    (tmp_path / "net.onnx").write_text("not a graph")
    with pytest.raises(PluginError, match="not a whole ONNX file"):
        Cnn(str(tmp_path / "net.onnx"))
    with pytest.raises(PluginError, match="No such file"):
        Cnn(str(tmp_path / "other.onnx"))


def test_a_failed_download_says_what_to_do(texture_photos, tmp_path):
    hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [
        sys.executable,
        "-m",
        "edgeid",
        "train",
        texture_photos,
        "--deep",
        "-o",
        tmp_path / "m",
    ]
    done = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True)
    assert done.returncode == 1
    assert "give a folder that holds its model.safetensors with --network" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.usefixtures("data")  # it downloads, which a plain run of the tests must not
def test_mobilenet_is_fetched_and_kept_with_its_notice(texture_photos, tmp_path):
    train(find_photos(texture_photos), deep=DEFAULT_NETWORK).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as model:
        (notice,) = (model.read(name) for name in model.namelist() if name.endswith("NOTICE.txt"))
    assert b"apache-2.0" in notice
    assert len(edgeid.load(tmp_path / "m").levels) == 3

import subprocess
import zipfile

import drawn
import numpy as np
import pytest
from networks import dinov2_weights, serving, write_dinov2
from safetensors.numpy import save_file
from scipy.special import erf, softmax
from watching import EDGEID

import edgeid
from edgeid.errors import PluginError
from edgeid.extractors.dinov2 import Dinov2
from edgeid.extractors.dinov2_graph import quantise
from edgeid.imaging.view import ArrayView


def as_published(weights, rgb):
    """DINOv2 on 56x56 pixels, step by step in floats: the class token and three patch means."""

    def dense(name, rows):
        return (
            rows @ weights[f"{name}.weight"].reshape(-1, rows.shape[1]).T + weights[f"{name}.bias"]
        )

    def normalised(name, rows):
        unit = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-6)
        return unit * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    pixels = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = pixels.reshape(4, 14, 4, 14, 3).transpose(0, 2, 4, 1, 3).reshape(16, -1)
    tokens = dense("embeddings.patch_embeddings.projection", patches)
    tokens = np.vstack([weights["embeddings.cls_token"][0], tokens])
    tokens += weights["embeddings.position_embeddings"][0]
    means = []
    for block in (f"encoder.layer.{number}." for number in range(4)):
        given = normalised(block + "norm1", tokens)
        query, key, value = (
            dense(f"{block}attention.attention.{role}", given).reshape(17, 2, 64).swapaxes(0, 1)
            for role in ("query", "key", "value")
        )
        mixed = np.hstack(softmax(query @ key.swapaxes(1, 2) / 8, axis=2) @ value)
        mixed = dense(block + "attention.output.dense", mixed)
        tokens += mixed * weights[block + "layer_scale1.lambda1"]
        wide = dense(block + "mlp.fc1", normalised(block + "norm2", tokens))
        narrow = dense(block + "mlp.fc2", wide * (1 + erf(wide / np.sqrt(2))) / 2)
        tokens += narrow * weights[block + "layer_scale2.lambda1"]
        means.append(normalised("layernorm", tokens)[1:].mean(axis=0))
    return np.array([normalised("layernorm", tokens)[0], *means[:3]])


def test_the_graph_gives_what_the_published_network_does(tmp_path):
    network = Dinov2(write_dinov2(tmp_path), size=56)
    for kind in range(3):
        rgb = drawn.texture(kind, 0, (56, 56))
        row = network.describe(network.prepare(ArrayView(rgb)), 1).reshape(4, 128)
        wanted = as_published(dinov2_weights(), rgb)
        assert (np.linalg.norm(row - wanted, axis=1) < 0.03 * np.linalg.norm(wanted, axis=1)).all()
    block = 17 * 8 * 128**2 + 2 * 17 * 17 * 128
    last = 17 * 3 * 128**2 + 2 * (5 * 128**2 + 2 * 17 * 128)  # which gives only two tokens
    assert network.operations(None) == 16 * 588 * 128 + 3 * block + last


def test_no_two_neighbouring_products_can_saturate_16_bits():
    weights = np.random.default_rng(0).normal(0.5, 1, (64, 500))
    rounded, steps = quantise(weights)
    pairs = rounded.astype(int).reshape(32, 2, -1)
    assert 255 * np.maximum(pairs, 0).sum(axis=1).max() < 2**15
    assert 255 * np.minimum(pairs, 0).sum(axis=1).min() >= -(2**15)
    assert (np.abs(rounded * steps - weights) <= steps / 2 + 1e-9).all()


def test_weights_that_cannot_serve_are_refused_with_the_cause(tmp_path):
    with pytest.raises(PluginError, match=r"There is no .*model\.safetensors"):
        Dinov2(str(tmp_path / "mistyped"))
    file = tmp_path / "model.safetensors"
    save_file({"conv.weight": np.zeros(3, np.float32)}, file)
    with pytest.raises(PluginError, match="not those of a plain DINOv2"):
        Dinov2(str(tmp_path))
    write_dinov2(tmp_path)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(PluginError, match=r"cannot be read .* copy it again"):
        Dinov2(str(file))


def test_a_download_that_is_cut_off_spoils_nothing_and_can_be_repeated(texture_photos, tmp_path):
    write_dinov2(tmp_path / "served", width=64)
    model = tmp_path / "m"
    model.write_bytes(b"the old model")
    command = [*EDGEID, "train", texture_photos, "--deep", "--recipe", "texture", "-o", model]
    with serving(tmp_path / "served", tmp_path / "cache", cut_off=True) as environment:
        failed = subprocess.run(command, env=environment, capture_output=True, text=True)
    (sentence,) = failed.stderr.splitlines()
    assert failed.returncode == 1
    assert "facebook/dinov2-small could not be downloaded" in sentence
    assert model.read_bytes() == b"the old model"

    with serving(tmp_path / "served", tmp_path / "cache") as environment:
        subprocess.run(command, env=environment, capture_output=True, check=True)
    with zipfile.ZipFile(model) as archive:
        (notice,) = (archive.read(name) for name in archive.namelist() if "NOTICE" in name)
    assert b"revision ed25f3a" in notice
    assert b"license: mit" in notice
    assert edgeid.load(model).identify(drawn.texture(2, 90)).species == drawn.SPECIES[2]

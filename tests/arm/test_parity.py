"""Models made on this machine give the same answers on an emulated Raspberry Pi 4's processor."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import drawn
import drawn_leaves
import pytest
from networks import dinov2_weights, write_dinov2
from watching import EDGEID

from edgeid.extractors.dinov2_graph import build

pytestmark = pytest.mark.arm

PROJECT = Path(__file__).parents[2]
FOLDER = PROJECT / "build/arm"  # which prepare.sh fills
ROOT = FOLDER / "root"
EMULATOR = ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", ROOT, ROOT / "usr/bin/python3"]
# Prints the hash of what a model's network makes of each picture, and the first candidate.
EMBED = """
import hashlib, sys, edgeid
model = edgeid.load(sys.argv[1])
for path in sys.argv[2:]:
    found = model.examine(path)
    rows = found.vectors.of(model.network, 1)
    print(hashlib.sha256(rows).hexdigest(), found.record.candidates[0].species)
"""
RUN = """
import pathlib, sys, numpy, edgeid.runtime
graph = edgeid.runtime.Graph(pathlib.Path(sys.argv[1]).read_bytes())
pixels = numpy.random.default_rng(0).random((1, 3, 224, 224), numpy.float32)
print(graph.run(pixels, graph.outputs)[0].tobytes().hex())
"""
PICTURES, LEAST_SHARE = 200, 0.995


def output_of(*command, env=None):
    result = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True)
    return result.stdout.decode()


def on_arm(*arguments):
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONHOME": ROOT / "usr",
        "PYTHONPATH": f"{PROJECT}:{FOLDER / 'site'}",
        "NUMBA_CACHE_DIR": FOLDER / "kernels",
    }
    return output_of(*EMULATOR, *arguments, env=environment)


def first_candidates(lines):
    records = map(json.loads, lines.splitlines())
    return {
        Path(record["path"]).name: (record["candidates"] or [{}])[0].get("species")
        for record in records
    }


def photos_of(name, write, species, scratch):
    """Return a folder to train on and one of other pictures: a real set, or else drawn ones."""
    if data := os.environ.get("EDGEID_DATA"):
        return Path(data, name, "train"), Path(data, name, "test")
    each = -(-PICTURES // len(species))
    return write(scratch / "train", count=16), write(scratch / "test", count=each, first_seed=100)


def test_the_emulated_python_is_aarch64():
    assert on_arm("-c", "import platform; print(platform.machine())") == "aarch64\n"


@pytest.mark.parametrize(
    ("recipe", "name", "write", "species"),
    [
        ("texture", "wood", drawn.write_textures, drawn.SPECIES),
        ("leaf", "leafsnap", drawn_leaves.write_photos, drawn_leaves.SPECIES),
        (None, "silhouettes", drawn_leaves.write_photos, drawn_leaves.SPECIES),
    ],
    ids=["texture", "leaf", "bundled"],
)
def test_the_first_candidates_agree(recipe, name, write, species, tmp_path):
    training, others = photos_of(name, write, species, tmp_path)
    model = ["--model", tmp_path / "model.edgeid"] if recipe else []
    if recipe:
        output_of(*EDGEID, "train", training, "--recipe", recipe, "-o", model[1])
    paths, inbox = sorted(others.glob("*/*.*")), tmp_path / "inbox"
    inbox.mkdir()
    for number, path in enumerate(paths[:: len(paths) // PICTURES]):
        shutil.copy(path, inbox / f"{number}{path.suffix}")

    here = first_candidates(output_of(*EDGEID, "identify", inbox, "--json", *model))
    watch = ["watch", inbox, "--once", "--json", "--state", tmp_path / "state", *model]
    there = first_candidates(on_arm("-m", "edgeid", *watch))

    assert here.keys() == there.keys()
    assert sum(map(bool, here.values())) >= PICTURES
    same = sum(here[name] == there[name] for name in here)
    print(f"\nThe same first candidate for {same} of {len(here)} pictures.")
    assert same >= LEAST_SHARE * len(here)


@pytest.mark.parametrize(("real", "count"), [(False, 100), (True, 8)], ids=["tiny", "dinov2-small"])
def test_the_network_gives_the_same_bits(real, count, tmp_path):
    """The real one takes the emulator 15 s a picture. Equal bits show more than equal answers."""
    if real and "EDGEID_DATA" not in os.environ:
        pytest.skip("the real network is downloaded only for the real pictures")
    training, others = photos_of("weeds", drawn.write_textures, drawn.SPECIES, tmp_path)
    network = ["--deep"] if real else ["--network", write_dinov2(tmp_path / "net", blocks=3)]
    model = tmp_path / "model.edgeid"
    output_of(*EDGEID, "train", training, "--recipe", "texture", *network, "-o", model)
    paths = sorted(others.glob("*/*.*"))
    arguments = ["-c", EMBED, model, *paths[:: len(paths) // count][:count]]
    here = output_of(sys.executable, *arguments).splitlines()
    assert len(set(here)) == count
    assert on_arm(*arguments).splitlines() == here


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs this machine's own Python")
def test_an_x86_without_vnni_gives_the_same_bits(tmp_path):
    """Haswell adds 8-bit products in 16 bits, where they could saturate."""
    (tmp_path / "net.onnx").write_bytes(build(dinov2_weights(), 224).data)
    arguments = [sys.executable, "-c", RUN, tmp_path / "net.onnx"]
    assert output_of("qemu-x86_64-static", "-cpu", "Haswell", *arguments) == output_of(*arguments)

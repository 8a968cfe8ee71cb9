"""Models made on this machine give the same answers on an emulated Raspberry Pi 4's processor."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import drawn
import drawn_leaves
import pytest
from watching import EDGEID

pytestmark = pytest.mark.arm

PROJECT = Path(__file__).parents[2]
FOLDER = PROJECT / "build/arm"  # which prepare.sh fills
ROOT = FOLDER / "root"
EMULATOR = ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", ROOT, ROOT / "usr/bin/python3"]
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

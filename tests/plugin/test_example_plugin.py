"""The example plugin, found through its entry point by real processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import drawn
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "edgeid-example"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """What `pip install --target` would leave, made without a network."""
    folder = tmp_path_factory.mktemp("site")
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    shutil.copy(EXAMPLE / "edgeid_example.py", folder)
    info = folder / f"edgeid_example-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((name, module),) = project["entry-points"]["edgeid"].items()
    (info / "entry_points.txt").write_text(f"[edgeid]\n{name} = {module}\n")
    return folder


def python(*arguments, site=None, cwd=None):
    paths = [str(it) for it in (site, os.environ.get("PYTHONPATH")) if it]
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )


def test_it_trains_identifies_and_delivers_and_is_missed_when_gone(site, texture_photos, tmp_path):
    model = tmp_path / "rank.edgeid"
    recipe = EXAMPLE / "rank.toml"
    run = python("edgeid", "train", texture_photos, "--recipe", recipe, "-o", model, site=site)
    assert run.returncode == 0, run.stderr

    drawn.write_textures(tmp_path / "inbox", count=1, first_seed=99)
    (tmp_path / "edgeid.toml").write_text('[[sink]]\ntype = "cards"\n')
    arguments = ["inbox", "--model", model, "--state", "state", "--config", "edgeid.toml", "--once"]
    run = python("edgeid", "watch", *arguments, site=site, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    cards = [json.loads(it.read_text()) for it in tmp_path.glob("state/cards/*.json")]
    assert {it["path"]: it["candidates"][0]["species"] for it in cards} == {
        f"{species}/099.jpg": species for species in drawn.SPECIES
    }

    run = python("edgeid", "info", model)
    assert run.returncode == 1
    assert "colour, rank" in run.stdout
    assert "No extractor named 'rank' is installed" in run.stderr
    assert "Traceback" not in run.stderr


def test_its_own_tests_pass(site):
    run = python("pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "test_example.py", site=site)
    assert "2 passed" in run.stdout, run.stdout


def test_the_tutorial_shows_the_example_as_it_is():
    tutorial = (ROOT / "docs" / "plugins.md").read_text().split("## Hooks")[0]
    files = "".join(it.read_text() for it in EXAMPLE.iterdir() if it.is_file())
    blocks = re.findall(r"```(?:python|toml)\n(.*?)```", tutorial, re.DOTALL)
    assert len(blocks) >= 4
    parts = [part for block in blocks for part in block.split("\n\n") if "[[sink]]" not in part]
    assert [part for part in parts if part.strip() not in files] == []

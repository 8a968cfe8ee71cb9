"""Plugins that pip has installed into an environment of their own, through the command line."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path

import drawn
import pytest
import watching
from camera_servers import MjpegServer
from PIL import Image

import edgeid

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
PACKAGES = ["edgeid-gabor", "edgeid-knn", "edgeid-button", "edgeid-relay"]


class Environment:
    """It borrows this one's libraries and edgeid, so pip needs no index, and is given none."""

    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.python = folder / "bin/python"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        borrowed = [Path(edgeid.__file__).parents[1], *site.getsitepackages()]
        (self.site / "borrowed.pth").write_text("\n".join(map(str, borrowed)))
        for name in ("edgeid", "pip", "pytest"):
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec "{self.python}" -Pm {name} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        self.variables = os.environ | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip takes this as the value of "isolation"
        }

    def run(self, script, cwd):
        command = ["sh", "-ec", script]
        run = subprocess.run(command, cwd=cwd, env=self.variables, capture_output=True, text=True)
        assert run.returncode == 0, f"{script}\n{run.stdout}\n{run.stderr}"
        return run.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("environment"))
    environment.run(f"pip install --no-deps ./{' ./'.join(PACKAGES)}", ROOT / "plugins")
    return environment


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_passes_its_own_tests(installed, package):
    assert " passed" in installed.run("pytest -p no:cacheprovider", ROOT / "plugins" / package)


def test_gabor_and_knn_train_identify_and_are_studied(installed, texture_photos, tmp_path):
    (gabor,), (knn,) = (
        blocks(ROOT / "plugins" / package / "README.md", "toml") for package in PACKAGES[:2]
    )
    (tmp_path / "recipe.toml").write_text(gabor + knn)
    drawn.write_textures(tmp_path / "new", count=1, first_seed=99)
    installed.run(f"edgeid train {texture_photos} --recipe recipe.toml -o m.edgeid", tmp_path)
    lines = installed.run("edgeid identify new --model m.edgeid --json", tmp_path).splitlines()
    named = [json.loads(line)["candidates"][0]["species"] for line in lines]
    assert named == sorted(drawn.SPECIES)

    options = "--extractors gabor --classifier knn --systems slf1 --scales 1 --repeats 2"
    tables = installed.run(f"edgeid study cascade {texture_photos} {options}", tmp_path)
    assert float(re.search(r"gabor +SLF 1 +([\d.]+)", tables)[1]) > 90

    with pytest.raises(edgeid.EdgeIdError, match="No extractor named 'gabor' is installed"):
        edgeid.load(tmp_path / "m.edgeid")


def test_a_press_gives_a_verdict_that_switches_the_relay(
    installed, texture_model, tmp_path, monkeypatch
):
    info = installed.site / "file_pins-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: file-pins\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gpiozero_pin_factories]\nfiles = file_pins:factory\n")
    shutil.copy(ROOT / "tests/file_pins.py", installed.site)
    monkeypatch.setattr(watching, "EDGEID", [installed.python, "-m", "edgeid"])
    button, relay = (
        blocks(ROOT / "plugins" / package / "README.md", "toml")[0] for package in PACKAGES[2:]
    )

    def lamp():
        return (tmp_path / "GPIO27.log").read_text()

    def press(count):
        """Press until a record comes, as a press counts only once the camera is open."""

        def pressed():
            level = tmp_path / "GPIO17.low"
            level.unlink() if level.exists() else level.touch()
            sent = camera.sent
            watching.wait_for(lambda: camera.sent > sent + 5 or len(watch.records()) >= count)
            return watch.records()[count - 1 :]

        return watch.until(pressed)[-1]

    with (
        MjpegServer(drawn.texture(2, 0), noise=1) as camera,
        closing(watching.Watch(tmp_path, texture_model)) as watch,
    ):
        config = button.replace('"rpicam"', f'"{camera.url}"') + relay.replace("= 5", "= 600")
        (tmp_path / "edgeid.toml").write_text(
            f'state = "state"\nmodel = "{texture_model}"\n{config}'
        )
        watch.environment["GPIOZERO_PIN_FACTORY"] = "files"
        watch.start().until(lambda: camera.sent > 15)
        assert (watch.records(), lamp()) == ([], "0")
        assert press(1)["species"] == "Tectona grandis"
        watch.until(lambda: lamp().endswith("1"))
        assert watch.stop() == 0
        assert lamp().endswith("0")


def test_a_new_package_of_each_other_kind_works_as_it_is(texture_model, tmp_path):
    environment = Environment(tmp_path / "environment")
    kinds = {"mean-3": "classifier", "still": "source", "cards": "sink"}
    for name, kind in kinds.items():
        environment.run(f"edgeid plugins new {name} --kind {kind}", tmp_path)
    Image.fromarray(drawn.texture(2, 0)).save(tmp_path / "view.jpg", quality=92)
    printed = environment.run(
        f"""
        pip install ./edgeid-*
        pytest --import-mode=importlib edgeid-*
        edgeid plugins draw photos
        edgeid train photos --recipe edgeid-mean-3/recipe.toml -o m.edgeid
        cat edgeid-still/edgeid.toml edgeid-cards/edgeid.toml > edgeid.toml
        edgeid watch --config edgeid.toml --model {texture_model} --state state --once
        """,
        tmp_path,
    )
    assert "3 passed" in printed
    assert len(edgeid.load(tmp_path / "m.edgeid").species) == 4  # without its classifier's package
    (card,) = tmp_path.glob("state/cards-entries/*.json")
    assert json.loads(card.read_text())["candidates"][0]["species"] == "Tectona grandis"


def test_the_tutorial_leads_from_an_empty_folder_to_a_model_and_a_study(tmp_path):
    environment, folder, printed = Environment(tmp_path / "environment"), tmp_path / "empty", ""
    folder.mkdir()
    page = (ROOT / "docs/plugin-tutorial.md").read_text()
    for file, language, text in re.findall(r"(?:`(\S+)` with:\n\n)?```(\w+)\n(.*?)```", page, re.S):
        if language == "sh":
            printed += environment.run(text, folder)
        else:
            assert (folder / file).is_file()
            (folder / file).write_text(text)
    assert printed.count("1 passed") == 2
    assert float(re.search(r"Top-1 ([\d.]+)%, at", printed)[1]) > 70
    assert re.search(r"01\.jpg: .*fine grain", printed)
    assert re.search(r"against lbp.*slope:far=2 +AMLF", printed, re.DOTALL)
    assert "slope" in (folder / "study.html").read_text()

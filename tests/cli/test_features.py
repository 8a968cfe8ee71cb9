"""`edgeid features` with a model, and the documented way to run a model's graph."""

import csv
import io
import re
import shutil
from pathlib import Path

import drawn
import pytest
from click.testing import CliRunner

import edgeid
from edgeid.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()
PATCHES = """
scales = [0.25]
[[levels]]
[[levels.heads]]
grid = 2
extractors = [{ name = "lbp" }, { name = "colour" }]
classifiers = [{ name = "linear" }]
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def features(*arguments, status=0):
    run = CliRunner().invoke(main, ["features", *map(str, arguments)])
    assert run.exit_code == status, run.output
    return run


def labels(run):
    return [row[:2] for row in csv.reader(io.StringIO(run.stdout))][1:]


@pytest.mark.parametrize("in_patches", [False, True])
def test_the_documented_program_agrees_with_the_model(
    texture_model, texture_photos, capsys, in_patches
):
    shutil.copy(texture_model, "wood.edgeid")
    if in_patches:
        Path("patches.toml").write_text(PATCHES)
        edgeid.train(texture_photos, "patches.toml").save("wood.edgeid")
    Path("new").mkdir()
    for kind in range(4):  # at another resolution than the model's
        large = drawn.texture(kind, 50).repeat(2, axis=0).repeat(2, axis=1)
        Path(f"new/{kind}.png").write_bytes(drawn.encoded(large, "PNG"))
    features("new", "--model", "wood.edgeid", "--level", 1, "--head", 1, "-o", "rows.csv")
    exec(re.findall(r"```python\n(.*?)```", PAGE, re.S)[-1], {})
    due = [f"{kind}.png\t{species}" for kind, species in enumerate(drawn.SPECIES)]
    assert capsys.readouterr().out.splitlines() == due


def test_files_and_folders_need_no_labels(texture_model, texture_photos):
    oak, model = texture_photos / "Quercus robur", ("--model", texture_model)
    assert labels(features(oak / "001.jpg", oak / "002.jpg", *model)) == [
        ["001.jpg", ""],
        ["002.jpg", ""],
    ]
    shutil.copytree(oak, "loose/images")
    assert len(labels(features("loose", *model))) == 16
    shutil.copytree(oak, "loose", dirs_exist_ok=True)
    shutil.copy(oak / "000.jpg", "loose/one more.jpg")
    assert len(labels(features("loose", *model))) == 33
    assert {species for _, species in labels(features(texture_photos, *model))} == {*drawn.SPECIES}


def test_a_recipes_features_are_said_not_to_fit_a_model(texture_photos):
    assert (
        "give --model" in features(texture_photos / "Quercus robur", "--recipe", "texture").stderr
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--recipe", "texture"], "not both"),
        (["--head", 1], "needs the --level"),
        (["--level", 1, "--head", 2], "no head 2"),
        (["--level", 3], "no level 3"),
    ],
)
def test_a_wrong_call(texture_model, texture_photos, options, complaint):
    assert (
        complaint in features(texture_photos, "--model", texture_model, *options, status=2).stderr
    )

import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner
from flawed_plugin import describe_package

from edgeid.cli.main import main
from edgeid.plugin.hooks import KINDS
from edgeid.training.photos import find_photos


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plugins(*arguments):
    return CliRunner().invoke(main, ["plugins", *arguments])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("typed", ["ring-3d", "edgeid-ring-3d"])
def test_a_new_package_is_whole(tmp_path, kind, typed):
    assert plugins("new", typed, "--kind", kind.upper()).stdout == "edgeid-ring-3d\n"
    files = {path.name: path.read_text() for path in (tmp_path / "edgeid-ring-3d").iterdir()}
    project = tomllib.loads(files["pyproject.toml"])["project"]
    assert project["entry-points"] == {"edgeid": {"ring-3d": "edgeid_ring_3d"}}
    assert project["keywords"] == ["edgeid-api-1"]
    assert {"README.md", "test_edgeid_ring_3d.py"} < files.keys()
    module = {}
    exec(files["edgeid_ring_3d.py"], module)
    assert list(module[f"edgeid_{kind}s"]()) == ["ring-3d"]


@pytest.mark.parametrize(
    "name", ["", "Rings", "3d", "a b", "a_b", "a--b", "a-", "../a", "a\n", "é", "x" * 25, "edgeid-"]
)
def test_a_bad_name_is_a_wrong_call(tmp_path, name):
    run = plugins("new", name, "--kind", "sink")
    assert (run.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "cannot name a plugin; use up to 24 small letters" in run.stderr


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("mine", "edgeid-mine exists already"),
        ("csv", "has the sink 'csv' already"),
        ("theirs", "A package named edgeid-theirs is installed already"),
    ],
)
def test_a_name_that_is_taken_is_refused(tmp_path, monkeypatch, name, complaint):
    (tmp_path / "edgeid-mine").mkdir()
    describe_package(tmp_path / "site", "edgeid-theirs", "flawed_plugin")
    monkeypatch.syspath_prepend(tmp_path / "site")
    run = plugins("new", name, "--kind", "sink")
    assert (run.exit_code, list(tmp_path.glob("edgeid-*/*"))) == (1, [])
    assert complaint in run.stderr


def test_a_new_classifier_does_not_bring_scikit_learn_into_identifying(tmp_path):
    plugins("new", "mine", "--kind", "classifier")
    script = "import runpy, sys; runpy.run_path(sys.argv[1]); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "edgeid-mine/edgeid_mine.py"], check=True)


def test_pictures_are_drawn_only_into_a_new_folder(tmp_path):
    assert plugins("draw", "photos").exit_code == 0
    photos = find_photos(tmp_path / "photos")
    assert (len(photos), len({photo.species for photo in photos})) == (80, 4)
    assert "photos cannot be made: File exists" in plugins("draw", "photos").stderr

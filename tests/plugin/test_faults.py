"""Every command names a faulty plugin and its package, in one sentence."""

import json
import os
import re
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import drawn
import flawed_plugin
import numpy as np
import pytest
from click.testing import CliRunner
from flawed_plugin import describe_package
from watching import Watch

from edgeid.cli.main import main
from edgeid.errors import ModelError, PluginError
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry

RECIPE = """
[[levels]]
fusion = "vote"
[[levels.heads]]
classifiers = [{name = "linear"}]
extractors = [{name = "colour"}]
[[levels.heads]]
grid = 2
classifiers = [{name = "roots"}]
extractors = [{name = "tint"}]
"""
TINT, ROOTS = "The extractor 'tint' from flawed 1.0 ", "The classifier 'roots' from flawed 1.0 "
SOURCE = Path(flawed_plugin.__file__).read_text().splitlines()
LINE = next(number for number, line in enumerate(SOURCE, 1) if "1 / 0" in line)
RAISED = f"failed: ZeroDivisionError: division by zero (flawed_plugin.py, line {LINE})."
FIRST_LINE = r"\(edgeid_odd\.py, line 1\)"
EXTRACTOR = {
    "extractor nan": TINT + "gave NaN or infinity among its features.",
    "extractor infinite": TINT + "gave NaN or infinity among its features.",
    "extractor narrow": TINT + "gave features shaped (4, 2) where (4, 3) is expected.",
    "extractor short": TINT + "gave features shaped (1, 3) where (4, 3) is expected.",
    "extractor list": TINT + "gave its features as list, and not as a NumPy array of numbers.",
    "extractor raises": TINT + RAISED,
}
FITTING = EXTRACTOR | {
    "classifier nan": ROOTS + "gave NaN or infinity among its probabilities.",
    "classifier narrow": ROOTS + "gave probabilities shaped (",
    "classifier raises": ROOTS + RAISED,
}
TRAINING = FITTING | {"embedding nan": ROOTS + "gave NaN or infinity among its embeddings."}
IDENTIFYING = EXTRACTOR | {
    "extractor negative": ROOTS + "gave NaN or infinity among its probabilities."
}


def edgeid(*arguments, flaw=""):
    return CliRunner().invoke(main, list(map(str, arguments)), env={"FLAW": flaw})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flawed")
    describe_package(folder / "site", "flawed", "flawed_plugin")
    drawn.write_textures(folder / "photos", drawn.SPECIES[:2], count=6)
    (folder / "recipe.toml").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        patch.chdir(folder)
        run = edgeid("train", "photos", "--recipe", "recipe.toml", "-o", "m.edgeid")
        assert run.exit_code == 0, run.output
        yield folder


def assert_ends_with(run, sentence):
    assert (run.exit_code, type(run.exception)) == (1, SystemExit)
    assert sentence in run.stderr.splitlines()[-1]


@pytest.mark.parametrize("flaw", TRAINING)
def test_train(folder, flaw):
    run = edgeid("train", "photos", "--recipe", "recipe.toml", "-o", "new.edgeid", flaw=flaw)
    assert_ends_with(run, TRAINING[flaw])
    assert not (folder / "new.edgeid").exists()


@pytest.mark.parametrize("flaw", FITTING)
def test_study(folder, flaw):
    options = "--extractors tint --classifier roots --systems slf2 --scales 1 --repeats 1"
    assert_ends_with(
        edgeid("study", "cascade", "photos", *options.split(), flaw=flaw), FITTING[flaw]
    )


@pytest.mark.parametrize("flaw", IDENTIFYING)
def test_identify(folder, flaw):
    picture = f"photos/{drawn.SPECIES[0]}/000.jpg"
    run = edgeid("identify", picture, "--model", "m.edgeid", "--json", flaw=flaw)
    record = json.loads(run.stdout)
    assert (run.exit_code, record["reason"]) == (1, "plugin_failed")
    assert record["message"] == IDENTIFYING[flaw]


@pytest.mark.parametrize("flaw", ["extractor narrow", "extractor negative"])
def test_watch(folder, tmp_path, flaw):
    places = [folder / "site", *sys.path]
    with closing(Watch(tmp_path, folder / "m.edgeid")) as watch:
        watch.environment |= {
            "FLAW": flaw,
            "PYTHONPATH": os.pathsep.join(map(str, places)),
        }
        watch.put("a.jpg", drawn.encoded(drawn.texture(0, 0)))
        assert watch.run("watch", "--once").returncode == 1
        assert [record["message"] for record in watch.records()] == [IDENTIFYING[flaw]]


@pytest.mark.parametrize(
    ("code", "keywords", "why"),
    [
        ("import no_such", "", f"ModuleNotFoundError: No module named 'no_such' {FIRST_LINE}"),
        ("def slip()", "", f"SyntaxError: expected ':' {FIRST_LINE}"),
        ("import numpy; numpy.stack([])", "", f"ValueError: need .* to stack {FIRST_LINE}"),
        ("raise ImportError('two\\n\\nlines.')", "", f"ImportError: two lines {FIRST_LINE}"),
        ("raise SystemExit('not a Pi')", "", f"SystemExit: not a Pi {FIRST_LINE}"),
        ("def edgeid_sinks(): ...", "", "it marks none of edgeid_extractors, .* with @hookimpl"),
        ("1 / 0", "wood,edgeid-api-2", "it is written for version 2 .* 1; upgrade edgeid"),
        ("1 / 0", "edgeid-api-0", "it is written for version 0 .* 1; upgrade the package"),
    ],
)
def test_a_package_that_cannot_be_used_is_a_warning_until_it_is_needed(
    tmp_path, monkeypatch, caplog, code, keywords, why
):
    describe_package(tmp_path, "edgeid-odd", "edgeid_odd", keywords)
    (tmp_path / "edgeid_odd.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry()
    sys.modules.pop("edgeid_odd", None)
    (sentence,) = caplog.messages
    assert re.fullmatch(rf"The plugin package edgeid-odd 1\.0 cannot be used: {why}\.", sentence)
    assert registry.find("extractor", "lbp")
    with pytest.raises(PluginError) as raised:
        registry.find("extractor", "odd")
    assert str(raised.value) == f"No extractor named 'odd' can be loaded. {sentence}"


def test_a_package_may_suit_several_versions(tmp_path, monkeypatch):
    describe_package(tmp_path, "both", flawed_plugin.__name__, "edgeid-api-1,edgeid-api-2")
    monkeypatch.syspath_prepend(tmp_path)
    assert Registry().broken == {}
    assert Registry().registrations["extractor", "tint"].origin == "both 1.0"


def test_a_clash_stops_only_what_needs_that_name(folder, tmp_path, monkeypatch):
    describe_package(tmp_path, "twin", "flawed_plugin")
    monkeypatch.syspath_prepend(tmp_path)
    sentence = (
        "The extractor 'tint' comes from both twin 1.0 and flawed 1.0; uninstall one of them."
    )
    assert_ends_with(edgeid("identify", "photos", "--model", "m.edgeid"), sentence)
    listed = map(json.loads, edgeid("plugins", "--json").stdout.splitlines())
    errors = {plugin["name"]: plugin["error"] for plugin in listed}
    assert (errors["tint"], errors["lbp"]) == (sentence, None)


@pytest.mark.parametrize(
    ("version", "fix"), [("1.0", "undo the change"), ("2", "install flawed 1.0")]
)
def test_a_changed_extractor_is_told_how_to_get_back(folder, monkeypatch, version, fix):
    monkeypatch.setattr(flawed_plugin.Tint, "prepare", lambda self, view: np.arange(3))
    registry = Registry()
    key = "extractor", "tint"
    registry.registrations[key] = replace(registry.registrations[key], origin=f"flawed {version}")
    with pytest.raises(ModelError, match=f"no longer gives the features .*; {fix}"):
        Model((folder / "m.edgeid").read_bytes(), Path("m.edgeid"), registry)


def test_a_head_may_list_its_last_extractor_twice(folder):
    twice = RECIPE.replace('[{name = "tint"}]', '[{name = "tint"}, {name = "tint"}]')
    (folder / "twice.toml").write_text(twice)
    run = edgeid("train", "photos", "--recipe", "twice.toml", "-o", "twice.edgeid")
    assert run.exit_code == 0, run.output


def test_a_model_names_the_package_that_a_colleague_lacks(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place != str(folder / "site")])
    assert_ends_with(
        edgeid("identify", "photos", "--model", "m.edgeid"),
        "No extractor named 'tint' is installed; install flawed 1.0, which it was trained with.",
    )

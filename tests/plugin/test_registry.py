import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from edgeid.cli.main import main
from edgeid.errors import PluginError
from edgeid.plugin import hookimpl
from edgeid.plugin.hooks import KINDS
from edgeid.plugin.registry import Registry


def offering(**factories):
    class Offering:
        @hookimpl
        def edgeid_sinks(self):
            return factories

    return Offering()


def lamp(pin: int = 4, log: Path | None = None, state=None):
    if pin < 0:
        raise ValueError("no such pin")
    return {4: 4}[pin], log, state


def test_options_are_converted_and_offers_go_only_where_asked_for():
    registry = Registry(offering(lamp=lamp))
    built = registry.build("sink", "lamp", {"log": "a.txt"}, state="here", journal_id="unasked")
    assert built == (4, Path("a.txt"), "here")


@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("lamp", {"pinn": 1}, "no option 'pinn'. Did you mean 'pin'?"),
        ("lamp", {"pin": "four"}, "cannot use its option 'pin'"),
        ("lamp", {"pin": -1}, r"cannot be set up: no such pin\.$"),
        ("lamp", {"pin": 99}, r"set up: KeyError: 99 \(test_registry.py, line \d+\)\.$"),
        ("lamb", {}, "No sink named 'lamb' is installed.*Did you mean 'lamp'?"),
        ("lazy", {}, "'lazy' from Offering cannot be imported"),
    ],
)
def test_a_wrong_call_gets_one_clear_sentence(name, options, complaint):
    registry = Registry(offering(lamp=lamp, lazy="no_such_module:Lazy"))
    with pytest.raises(PluginError, match=complaint):
        registry.build("sink", name, options)


def test_a_repeated_name_is_an_error_that_names_both_origins():
    with pytest.raises(PluginError, match=r"'jsonl' comes from both edgeid \S+ and Offering"):
        Registry(offering(jsonl=lamp)).find("sink", "jsonl")


def test_a_broken_plugin_is_a_warning_until_it_is_needed(caplog):
    class Broken:
        @hookimpl
        def edgeid_sinks(self):
            raise RuntimeError("no GPIO here")

    registry = Registry(Broken(), offering(lamp=lamp))
    assert "no GPIO here" in caplog.text
    assert {"lamp", "jsonl"} <= set(registry.names("sink"))
    with pytest.raises(PluginError, match="Broken cannot be used: RuntimeError: no GPIO here"):
        registry.find("sink", "buzzer")


def test_the_plugins_command_lists_each_with_its_origin_and_options():
    lines = CliRunner().invoke(main, ["plugins", "--json"]).stdout.splitlines()
    listed = {plugin["name"]: plugin for plugin in map(json.loads, lines)}
    assert {plugin["kind"] for plugin in listed.values()} == set(KINDS)
    assert listed["jsonl"]["origin"].startswith("edgeid ")
    assert listed["jsonl"]["options"][0] == "folder"
    assert re.search(r"extractor +clbp +edgeid", CliRunner().invoke(main, ["plugins"]).stdout)

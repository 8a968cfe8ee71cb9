"""The public names: all are documented, and the plugins that we publish use no others."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

from edgeid.cli.plugins import TEMPLATES, plugins
from edgeid.plugin import hooks, testing

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/plugins.md").read_text()
MODULES = [
    "edgeid.plugin",
    *(f"edgeid.plugin.{module}" for module in (*hooks.KINDS, "estimator", "graph", "testing")),
]
PUBLIC = {name: importlib.import_module(name).__all__ for name in ["edgeid", *MODULES]}


def undocumented(names, page=PAGE):
    return [name for name in names if name[0] != "_" and not re.search(rf"`{name}[`(=]", page)]


def members(thing):
    if not inspect.isclass(thing) or not thing.__module__.startswith("edgeid."):
        return []
    return [] if thing.__name__ == "Record" else [*vars(thing), *inspect.get_annotations(thing)]


def test_every_hook_command_public_name_and_member_is_documented():
    names = [name for name in vars(hooks) if name.startswith("edgeid_")]
    for module in MODULES:
        for name in PUBLIC[module]:
            names += [name, *members(getattr(importlib.import_module(module), name))]
    assert {"edgeid_sinks", "triggered", "derive", "corrects_seq"} < set(names)
    assert undocumented(names) == []
    assert [
        command for command in plugins.commands if f"edgeid plugins {command} " not in PAGE
    ] == []
    for name in testing.__all__:
        shown = re.search(rf"`{name}\((.*?)\)`", PAGE)[1]
        assert re.findall(r"(?:^|, )(\w+)", shown) == [
            *inspect.signature(getattr(testing, name)).parameters
        ]


def test_the_packages_the_templates_and_the_tutorial_use_public_names_only():
    sources = [path.read_text() for path in ROOT.glob("plugins/edgeid-*/[st]*/**/*.py")]
    sources += [path.read_text().replace("$", "") for path in TEMPLATES.rglob("*.py.in")]
    sources += re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/plugin-tutorial.md").read_text(), re.S
    )
    used = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):  # which would reach any name
            used |= {(alias.name, "*") for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            used |= {(node.module, alias.name) for alias in node.names}
    ours = {(module, name) for module, name in used if module.split(".")[0] == "edgeid"}
    assert ("edgeid.plugin.extractor", "kernel") in ours
    assert [(module, name) for module, name in ours if name not in PUBLIC.get(module, ())] == []


@pytest.mark.parametrize("name", ["gabor", "knn", "button", "relay"])
def test_a_package_documents_every_option(name):
    folder = ROOT / "plugins" / f"edgeid-{name}"
    (source,) = (path for path in folder.glob("src/*/*.py") if path.stem in hooks.KINDS)
    functions = [
        node
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.FunctionDef)
    ]
    options = [
        argument.arg
        for argument in next(
            function for function in functions if function.name == "__init__"
        ).args.args[1:]
    ]
    assert options
    assert undocumented(options, (folder / "README.md").read_text()) == []
    assert f"(../plugins/{folder.name})" in PAGE

import inspect
import json
import re
import shlex
import tomllib
from pathlib import Path

import click
import msgspec
import pytest

from edgeid.cli.main import COMMANDS, main
from edgeid.daemon import config
from edgeid.model import recipe
from edgeid.model.checks import ADVICE
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry
from edgeid.record import Candidate, Cost, Record

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for pattern in ("*.md", "docs/*.md", "models/*.md", "plugins/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def missing(names, *pages):
    text = "".join((ROOT / page).read_text() for page in pages)
    return [name for name in names if f"`{name}`" not in text]


def test_every_record_field_and_reason_is_documented():
    fields = [name for struct in (Record, Candidate, Cost) for name in struct.__struct_fields__]
    assert missing(fields, "docs/records.md") == []
    assert missing(ADVICE, "docs/unsure.md") == []


def test_every_method_of_a_model_is_documented():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in vars(Model) if name[0] != "_" and f"model.{name}(" not in text] == []


def test_every_recipe_and_key_is_documented():
    keys = [name for section in recipe.Spec.__subclasses__() for name in section.__struct_fields__]
    assert missing(keys + recipe.built_in_names(), "docs/recipes.md") == []


def test_every_extractor_classifier_and_option_is_documented():
    names = {
        name
        for plugin in Registry().registrations.values()
        if plugin.kind in ("extractor", "classifier") and plugin.origin.startswith("edgeid ")
        for name in (plugin.name, *inspect.signature(plugin.factory()).parameters)
    }
    assert missing(names - {"assets"}, "docs/extractors.md") == []


def test_the_readme_names_every_command_and_page():
    text = (ROOT / "README.md").read_text()
    assert [name for name in COMMANDS if not re.search(rf"(edgeid |make |`){name}\b", text)] == []
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in text] == []


def commands(group, words):
    context = click.Context(group)
    for name in group.list_commands(context):
        yield f"{words} {name}", (command := group.get_command(context, name))
        if isinstance(command, click.Group):
            yield from commands(command, f"{words} {name}")


EVERY_COMMAND = dict(commands(main, "edgeid"))


@pytest.mark.parametrize("words", EVERY_COMMAND)
def test_each_option_is_on_a_page_that_shows_its_command(words):
    command = EVERY_COMMAND[words]
    text = "".join(page.read_text() for page in PAGES if words in page.read_text())
    options = [option.opts for option in command.params if isinstance(option, click.Option)]
    assert text
    assert [
        spellings
        for spellings in options
        if not re.search(rf"[ `\[]({'|'.join(spellings)})(?![\w-])", text)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_every_command_that_is_shown_takes_its_options():
    text = "".join(block for page in MANUAL for block in blocks(page, "(?:sh|text)"))
    lines = re.findall(r"(?m)^ *(?:\$ |sudo )?(edgeid .*)", text.replace("\\\n", ""))
    assert len(lines) > 50
    for line in lines:
        words = shlex.split(line, comments=True)
        command = EVERY_COMMAND.get(" ".join(words[:3])) or EVERY_COMMAND[" ".join(words[:2])]
        known = {spelling for option in command.params for spelling in option.opts}
        assert {word for word in words if word.startswith("-")} <= known, line


def test_every_config_and_recipe_that_is_shown_is_valid():
    registry = Registry()
    shown = [tomllib.loads(block) for page in MANUAL for block in blocks(page, "toml")]
    recipes = [table for table in shown if "levels" in table]
    configs = [table for table in shown if table.keys() & {"source", "sink"}]
    assert len(recipes) > 2
    assert len(configs) > 5
    for table in recipes:
        msgspec.convert(table, recipe.Recipe)
    for table in configs:
        for sink in msgspec.convert(table, config.Config).sinks:
            options = sink.keys() - {"type", "name", "only", "start"}
            if sink["type"] != "relay":  # a plugin, which its own tests cover
                assert options <= arguments_of("sink", sink["type"], registry).keys()


def arguments_of(kind, name, registry):
    return inspect.signature(registry.find(kind, name).factory()).parameters


def defaults_of(thing):
    """Return the defaults of a config's table, or of a plugin that is named like `sink mqtt`."""
    if isinstance(thing, str):
        arguments = arguments_of(*thing.split(), Registry()).values()
        return {argument.name: argument.default for argument in arguments}
    return {field.encode_name: field.default for field in msgspec.structs.fields(thing)}


@pytest.mark.parametrize(
    ("page", "heading", "thing"),
    [
        ("config", "Top level", config.Config),
        ("config", "`[[source]]`", config.SourceConfig),
        ("config", "`[[source]]`", "source folder"),
        ("config", "Samples", config.SamplesConfig),
        ("config", "`[web]`", config.WebConfig),
        ("cameras", "The `camera` table", config.CameraConfig),
        ("cameras", "USB cameras, streams and files", "source video"),
        ("cameras", "`rpicam`", "source rpicam"),
        ("sinks", "`sort`", "sink sort"),
        ("sinks", "`webhook`", "sink webhook"),
        ("home-assistant", "Keys", "sink mqtt"),
        ("recipes", "The recipe", recipe.Recipe),
        ("recipes", "A level", recipe.LevelSpec),
        ("recipes", "A head", recipe.HeadSpec),
        *[("extractors", f"`{name}`", f"extractor {name}") for name in ("lbp", "lpq", "glcm")],
        *[("extractors", f"`{name}`", f"extractor {name}") for name in ("dinov2", "cnn")],
        *[("extractors", f"`{name}`", f"classifier {name}") for name in ("svm", "forest")],
    ],
)
def test_the_stated_defaults_are_the_real_ones(page, heading, thing):
    text = (ROOT / f"docs/{page}.md").read_text()
    section = text.partition(f"# {heading}\n")[2].partition("\n#")[0]
    # A default in words, such as "one for each core", has no value to compare.
    rows = re.findall(r'(?m)^\| `(\w+)` \| `?([\d.]+|true|false|"\S*"|\[[^|]*\])`? \|', section)
    real = {key: value for key, value in defaults_of(thing).items() if value is not None}
    stated = {key: json.loads(value) for key, value in rows if key in real}
    assert stated
    assert stated == {key: json.loads(json.dumps(real[key])) for key in stated}

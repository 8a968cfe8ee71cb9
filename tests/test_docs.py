import inspect
import re
from pathlib import Path

import click
import pytest

from edgeid.cli.main import COMMANDS, main
from edgeid.model import recipe
from edgeid.model.checks import ADVICE
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry
from edgeid.record import Candidate, Cost, Record

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")]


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]

"""`edgeid plugins`: list them, write a new one's package, or draw pictures to try one on."""

import inspect
import re
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

import click
import msgspec

from edgeid import plugin as plugin_package
from edgeid.cli.console import print_table
from edgeid.errors import EdgeIdError, PluginError
from edgeid.plugin.hooks import API_VERSION, KINDS, Kind
from edgeid.plugin.registry import Registry

TEMPLATES = Path(plugin_package.__file__).with_name("templates")
LONGEST_NAME = 24
# The host passes these itself, so they are not for a recipe or a config to set.
_OFFERED = frozenset({"assets", "at", "once", "exclude", "state", "journal_id"})


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print each plugin as a line of JSON.")
@click.pass_context
def plugins(context: click.Context, as_json: bool) -> None:
    """List the installed extractors, classifiers, sources and sinks, or start a new one."""
    if context.invoked_subcommand:
        return
    registry = Registry()
    found = [_described(registry, kind, name) for kind in KINDS for name in registry.names(kind)]
    if as_json:
        for plugin in found:
            click.echo(msgspec.json.encode(plugin))
    else:
        rows = [
            [one["kind"], one["name"], one["origin"], one["error"] or ", ".join(one["options"])]
            for one in found
        ]
        print_table(["Kind", "Name", "From", "Options"], rows)


def _described(registry: Registry, kind: Kind, name: str) -> dict[str, Any]:
    described = {"kind": kind, "name": name, "origin": registry.registrations[kind, name].origin}
    try:
        parameters = inspect.signature(registry.find(kind, name).factory()).parameters
    except PluginError as error:
        return described | {"options": [], "error": str(error)}
    named = [one.name for one in parameters.values() if one.kind is not one.VAR_KEYWORD]
    return described | {"options": [key for key in named if key not in _OFFERED], "error": None}


def plugin_name(typed: str) -> str:
    """Return the name without any `edgeid-` before it, or raise `ValueError`."""
    name = re.sub(r"^edgeid[-_]", "", typed)
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise ValueError(
            f"{typed!r} cannot name a plugin; use up to {LONGEST_NAME} small letters, digits and "
            "hyphens, starting with a letter, as in ring-count."
        )
    return name


def write_package(name: str, kind: Kind, parent: Path, registry: Registry) -> Path:
    """Write a package that installs and passes its tests, and return its folder."""
    package = f"edgeid-{name}"
    folder, module = parent / package, package.replace("-", "_")
    if folder.exists() or folder.is_symlink():
        raise PluginError(f"{folder} exists already; choose another name, or move it away.")
    if taken := registry.registrations.get((kind, name)):
        raise PluginError(f"{taken.origin} has the {kind} {name!r} already; choose another name.")
    if any(distributions(name=package)) or find_spec(module):
        raise PluginError(f"A package named {package} is installed already; choose another name.")
    words = {
        "name": name,
        "kind": kind,
        "package": package,
        "module": module,
        "Class": f"{name}-{kind}".title().replace("-", ""),
        "api": API_VERSION,
    }
    try:
        folder.mkdir()
        for template in [*TEMPLATES.glob("*.in"), *(TEMPLATES / kind).glob("*.in")]:
            text = Template(template.read_text(encoding="utf-8")).substitute(words)
            (folder / template.stem.replace("MODULE", module)).write_text(text, encoding="utf-8")
    except OSError as error:
        raise PluginError(f"{folder} cannot be written: {error.strerror}.") from error
    return folder


@plugins.command()
@click.argument("name", type=plugin_name)
@click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), required=True, help="What it adds."
)
def new(name: str, kind: Kind) -> None:
    """Write a working plugin and its test into a new folder, edgeid-NAME."""
    folder = write_package(name, kind, Path(), Registry())
    click.echo(folder)
    click.echo(f"Next: pip install -e './{folder}[test]' && pytest {folder}", err=True)


@plugins.command()
@click.argument("folder", type=click.Path(path_type=Path))
def draw(folder: Path) -> None:
    """Draw labelled pictures into a new FOLDER, to try a plugin on."""
    from edgeid.plugin.testing import sample_photos

    try:
        folder.mkdir(parents=True)
        sample_photos(folder)
    except OSError as error:
        raise EdgeIdError(f"{folder} cannot be made: {error.strerror}; name a new one.") from error
    click.echo(folder)

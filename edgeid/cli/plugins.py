"""`edgeid plugins`."""

import inspect
from pathlib import Path
from typing import Any

import click
import msgspec

from edgeid.cli.console import print_table
from edgeid.errors import EdgeIdError, PluginError
from edgeid.plugin.hooks import KINDS, Kind
from edgeid.plugin.registry import Registry
from edgeid.plugin.scaffold import plugin_name, write_package

# The host passes these itself, so they are not for a recipe or a config to set.
_OFFERED = frozenset({"assets", "at", "once", "exclude", "state", "journal_id"})


@click.group(invoke_without_command=True)
@click.option("--json", "as_json", is_flag=True, help="Print one plugin a line.")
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
            [it["kind"], it["name"], it["origin"], it["error"] or ", ".join(it["options"])]
            for it in found
        ]
        print_table(["Kind", "Name", "From", "Options"], rows)


def _described(registry: Registry, kind: Kind, name: str) -> dict[str, Any]:
    described = {"kind": kind, "name": name, "origin": registry.registrations[kind, name].origin}
    try:
        parameters = inspect.signature(registry.find(kind, name).factory()).parameters
    except PluginError as error:
        return described | {"options": [], "error": str(error)}
    named = [it.name for it in parameters.values() if it.kind is not it.VAR_KEYWORD]
    return described | {"options": [it for it in named if it not in _OFFERED], "error": None}


@plugins.command()
@click.argument("name", type=plugin_name)
@click.option("--kind", type=click.Choice(KINDS, case_sensitive=False), required=True)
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

"""`edgeid plugins`."""

import inspect
from collections.abc import Callable
from typing import Any

import click
import msgspec

from edgeid.cli.console import print_table
from edgeid.errors import PluginError
from edgeid.plugin.hooks import KINDS
from edgeid.plugin.registry import Registration, Registry

# The host passes these itself, so they are not for a recipe or a config to set.
_OFFERED = frozenset({"assets", "at", "once", "exclude", "state", "journal_id"})


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one plugin a line.")
def plugins(as_json: bool) -> None:
    """List the installed extractors, classifiers, sources and sinks, and where each comes from."""
    registry = Registry()
    found = [_described(registry.find(kind, it)) for kind in KINDS for it in registry.names(kind)]
    if as_json:
        for plugin in found:
            click.echo(msgspec.json.encode(plugin))
    else:
        rows = [
            [it["kind"], it["name"], it["origin"], it["error"] or ", ".join(it["options"])]
            for it in found
        ]
        print_table(["Kind", "Name", "From", "Options"], rows)


def _described(plugin: Registration) -> dict[str, Any]:
    described = {"kind": plugin.kind, "name": plugin.name, "origin": plugin.origin}
    try:
        return described | {"options": _options(plugin.factory()), "error": None}
    except PluginError as error:
        return described | {"options": [], "error": str(error)}


def _options(factory: Callable[..., Any]) -> list[str]:
    try:
        return [name for name in inspect.signature(factory).parameters if name not in _OFFERED]
    except (TypeError, ValueError) as error:
        raise PluginError(f"Its factory cannot be used: {error}") from error

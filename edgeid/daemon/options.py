"""Turns a table of the config into a source's or a sink's options."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeid.daemon.config import Config
from edgeid.errors import PluginError
from edgeid.plugin.registry import Kind, Registry


def plugin_keywords(
    registry: Registry,
    kind: Kind,
    name: str,
    typed: Mapping[str, Any],
    offered: Mapping[str, Any],
    config: Config,
) -> dict[str, Any]:
    """Return the keywords for `Registry.build`. An option that is a `Path` is made absolute."""
    found = registry.find(kind, name)
    for key in typed.keys() & offered.keys():
        raise PluginError(f"The option {key!r} is set by the daemon; remove it.")
    options = registry.resolve(kind, name, typed)
    for key, parameter in inspect.signature(found.factory()).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD and key not in {*options, *offered}:
            raise PluginError(f"{found} needs the key {key!r}.")
    paths = {key: config.path(it) for key, it in options.items() if isinstance(it, Path)}
    return {"options": options | paths, **offered}

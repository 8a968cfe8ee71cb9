"""What a plugin is written against.

The classes live in one module for each kind (`extractor`, `classifier`, `source`, `sink`), so that
a plugin imports only the libraries that its kind needs.
"""

from collections.abc import Mapping
from typing import Any

from edgeid.plugin.hooks import API_VERSION, Factories, Kind, hookimpl

__all__ = ["API_VERSION", "Factories", "build", "hookimpl"]


def build(kind: Kind, name: str, options: Mapping[str, Any] | None = None, **offered: Any) -> Any:
    """Make an installed plugin as edgeid does, to test it or to wrap it in another."""
    from edgeid.plugin.registry import Registry

    return Registry().build(kind, name, options or {}, **offered)

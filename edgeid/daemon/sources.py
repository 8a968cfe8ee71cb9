"""Builds a config's sources, and keeps them away from what the daemon itself writes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgeid.daemon.config import Config, SourceConfig
from edgeid.daemon.options import plugin_keywords
from edgeid.errors import ConfigError, EdgeIdError, describe
from edgeid.files.mounts import unless_blocked
from edgeid.model.model import BUNDLED
from edgeid.plugin.registry import Registry
from edgeid.plugin.source import Source
from edgeid.record import path_text


def model_path(source: SourceConfig, config: Config) -> Path:
    return config.path(source.model or config.model or BUNDLED)


def identity_of(source: SourceConfig, state: Path) -> str:
    """Tell apart sources that were given no name. A guessed one may be shared, or may change."""
    if source.type != "folder":
        return source.name
    root, home = (Path(os.path.normpath(it)) for it in (str(source.at), state.parent))
    # A folder beside the state is the same one after both have been moved together.
    return (
        f"./{path_text(root.relative_to(home))}" if root.is_relative_to(home) else path_text(root)
    )


def build_source(
    source: SourceConfig, config: Config, registry: Registry, outputs: Sequence[Path], once: bool
) -> tuple[Source, dict[str, Any]]:
    """Return a source, and the keywords for `Registry.build` that make another like it."""
    state = config.path(config.state).resolve()
    outputs = [_real(folder) for folder in outputs]
    if source.type == "folder":
        root = _real(Path(str(source.at)))
        if root == state or any(root.is_relative_to(folder) for folder in outputs):
            raise ConfigError(
                f"edgeid writes to {source.at}, so it would read its own output there; "
                "watch another folder."
            )
    try:
        offered = {"at": source.at, "once": once, "exclude": [state, *outputs]}
        keywords = plugin_keywords(registry, "source", source.type, source.options, offered, config)
        built: Source = registry.build("source", source.type, **keywords)
    except EdgeIdError as error:
        fault = describe(error, *config.addresses())
        raise ConfigError(f"In the source {source.name!r}: {fault}") from None
    return built, keywords


def _real(folder: Path) -> Path:
    return unless_blocked(folder.resolve) or folder

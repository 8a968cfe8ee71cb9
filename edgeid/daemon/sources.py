"""Builds a config's sources, and holds each together with what its feed needs."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any, Protocol

from edgeid.daemon.config import Config, LocatedSource, SourceConfig
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.status import Health, pauses
from edgeid.errors import ConfigError, EdgeIdError, PluginError, StateError, describe
from edgeid.files.mounts import unless_blocked
from edgeid.journal.files import FileTables
from edgeid.journal.read import Filter
from edgeid.journal.write import Journal
from edgeid.model.model import BUNDLED
from edgeid.model.trade_names import TradeNames
from edgeid.plugin.registry import Kind, Registry
from edgeid.plugin.source import Source
from edgeid.record import path_text


class Feed(Protocol):
    """Turns one source's sightings into records."""

    def run(self) -> None:
        """Work until the daemon stops, or the source has no more to give."""

    def activity(self) -> str:
        """Return a few words for `edgeid status`, at once."""


@dataclass
class SourceContext:
    """One configured source, with everything that its feed needs."""

    config: LocatedSource
    files: FileTables  # the journal's note of the files that it has handled
    files_are_moved: bool  # by a sink
    daemon_config: Config
    source: Source
    source_keywords: dict[str, Any]  # for `Registry.build`, to make it again in another process
    slot: ModelSlot
    trade_names: TradeNames
    journal: Journal
    journal_health: Health
    stop: Event
    once: bool
    spawn: Callable[[str, Callable[[], None]], Thread]  # see `Daemon.spawn`

    @property
    def name(self) -> str:
        return self.config.name

    def __post_init__(self) -> None:
        self.health = Health(f"Source {self.name}")
        self.drift = Health(f"The share of unsure pictures from {self.name}")
        self.table_health = Health(f"The sample table of {self.name}")
        self.view_health = Health(f"The view of {self.name}")

    def warnings(self) -> list[str]:
        parts = (self.slot.health, self.drift, self.table_health, self.view_health)
        return [part.fault for part in parts if part.fault]

    def persist(self, write: Callable[[], object]) -> bool:
        """Repeat a write to the journal until it works. Return False if the daemon stops first."""
        return persist(write, self.journal_health, self.stop, once=self.once)


def persist(
    write: Callable[[], object], health: Health, stop: Event, *, once: bool = False
) -> bool:
    """Repeat a write to the journal until it works, or `stop` is set. With `once`, raise."""
    for seconds in pauses(5.0):
        try:
            write()
        except StateError as error:
            health.fail(describe(error))
            if once:
                raise
            if stop.wait(seconds):
                break
        else:
            health.recover()
            return True
    return False


def model_path(source: SourceConfig, config: Config) -> Path:
    return config.path(source.model or config.model or BUNDLED)


def identity_of(source: LocatedSource, state: Path) -> str:
    """Tell apart sources that were given no name. A guessed one may be shared, or may change."""
    if not source.is_folder:
        return source.name
    root, home = Path(os.path.normpath(str(source.at))), Path(os.path.normpath(state.parent))
    # A folder beside the state is the same one after both have been moved together.
    return (
        f"./{path_text(root.relative_to(home))}" if root.is_relative_to(home) else path_text(root)
    )


def follow_renames(journal: Journal, config: Config, sources: Sequence[LocatedSource]) -> None:
    """Keep each folder's files, records and samples with it when its source's name changes.

    A name changes when it is typed, and also when a second folder of the same name is added.
    """
    state = config.path(config.state)
    known, renames = journal.source_folders(), {}
    folders = {source.name: identity_of(source, state) for source in sources if source.is_folder}
    unsettled = {name: folder for name, folder in folders.items() if known.get(name) != folder}
    typed = {source.name for source in config.sources}
    # Handled files are noted under a source's typed name, or else under its folder.
    keys = {name: name if name in typed else folder for name, folder in folders.items()}
    for old, folder in known.items():
        heirs = [name for name in folders if folders[name] == folder]
        if not heirs and old in folders and unless_blocked((state.parent / folder).exists) is False:
            heirs = [old]  # the folder itself has moved
        for key in {old, folder} - {*keys.values()} if heirs else ():
            FileTables(journal.database, keys[heirs[0]]).take_over(key)
    for old, folder in known.items():
        if folders.get(old) == folder:
            continue
        if new := next((name for name in unsettled if unsettled[name] == folder), None):
            renames[old] = new
            del unsettled[new]
        elif old in folders.keys() - typed and unless_blocked((state.parent / folder).is_dir):
            renames[old] = folder  # another folder of the same name is watched in its place
    # Earlier releases stored no folders, so look for the names that they would have guessed.
    taken = known.keys() | {source.name for source in sources}
    for source in sources:
        at = path_text(str(source.at))
        for old in (Path(at).name, at) if source.name in unsettled else ():
            if old not in {*taken, *renames} and journal.last(Filter(source=old), 1):
                renames[old] = source.name
    now = {renames.get(name, name): folder for name, folder in known.items()} | folders
    if now != known:
        journal.rename_sources(renames, now)


def build_source(
    source: LocatedSource, config: Config, registry: Registry, outputs: Sequence[Path], once: bool
) -> tuple[Source, dict[str, Any]]:
    """Return a source, and the keywords for `Registry.build` that make another like it."""
    state = config.path(config.state).resolve()
    outputs = [_real(folder) for folder in outputs]
    if source.is_folder:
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
    paths = {key: config.path(value) for key, value in options.items() if isinstance(value, Path)}
    return {"options": options | paths, **offered}

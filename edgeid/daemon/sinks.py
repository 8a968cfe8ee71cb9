"""Builds a config's sinks, and leads each along the journal with a cursor of its own."""

import math
import time
from pathlib import Path
from threading import Event

from edgeid.daemon.config import Config
from edgeid.daemon.sources import plugin_keywords
from edgeid.daemon.status import Health, pauses
from edgeid.errors import ConfigError, PluginError, StateError, describe, suggest
from edgeid.journal.write import Journal
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Entry, Sink

TRIES_WHEN_ENDING = 3
IDLE_SECONDS = 15.0
STUCK_SECONDS = 300.0


def build_sinks(config: Config, registry: Registry, journal_id: str) -> dict[str, Sink]:
    """Return the config's sinks by name. There is always a `jsonl` among them."""
    tables = list(config.sinks)
    if not any(table.get("type") == "jsonl" for table in tables):
        tables.append({"type": "jsonl"})
    sinks: dict[str, Sink] = {}
    for number, table in enumerate(tables, 1):
        options = dict(table)
        if "type" not in options:
            hint = suggest("", registry.names("sink"))
            raise ConfigError(f"The key 'type' is missing in sink[{number}]. {hint}")
        kind = str(options.pop("type"))
        name = str(options.pop("name", kind))
        if name in sinks:
            raise ConfigError(f"Two sinks are called {name!r}; give each its own `name`.")
        try:
            offered = {"state": config.path(config.state), "journal_id": journal_id}
            keywords = plugin_keywords(registry, "sink", kind, options, offered, config)
            sinks[name] = registry.build("sink", kind, **keywords)
        except PluginError as error:
            raise ConfigError(f"In sink[{number}]: {describe(error)}") from error
    return sinks


class Delivery:
    """Hands the journal's entries to one sink, in its own thread, and remembers how far it got."""

    def __init__(self, name: str, sink: Sink, journal: Journal) -> None:
        self.name, self.sink = name, sink
        self.health = Health(f"Sink {name}")
        self.cursor = journal.last_seq() if sink.live else journal.cursors().get(name, 0)
        self._journal = journal
        self._saved = self.cursor
        self._moved: dict[int, Path] = {}
        self._busy_since = math.inf

    @property
    def fault(self) -> str | None:
        stuck = time.monotonic() - self._busy_since > STUCK_SECONDS
        return "It is blocked and does not return." if stuck else self.health.fault

    def run(self, ending: Event) -> None:
        """Deliver until `ending` is set and the sink has caught up, or has failed too often."""
        waits, tries_left = pauses(), TRIES_WHEN_ENDING
        while tries_left:
            try:
                last_round = ending.is_set()
                if self.cursor >= self._journal.newest:
                    self._write([])
                while self._deliver():
                    waits = pauses()
                    self.health.recover()
                self.health.recover()
                if last_round:
                    break
                self._journal.wait(self.cursor, IDLE_SECONDS, ending)
            except Exception as error:  # noqa: BLE001 - a sink is entered here
                self.health.fail(describe(error))
                if ending.wait(next(waits)):
                    tries_left -= 1
                    time.sleep(0.25)
                if self.sink.live:
                    self.cursor = self._journal.last_seq()
        try:
            self.sink.close()
        except Exception as error:  # noqa: BLE001 - a sink is entered here
            self.health.fail(describe(error))

    def _write(self, entries: list[Entry]) -> None:
        self._busy_since = time.monotonic()
        try:
            self._moved |= self.sink.write(entries) or {}
        finally:
            self._busy_since = math.inf

    def _deliver(self) -> bool:
        if entries := self._journal.entries(self.cursor, self.sink.batch):
            self._write(entries)
            self.cursor = entries[-1].seq
        if self.cursor == self._saved or self.sink.live:
            return bool(entries)
        try:
            with self._journal.transaction():
                self._journal.set_cursor(self.name, self.cursor)
                self._journal.set_places(self._moved)
        except StateError:
            if not entries:  # a full disk must not hold back what can still be delivered
                raise
        else:
            self._saved, self._moved = self.cursor, {}
        return True

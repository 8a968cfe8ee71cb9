"""Builds a config's sinks, and leads each along the journal with a cursor of its own."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from edgeid.daemon.config import Config
from edgeid.daemon.sources import Station, plugin_keywords
from edgeid.daemon.status import Health, pauses
from edgeid.errors import ConfigError, EdgeIdError, PluginError, StateError, describe, suggest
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
    if len(movers := [name for name, sink in sinks.items() if sink.moves]) > 1:
        raise ConfigError(
            f"The sinks {movers[0]!r} and {movers[1]!r} would both move each picture away; "
            "let one of them copy."
        )
    return sinks


def deliveries(
    sinks: Mapping[str, Sink], journal: Journal, stations: Mapping[str, Station]
) -> list["Delivery"]:
    """Return one for each sink. The sink that moves pictures follows those that copy them."""
    made = [Delivery(name, sink, journal) for name, sink in sinks.items() if not sink.moves]
    copiers = [delivery for delivery in made if delivery.sink.outputs and not delivery.sink.live]
    for name, sink in sinks.items():
        if sink.moves:
            made.append(MovingDelivery(name, sink, journal, stations, copiers))
    return made


class Delivery:
    """Hands the journal's entries to one sink, in its own thread, and remembers how far it got."""

    def __init__(self, name: str, sink: Sink, journal: Journal) -> None:
        self.name, self.sink = name, sink
        self.health = Health(f"Sink {name}")
        self.cursor = journal.last_seq() if sink.live else journal.cursors().get(name, 0)
        self._journal = journal
        self._saved = self.cursor
        self._moved: dict[int, Path] = {}  # since the cursor was saved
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
        self._journal.database.check_present()  # or the sink would make the state folder again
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
                self._save()
        except StateError:
            if not entries:  # a full disk must not hold back what can still be delivered
                raise
        else:
            self._saved, self._moved = self.cursor, {}
        return True

    def _save(self) -> None:
        self._journal.set_cursor(self.name, self.cursor)
        self._journal.set_places(self._moved)


class MovingDelivery(Delivery):
    """Leads the sink that moves pictures, which must take none that is not its to take.

    It waits for the sinks that copy, and is shown only files in folders that are watched now.
    """

    def __init__(
        self,
        name: str,
        sink: Sink,
        journal: Journal,
        stations: Mapping[str, Station],
        copiers: Sequence[Delivery],
    ) -> None:
        super().__init__(name, sink, journal)
        self._stations, self._copiers = stations, copiers
        self._folders = {
            Path(str(station.config.at)): station
            for station in stations.values()
            if station.config.type == "folder"
        }
        self._taken: list[tuple[Station, bytes, str]] = []  # files moved since the last save

    def _write(self, entries: list[Entry]) -> None:
        for copier in self._copiers if entries else ():
            while copier.cursor < entries[-1].seq:
                if copier.fault:
                    raise EdgeIdError(f"It moves nothing until the sink {copier.name!r} works.")
                time.sleep(0.02)
        located = [self._locate(entry) for entry in entries]
        super()._write([entry for entry, _ in located])
        for entry, station in located:
            if station and entry.seq in self._moved and not entry.more:
                name = os.fsencode(_below(entry).as_posix())
                self._taken.append((station, name, entry.record.sha256 or ""))

    def _locate(self, entry: Entry) -> tuple[Entry, Station | None]:
        """Return an entry with the place that the sink may use, and the source that has the file.

        The stored place may be in a folder that was watched once, or in the project of which this
        one is a copy.
        """
        place = entry.place
        if not (place and entry.record.path) or any(map(place.is_relative_to, self.sink.outputs)):
            return entry, None
        below = _below(entry)
        station = self._folders.get(place.parents[len(below.parts) - 1])
        station = station or self._stations.get(entry.record.source or "")
        if not station:
            return replace(entry, place_bytes=None), None
        if station.config.type == "folder":
            place = Path(str(station.config.at), below)
        return replace(entry, place_bytes=os.fsencode(place)), station

    def _deliver(self) -> bool:
        delivered = super()._deliver()
        if self._saved == self.cursor:
            self._taken.clear()
        return delivered

    def _save(self) -> None:
        """Forget the files that were moved, so that one that is put back is new."""
        super()._save()
        for station, name, sha256 in self._taken:
            station.files.forget([(name, sha256)])


def _below(entry: Entry) -> Path:
    """Return a file's path below its folder. The record spells some bytes differently."""
    assert entry.place
    return Path(*entry.place.parts[-1 - (entry.record.path or "").count("/") :])

"""Builds a config's sinks, and leads each along the journal with a cursor of its own."""

import inspect
import logging
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple

from msgspec.structs import replace

from edgeid.daemon.config import Config
from edgeid.daemon.sink_scope import KEYS, Scope
from edgeid.daemon.sources import SourceContext, plugin_keywords
from edgeid.daemon.status import Health, pauses
from edgeid.errors import ConfigError, EdgeIdError, PluginError, StateError, describe, suggest
from edgeid.files.mounts import unless_blocked
from edgeid.journal.write import Journal
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import BusyError, Entry, RejectedError, Sink

TRIES_WHEN_ENDING = 3
IDLE_SECONDS = 15.0
STUCK_SECONDS = 300.0
# The longest that a sink may ask to wait: while the daemon runs, and once it has no more work.
LONGEST_WAIT_SECONDS, LONGEST_LAST_WAIT_SECONDS = 3600.0, 30.0

log = logging.getLogger(__name__)


class Outlet(NamedTuple):
    """A sink, with which entries it gets."""

    sink: Sink
    scope: Scope = Scope()


def build_sinks(config: Config, registry: Registry, journal_id: str) -> dict[str, Outlet]:
    """Return the config's sinks by name. There is always a `jsonl` among them."""
    tables = list(config.sinks)
    if not any(table.get("type") == "jsonl" for table in tables):
        tables.append({"type": "jsonl"})
    outlets: dict[str, Outlet] = {}
    for number, table in enumerate(tables, 1):
        options = dict(table)
        if "type" not in options:
            hint = suggest("", registry.names("sink"))
            raise ConfigError(f"The key 'type' is missing in sink[{number}]. {hint}")
        kind = str(options.pop("type"))
        name = str(options.pop("name", kind))
        if name in outlets:
            raise ConfigError(f"Two sinks are called {name!r}; give each its own `name`.")
        try:
            own = inspect.signature(registry.find("sink", kind).factory()).parameters
            scope = Scope(**{key: options.pop(key) for key in options.keys() & KEYS - own.keys()})
            offered = {"state": config.path(config.state), "journal_id": journal_id}
            keywords = plugin_keywords(registry, "sink", kind, options, offered, config)
            outlets[name] = Outlet(registry.build("sink", kind, **keywords), scope)
        except (PluginError, ConfigError) as error:
            raise ConfigError(f"In sink[{number}]: {describe(error)}") from error
    if len(movers := [name for name, outlet in outlets.items() if outlet.sink.moves]) > 1:
        raise ConfigError(
            f"The sinks {movers[0]!r} and {movers[1]!r} would both move each picture away; "
            "let one of them copy."
        )
    return outlets


def deliveries(
    outlets: Mapping[str, Outlet], journal: Journal, contexts: Mapping[str, SourceContext]
) -> list["Delivery"]:
    """Return one for each sink. The sink that moves pictures follows those that copy them."""
    highest = max(unless_blocked(outlet.sink.highest_seq) or 0 for outlet in outlets.values())
    if highest > journal.newest:
        log.warning("The journal is older than its logs, so it goes on from entry %d.", highest + 1)
        journal.skip_to(highest)
    models = [context.slot.model for context in contexts.values() if context.slot.model]
    known = {
        "source": {*contexts, *journal.names("source")},
        "species": {name for model in models for name in model.species},
    }
    made = []
    for name, (sink, scope) in outlets.items():
        for doubt in (doubt for field in known for doubt in scope.doubts(field, known[field])):
            log.warning("In `only` of the sink %s: %s", name, doubt)
        if not sink.moves:
            made.append(Delivery(name, sink, journal, scope))
    copiers = [delivery for delivery in made if delivery.sink.outputs and not delivery.sink.live]
    for name, outlet in outlets.items():
        if outlet.sink.moves:
            made.append(MovingDelivery(name, outlet, journal, contexts, copiers))
    return made


class Delivery:
    """Hands the journal's entries to one sink, in its own thread, and remembers how far it got."""

    def __init__(self, name: str, sink: Sink, journal: Journal, scope: Scope | None = None) -> None:
        self.name, self.sink = name, sink
        self.health = Health(f"Sink {name}")
        self._journal, self._scope = journal, scope or Scope()
        if self._scope.starts_now and not sink.live and name not in journal.cursors():
            journal.set_cursor(name, journal.last_seq())
        self.cursor = journal.last_seq() if sink.live else journal.cursors().get(name, 0)
        self.saved = self.cursor
        self.set_aside = journal.set_aside().get(name)
        self._moved: dict[int, Path] = {}  # since the cursor was saved
        self._busy_since = math.inf
        self._called = Event()  # to end, or to send again
        self._resending = not sink.live  # a request may be left from the last run

    @property
    def fault(self) -> str | None:
        stuck = time.monotonic() - self._busy_since > STUCK_SECONDS
        return "It is blocked and does not return." if stuck else self.health.fault

    def resend(self) -> int:
        """Have the entries that were set aside sent again, and count them. Any thread may call."""
        with self._journal.transaction():
            count = self.set_aside.entries if self.set_aside else 0
            self._journal.resend(self.name)
            self._resending, self.set_aside = True, None
        self.wake()
        return count

    def wake(self) -> None:
        """End its wait for entries, so that it looks at `ending`."""
        self._called.set()
        self._journal.wake()

    def run(self, ending: Event) -> None:
        """Deliver until `ending` is set and the sink has caught up, or has failed too often."""
        waits, tries_left = pauses(), TRIES_WHEN_ENDING
        while tries_left:
            try:
                self._called.clear()
                last_round = ending.is_set()
                if self.cursor >= self._journal.newest:
                    self._write([])
                while self._deliver_again() or self._deliver():
                    waits = pauses()
                    self.health.recover()
                self.health.recover()
                if last_round:
                    break
                self._journal.wait(self.cursor, IDLE_SECONDS, self._called)
            except Exception as error:  # noqa: BLE001 - a sink is entered here
                self.health.fail(describe(error))
                asked = min(error.seconds, LONGEST_WAIT_SECONDS) if type(error) is BusyError else 0
                not_before = time.monotonic() + asked
                if ending.wait(max(next(waits), asked)):
                    if (left := not_before - time.monotonic()) > LONGEST_LAST_WAIT_SECONDS:
                        break
                    tries_left -= 1
                    time.sleep(max(left if tries_left else 0, 0.25))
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

    def _offer(self, entries: list[Entry]) -> RejectedError | None:
        """Write those that the sink gets, up to any that is rejected."""
        if self.sink.live:  # a lamp shows what is in view, and no old picture
            entries = [
                entry for entry in entries if entry.correction or not entry.record.supersedes
            ]
        entries = self._scope.select(entries)
        try:
            if entries:
                self._write(self._with_parts(entries) if self.sink.outputs else entries)
        except RejectedError as rejection:
            if self.sink.live:
                raise
            return rejection
        return None

    def _with_parts(self, entries: list[Entry]) -> list[Entry]:
        files: dict[object, tuple[str, ...]] = {}
        for index, entry in enumerate(entries):
            record = entry.record
            if (entry.correction or record.supersedes) and (record.page or record.box):
                if (key := (record.path, record.sha256)) not in files:
                    files[key] = tuple({part.found for part in self._journal.parts_of(record)})
                entries[index] = replace(entry, parts=files[key])
        return entries

    def _put_aside(self, rejection: RejectedError) -> None:
        cause = describe(rejection)
        self._journal.put_aside(self.name, rejection.seq, cause)
        if not self.set_aside or self.set_aside.last_cause != cause:
            log.warning("Sink %s: entry %d is set aside. %s", self.name, rejection.seq, cause)
        self.set_aside = self._journal.set_aside().get(self.name)

    def _deliver_again(self) -> bool:
        if not self._resending:
            return False
        with self._journal.database.write_lock:  # so that no request slips in between these
            entries = self._journal.due_again(self.name, self.sink.batch)
            self._resending = bool(entries)
        if rejection := self._offer(entries):
            self._put_aside(rejection)
            entries = [entry for entry in entries if entry.seq < rejection.seq]
        if entries:
            self._journal.resent(self.name, entries)
        return self._resending

    def _deliver(self) -> bool:
        newest = self._journal.newest
        if entries := self._journal.entries(self.cursor, self.sink.batch):
            if rejection := self._offer(entries):
                self._put_aside(rejection)
            self.cursor = rejection.seq if rejection else entries[-1].seq
        else:  # numbers may have been skipped
            self.cursor = max(self.cursor, newest)
        if self.cursor == self.saved or self.sink.live:
            return bool(entries)
        try:
            with self._journal.transaction():
                self._save()
        except StateError:
            if not entries:  # a full disk must not hold back what can still be delivered
                raise
        else:
            self.saved, self._moved = self.cursor, {}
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
        outlet: Outlet,
        journal: Journal,
        contexts: Mapping[str, SourceContext],
        copiers: Sequence[Delivery],
    ) -> None:
        super().__init__(name, outlet.sink, journal, outlet.scope)
        self._contexts, self._copiers = contexts, copiers
        self._folders = {
            Path(str(context.config.at)): context
            for context in contexts.values()
            if context.config.is_folder
        }
        self._taken: list[tuple[SourceContext, bytes, str]] = []  # files moved since the last save

    def _write(self, entries: list[Entry]) -> None:
        for copier in self._copiers if entries else ():
            while copier.cursor < entries[-1].seq:
                if copier.fault:
                    raise EdgeIdError(f"It moves nothing until the sink {copier.name!r} works.")
                time.sleep(0.02)
        located = [self._locate(entry) for entry in entries]
        super()._write([entry for entry, _ in located])
        for entry, context in located:
            if context and entry.seq in self._moved and not entry.more:
                name = os.fsencode(entry.below.as_posix())
                self._taken.append((context, name, entry.record.sha256 or ""))

    def _locate(self, entry: Entry) -> tuple[Entry, SourceContext | None]:
        """Return an entry with the place that the sink may use, and the source that has the file.

        The stored place may be in a folder that was watched once, or in the project of which this
        one is a copy.
        """
        place = entry.place
        if not (place and entry.record.watched_path) or any(
            map(place.is_relative_to, self.sink.outputs)
        ):
            return entry, None
        below = entry.below
        context = self._folders.get(place.parents[len(below.parts) - 1])
        context = context or self._contexts.get(entry.record.source or "")
        if not context:
            return replace(entry, place_bytes=None), None
        if context.config.is_folder:
            place = Path(str(context.config.at), below)
        return replace(entry, place_bytes=os.fsencode(place)), context

    def _deliver(self) -> bool:
        delivered = super()._deliver()
        if self.saved == self.cursor:
            self._taken.clear()
        return delivered

    def _save(self) -> None:
        """Forget the files that were moved, so that one that is put back is new."""
        super()._save()
        for context, name, sha256 in self._taken:
            context.files.forget([(name, sha256)])

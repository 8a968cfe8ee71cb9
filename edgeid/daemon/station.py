"""One configured source, with everything that its feed needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event, Thread
from typing import Any, Protocol

from msgspec.structs import replace

from edgeid.daemon.condition import Condition, pauses
from edgeid.daemon.config import Config, SourceConfig
from edgeid.daemon.models import ModelSlot
from edgeid.errors import StateError, describe
from edgeid.journal.write import Journal
from edgeid.plugin.source import Source
from edgeid.record import Record


class Feed(Protocol):
    """Turns one source's sightings into records."""

    def run(self) -> None:
        """Work until the station's `stop` is set, or the source has no more to give."""

    def activity(self) -> str:
        """Return a few words for `edgeid status`, at once."""


@dataclass(frozen=True)
class Station:
    config: SourceConfig
    identity: str  # under which its handled files are remembered
    daemon_config: Config
    source: Source
    source_keywords: dict[str, Any]  # for `Registry.build`, to make it again in another process
    slot: ModelSlot
    journal: Journal
    journal_condition: Condition
    drift: Condition
    table_condition: Condition  # of the CSV that names its samples
    stop: Event
    once: bool
    spawn: Callable[[str, Callable[[], None]], Thread]  # see `Daemon.spawn`
    condition: Condition

    @property
    def name(self) -> str:
        return self.config.name

    @cached_property
    def view_condition(self) -> Condition:
        return Condition(f"The view of {self.name}")

    def warnings(self) -> list[str]:
        conditions = (self.slot.condition, self.drift, self.table_condition, self.view_condition)
        return [it.fault for it in conditions if it.fault]

    def append(
        self, record: Record, place: Path | None = None, *, of_sample: bool = False
    ) -> Record:
        """Store a record as this source's, and return it with its `seq`. Raises `StateError`."""
        return self.journal.append(replace(record, source=self.name), place, of_sample=of_sample)

    def persist(self, write: Callable[[], object]) -> bool:
        """Repeat a write to the journal until it works. Return False if the daemon stops first."""
        for seconds in pauses(5.0):
            try:
                write()
            except StateError as error:
                self.journal_condition.fail(describe(error))
                if self.once:
                    raise
                if self.stop.wait(seconds):
                    break
            else:
                self.journal_condition.recover()
                return True
        return False

"""What the daemon does by the clock. While nothing happens, none of it writes."""

import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from edgeid.daemon import systemd
from edgeid.daemon.config import RetentionConfig
from edgeid.daemon.delivery import Delivery
from edgeid.daemon.drift import drift_warning
from edgeid.daemon.memory import give_back
from edgeid.daemon.models import ModelSlot, full_operations
from edgeid.daemon.retention import expire
from edgeid.daemon.station import Station
from edgeid.errors import StateError
from edgeid.journal.write import Journal

RETENTION_SECONDS = 6 * 3600


class Chores:
    def __init__(
        self,
        journal: Journal,
        stations: Sequence[Station],
        deliveries: Sequence[Delivery],
        retention: RetentionConfig | None,
    ) -> None:
        self._journal, self._stations, self._retention = journal, stations, retention
        self._deliveries = [it for it in deliveries if not it.sink.live]
        self._judged_seq = -1
        self._expire_at = 0.0

    def run(self, stop: Event) -> None:
        while not stop.wait(2.0):
            self.do()

    def do(self) -> None:
        with suppress(StateError):  # a full disk is reported by whoever has records to write
            if self._judged_seq != (newest := self._journal.newest):
                for station in self._stations:
                    self._judge(station)
                self._judged_seq = newest
                give_back()
            if self._retention and time.monotonic() >= self._expire_at:
                delivered = min(it.cursor for it in self._deliveries)
                expire(self._journal, self._retention.days, delivered)
                self._expire_at = time.monotonic() + RETENTION_SECONDS

    def _judge(self, station: Station) -> None:
        if model := station.slot.model:
            if warning := drift_warning(self._journal, station.name, model):
                station.drift.fail(warning)
            else:
                station.drift.recover()
            if model.name not in self._journal.full_operations():
                self._journal.note_model(model.name, len(model.levels), full_operations(model))


def follow_model(slot: ModelSlot, stop: Event) -> None:
    while not stop.wait(1.0):
        slot.check()


def feed_watchdog(journal: Journal, seconds: float, stop: Event) -> None:
    """Go silent if the interpreter or a commit hangs. A restart would cure no other fault."""
    while not stop.wait(seconds / 4):
        with journal.database.write_lock:
            pass
        systemd.notify("WATCHDOG=1")

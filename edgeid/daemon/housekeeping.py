"""What the daemon does by the clock. While nothing happens, none of it writes."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event

from edgeid.daemon.config import RetentionConfig
from edgeid.daemon.models import ModelSlot, full_operations
from edgeid.daemon.sinks import Delivery
from edgeid.daemon.sources import SourceContext
from edgeid.daemon.status import notify
from edgeid.errors import StateError
from edgeid.journal.read import History
from edgeid.journal.write import Journal
from edgeid.model.model import Model
from edgeid.workers.start import give_back

RETENTION_SECONDS = 6 * 3600
# Drift is judged on a source's last pictures. Their share of unsure ones must pass the predicted
# share both by a fixed rise and by so many standard errors, so that chance does not raise it.
DRIFT_WINDOW, DRIFT_FEWEST = 200, 30
DRIFT_RISE, DRIFT_DEVIATIONS = 0.2, 4


class Housekeeping:
    """Watches for drift, notes each model's cost, and deletes expired records."""

    def __init__(
        self,
        journal: Journal,
        contexts: Sequence[SourceContext],
        deliveries: Sequence[Delivery],
        retention: RetentionConfig | None,
    ) -> None:
        self._journal, self._contexts, self._retention = journal, contexts, retention
        self._deliveries = [delivery for delivery in deliveries if not delivery.sink.live]
        self._checked_seq = -1
        self._expire_at = 0.0

    def run(self, stop: Event) -> None:
        while not stop.wait(2.0):
            self.do()

    def do(self) -> None:
        self._journal.database.check_present()  # to raise here stops the daemon
        with suppress(StateError):  # a full disk is reported by whoever has records to write
            if self._checked_seq != (newest := self._journal.newest):
                for context in self._contexts:
                    self._check(context)
                self._checked_seq = newest
                give_back()
            if self._retention and time.monotonic() >= self._expire_at:
                delivered = min(delivery.cursor for delivery in self._deliveries)
                self._journal.expire(self._retention.days, delivered)
                self._expire_at = time.monotonic() + RETENTION_SECONDS

    def _check(self, context: SourceContext) -> None:
        if model := context.slot.model:
            context.drift.report(drift_warning(self._journal, context.name, model))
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
        notify("WATCHDOG=1")


def drift_warning(history: History, source: str, model: Model) -> str | None:
    """Notice when far more pictures are unsure than training predicted: a new lamp or stock."""
    statuses = history.recent_statuses(source, model.name, DRIFT_WINDOW)
    if len(statuses) < DRIFT_FEWEST:
        return None
    expected = 1 - model.manifest.expected.identified
    chance = DRIFT_DEVIATIONS * math.sqrt(expected * (1 - expected) / len(statuses))
    if statuses.count("unsure") / len(statuses) <= expected + max(DRIFT_RISE, chance):
        return None
    return (
        f"Far more recent pictures are unsure than the {expected:.0%} that training predicted. "
        "Check the light, focus and magnification, or train again with such pictures."
    )

"""How one part of the daemon is doing, for `status`, the log and the health check."""

import logging
import time
from collections.abc import Iterator

STEADY_SECONDS = 60.0
REMINDER_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Condition:
    """A part's present fault, if any. Each change is logged once, however often it is reported.

    A part that flaps must neither fill the log nor leave "back to normal" as its last word. So
    a fault that has come back counts as over only when the part has been steady for a while.
    """

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.fault: str | None = None
        self._logged: str | None = None
        self._logged_at = self._normal_at = 0.0
        self._recovery_due = self._flaps = False

    def fail(self, fault: str) -> None:
        now = time.monotonic()
        self.fault = fault
        is_known = fault == self._logged and now - self._logged_at <= REMINDER_SECONDS
        if is_known and self._recovery_due:
            return
        self._flaps = is_known or (self._flaps and self._recovery_due)
        self._logged, self._logged_at, self._recovery_due = fault, now, True
        log.warning("%s%s: %s", self.subject, ", again" if is_known else "", fault)

    def recover(self) -> None:
        if self.fault:
            self.fault = None
            self._normal_at = time.monotonic() + (STEADY_SECONDS if self._flaps else 0)
        if self._recovery_due and time.monotonic() >= self._normal_at:
            self._recovery_due = False
            log.info("%s is back to normal.", self.subject)


def pauses(longest_seconds: float = 30.0) -> Iterator[float]:
    """Yield the seconds to wait before each new try."""
    seconds = 0.25
    while True:
        yield seconds
        seconds = min(2 * seconds, longest_seconds)

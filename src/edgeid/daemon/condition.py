"""How one part of the daemon is doing, for `status`, the log and the health check."""

import logging
import time
from collections.abc import Iterator

LASTING_SECONDS = 10.0
REMINDER_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Condition:
    """A part's present fault, if any. Each change is logged once, however often it is reported."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.fault: str | None = None
        self._logged: tuple[str, float] | None = None
        self._recovery_due = False
        self._since = 0.0

    def fail(self, fault: str) -> None:
        now = time.monotonic()
        self.fault, self._since = fault, self._since if self.fault else now
        # A part that flaps must not fill the log, but "back to normal" must not stand for long.
        is_back = not self._recovery_due and now - self._since > LASTING_SECONDS
        logged = self._logged
        if is_back or not logged or logged[0] != fault or now - logged[1] > REMINDER_SECONDS:
            self._logged, self._recovery_due = (fault, now), True
            log.warning("%s: %s", self.subject, fault)

    def recover(self) -> None:
        self.fault = None
        if self._recovery_due:
            self._recovery_due = False
            log.info("%s is back to normal.", self.subject)


def pauses(longest_seconds: float = 30.0) -> Iterator[float]:
    """Yield the seconds to wait before each new try."""
    seconds = 0.25
    while True:
        yield seconds
        seconds = min(2 * seconds, longest_seconds)

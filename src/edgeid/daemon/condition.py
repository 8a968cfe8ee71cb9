"""How one part of the daemon is doing, for `status`, the log and the health check."""

import logging
import time
from collections.abc import Iterator

log = logging.getLogger(__name__)


class Condition:
    """A part's present fault, if any. Each change is logged once, however often it is reported."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.fault: str | None = None
        self._logged: tuple[str, float] | None = None
        self._recovery_due = False

    def fail(self, fault: str) -> None:
        self.fault = fault
        now = time.monotonic()
        # A part that flaps would otherwise fill the log.
        if not self._logged or self._logged[0] != fault or now - self._logged[1] > 3600:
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

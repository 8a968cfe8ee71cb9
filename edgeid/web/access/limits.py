"""A cap on how often each client may do something."""

import threading
import time

from edgeid.web.errors import RefusedError

CLIENTS = 10_000


class RateLimit:
    """A client may use a minute's allowance at once, and earns it back evenly."""

    def __init__(self, per_minute: int, what: str) -> None:
        self._cost = 60 / per_minute
        self._message = f"The limit is {per_minute} {what} a minute; wait, then try again."
        self._paid_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def check(self, client: str) -> None:
        """Refuse a client whose allowance is spent."""
        owed = self._paid_until.get(client, 0) - time.monotonic()
        if (wait := owed + self._cost - 60) > 0:
            raise RefusedError(429, "too_often", self._message, wait)

    def spend(self, client: str) -> None:
        with self._lock:
            self.check(client)
            since = max(self._paid_until.pop(client, 0), time.monotonic())
            self._paid_until[client] = since + self._cost
            if len(self._paid_until) > CLIENTS:
                del self._paid_until[next(iter(self._paid_until))]

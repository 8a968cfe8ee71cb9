"""In a worker process: tells the daemon when a picture's deadline runs, and asks it for room."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgeid.daemon.files.child import Link, Turn


class Shift:
    def __init__(self, link: Link, turn: Turn) -> None:
        self._link, self._turn, self._count = link, turn, 0

    @contextmanager
    def identifying(self, pixels: int = 0) -> Iterator[None]:
        """Wait for room to decode so many pixels. Only then does the deadline start."""
        if pixels:
            self._link.send(pixels)
            self._link.recv()
        self.renew()
        try:
            yield
        finally:
            self._turn.value = 0
            if pixels:
                self._link.send(0)

    def renew(self) -> None:
        """Start the deadline afresh."""
        self._turn.value = self._count = self._count % 1_000_000 + 1

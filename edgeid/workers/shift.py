"""In a worker process: tells the daemon when a picture's deadline runs, and asks it for room."""

from edgeid.imaging.room import WAIT_FOR_ROOM
from edgeid.workers.child import Link, Turn


class Shift:
    """Enter it for the time of one picture."""

    def __init__(self, link: Link, turn: Turn) -> None:
        self._link, self._turn = link, turn
        self._count = self._pixels = 0
        WAIT_FOR_ROOM.set(self._wait_for_room)

    def __enter__(self) -> None:
        self.renew()

    def __exit__(self, *_: object) -> None:
        self._turn.value = 0
        if self._pixels:
            self._pixels = 0
            self._link.send(0)

    def renew(self) -> None:
        """Start the deadline afresh."""
        self._turn.value = self._count = self._count % 1_000_000 + 1

    def _wait_for_room(self, pixels: int) -> None:
        if pixels > self._pixels:
            self._pixels = pixels
            self._link.send(pixels)
            self._link.recv()
            self.renew()

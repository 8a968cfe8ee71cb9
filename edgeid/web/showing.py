"""What is on show to visitors, and how their pages hear that it has changed."""

import asyncio
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import zip_longest

import msgspec

from edgeid.model.model import Model
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.web.setup import Names


class Card(msgspec.Struct, frozen=True):
    """One candidate species, with what the operator wrote about it."""

    species: str
    percent: int | None  # see `Record.percents`
    common_name: str
    note: str
    has_reference: bool


class Shown(msgspec.Struct, frozen=True):
    """A record without what it says of files and samples."""

    id: str
    status: str
    reason: str | None
    genus: str | None
    candidates: list[Card]


def shown(record: Record, model: Model | None, names: Names) -> Shown:
    """Return as much of a record as a visitor may see."""
    cards = []
    for candidate, percent in zip_longest(record.candidates, record.percents()):
        species, about = candidate.species, names.about(candidate.species)
        pictured = bool(model and model.reference(species))
        cards.append(Card(species, percent, about.common_name, about.note, pictured))
    return Shown(record.id, record.status, record.reason, record.genus, cards)


class Showcase:
    """The last few records whose pictures visitors may see, each for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._shown: deque[tuple[float, Entry]] = deque(maxlen=16)

    def put(self, entry: Entry) -> None:
        self._shown.appendleft((time.monotonic() + self._seconds, entry))

    def entries(self) -> list[Entry]:
        """Return the newest first."""
        now = time.monotonic()
        return [entry for until, entry in list(self._shown) if until > now]


class Changes:
    """Lets the daemon's threads wake the streams that wait in the server's event loop.

    A stream reads `count`, looks at whatever may change, and then calls `wait(count)`. In that
    order it misses no change.
    """

    def __init__(self) -> None:
        self.count = 0
        self._lock = threading.Lock()
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def announce(self) -> None:
        with self._lock:
            self.count += 1
            for woken, loop in self._waiting.items():
                loop.call_soon_threadsafe(woken.set)

    async def wait(self, seen: int, seconds: float) -> None:
        woken = asyncio.Event()
        with self._lock:
            if self.count != seen:
                return
            self._waiting[woken] = asyncio.get_running_loop()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), seconds)
        finally:
            with self._lock:
                del self._waiting[woken]

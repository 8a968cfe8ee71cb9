"""What a visitor may see: the present verdict, without what it says of files and samples."""

import time
from collections import deque

import msgspec

from edgeid.model.model import Model
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.web.wording import Names


class Card(msgspec.Struct, frozen=True):
    species: str
    probability: float
    common_name: str
    note: str
    has_reference: bool


class Verdict(msgspec.Struct, frozen=True):
    id: str
    status: str
    reason: str | None
    genus: str | None
    candidates: list[Card]


def verdict(record: Record, model: Model | None, names: Names) -> Verdict:
    cards = []
    for it in record.candidates:
        about = names.about(it.species)
        pictured = bool(model and model.reference(it.species))
        cards.append(Card(it.species, it.probability, about.common_name, about.note, pictured))
    return Verdict(record.id, record.status, record.reason, record.genus, cards)


class Showcase:
    """The last few pictures from folders, each on show for a while and then history."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._shown: deque[tuple[float, Entry]] = deque(maxlen=16)

    def put(self, entry: Entry) -> None:
        self._shown.appendleft((time.monotonic() + self._seconds, entry))

    def entries(self) -> list[Entry]:
        """Return the newest first."""
        now = time.monotonic()
        return [entry for until, entry in list(self._shown) if until > now]

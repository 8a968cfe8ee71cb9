"""A sink follows the journal at its own pace, and delivers each entry somewhere."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from edgeid.record import Record

__all__ = ["Correction", "Entry", "Record", "Seconds", "Sink"]

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class Correction(msgspec.Struct, frozen=True, kw_only=True):
    """A person's word on an earlier record, which itself never changes."""

    schema: int
    id: str
    seq: int
    time: str
    corrects: str  # the record's id
    corrects_seq: int
    species: str | None  # None: no species that the person can name
    note: str | None


class Entry(msgspec.Struct, frozen=True):
    """A result, or a later correction together with the record that it corrects."""

    seq: int
    record: Record
    correction: Correction | None = None
    place_bytes: bytes | None = None
    more: bool = False  # the next entry is another page or leaf of the same file

    @property
    def place(self) -> Path | None:
        """Where the picture was last known to be. Check `record.sha256` before trusting it."""
        return None if self.place_bytes is None else Path(os.fsdecode(self.place_bytes))

    @property
    def news(self) -> Record | Correction:
        """What this entry adds. Its `id` is the same each time the entry is delivered."""
        return self.correction or self.record

    def to_json(self) -> str:
        return msgspec.json.encode(self.news).decode()


class Sink(ABC):
    """Its factory gets a config's options, and those of these that its signature names:

    `state`, the daemon's folder; `journal_id`, which differs for each journal. The factory only
    checks its options: connecting and creating files belong in `write`.
    """

    live = False  # true for a lamp or a display: it gets no backlog, and nothing is retried
    outputs: Sequence[Path] = ()  # folders that it puts pictures in, which no source may read
    batch = 250  # the most entries in one call; a slow sink lowers it, to repeat less

    @abstractmethod
    def write(self, entries: Sequence[Entry]) -> Mapping[int, Path] | None:
        """Deliver entries in order. To return is to have delivered; to raise is to be retried.

        After a crash, entries may come again. At the start, and now and then while idle, there
        are none, so that a connection can be kept up. A sink that moves pictures returns their new
        places by `record.seq`.
        """

    def close(self) -> None:  # noqa: B027 - most sinks hold nothing
        """Free whatever the sink holds."""

"""A sink follows the journal at its own pace, and delivers each entry somewhere."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from edgeid.errors import EdgeIdError
from edgeid.record import Record, Sizes

__all__ = [
    "COLUMNS",
    "BusyError",
    "Correction",
    "Entry",
    "Record",
    "RejectedError",
    "Seconds",
    "Sink",
]

Seconds = Annotated[float, msgspec.Meta(gt=0, le=86_400)]

# A new column goes last, so that the earlier ones keep their places.
COLUMNS = (
    *("seq", "time", "source", "path", "page", "box", "status", "species", "probability"),
    *("best", "second", "second_probability", "genus", "reason", "message"),
    *("sample", "declared", "declaration", "fused_pictures"),
    *("level", "feature_ops", "classifier_ops", "ms", "model", "sha256", "id"),
    *("reviewed_time", "reviewed_species", "reviewed_note"),
    "supersedes",
    *("leaf", "unit", "area", "length", "width", "perimeter", "stalk", "not_measured"),
)
_NO_MEASURES = (None,) * len(Sizes.__struct_fields__)


class Correction(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A person's word on an earlier record, which itself never changes."""

    schema: int
    id: str
    seq: int
    time: str
    corrects: str  # the record's id
    corrects_seq: int
    species: str | None  # None: no species that the person can name
    note: str | None
    undone: bool = False  # it takes back the correction before, so the record's own answer stands


class Entry(msgspec.Struct, frozen=True):
    """A result, or a later correction together with the record that it corrects."""

    seq: int
    record: Record
    correction: Correction | None = None
    place_bytes: bytes | None = None
    more: bool = False  # the next entry is another page or leaf of the same file
    # For a sink with `outputs`, if a page or a leaf is corrected or identified again: the species
    # or status that each of its file's pages and leaves has now.
    parts: tuple[str, ...] = ()

    @property
    def place(self) -> Path | None:
        """Where the picture was last known to be. Check `record.sha256` before trusting it."""
        return None if self.place_bytes is None else Path(os.fsdecode(self.place_bytes))

    @property
    def below(self) -> Path:
        """The end of `place` that lies below its watched folder. `record.path` is only text."""
        assert self.place
        return Path(*self.place.parts[-1 - (self.record.path or "").count("/") :])

    @property
    def news(self) -> Record | Correction:
        """What this entry adds. Its `id` is the same each time the entry is delivered."""
        return self.correction or self.record

    @property
    def found(self) -> str:
        """The species that a person or else the model gave, or the status if there is none."""
        if self.correction and not self.correction.undone:
            return self.correction.species or "unsure"
        return self.record.species or self.record.status

    def to_json(self) -> str:
        """Return what this entry adds, as one line of JSON."""
        return msgspec.json.encode(self.news).decode()

    def to_row(self) -> tuple[object, ...]:
        """Return the entry's value for each of `COLUMNS`."""
        record, review = self.record, self.correction
        ranked = [(candidate.species, candidate.probability) for candidate in record.candidates]
        best, second, *_ = [*ranked, ("", ""), ("", "")]
        box = record.box and " ".join(map(str, record.box))
        fused = record.fused_from and len(record.fused_from)
        return (
            *(self.seq, record.time, record.source, record.path, record.page, box, record.status),
            *(record.species, best[1], best[0], *second, record.genus, record.reason),
            *(record.message, record.sample, record.declared, record.declaration, fused),
            *(record.level, record.cost.feature_ops, record.cost.classifier_ops, record.cost.ms),
            *(record.model, record.sha256, record.id),
            *((review.time, review.species, review.note) if review else ("", "", "")),
            record.supersedes,
            record.leaf,
            *(msgspec.structs.astuple(record.measures) if record.measures else _NO_MEASURES),
            record.not_measured,
        )


class RejectedError(EdgeIdError):
    """Raise it from `write` if one entry can never be delivered, but those before it were.

    The daemon sets that entry aside until `edgeid resend`, and goes on with the next.
    """

    def __init__(self, entry: Entry, cause: str) -> None:
        super().__init__(cause)
        self.seq = entry.seq


class BusyError(EdgeIdError):
    """Raise it from `write` if the other side has said how long to wait before the next try."""

    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Sink(ABC):
    """Delivers the journal's entries somewhere.

    Its factory gets a config's options, and those of these that its signature names:

    `state`, the daemon's folder; `journal_id`, which differs for each journal. The factory only
    checks its options: connecting and creating files belong in `write`.
    """

    live = False  # true for a lamp or a display: it gets no backlog, and nothing is retried
    outputs: Sequence[Path] = ()  # folders that it puts pictures in, which no source may read
    moves = False  # true if it takes pictures out of the watched folders
    batch = 250  # the most entries in one call; a slow sink lowers it, to repeat less

    @abstractmethod
    def write(self, entries: Sequence[Entry]) -> Mapping[int, Path] | None:
        """Deliver entries in order. To return is to have delivered; to raise is to be retried.

        After a crash, entries may come again. At the start, and now and then while idle, there
        are none, so that a connection can be kept up. A sink that moves pictures returns their new
        places by `record.seq`.
        """

    def highest_seq(self) -> int:
        """Return the highest `seq` that it is known to hold. It is asked once, at the start.

        A journal that was restored from a backup numbers its new entries from there.
        """
        return 0

    def close(self) -> None:  # noqa: B027 - most sinks hold nothing
        """Free whatever the sink holds."""

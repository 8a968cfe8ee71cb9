"""The record: what every interface says about one picture."""

import os
import sys
import time
from functools import lru_cache
from typing import Any, Literal

import msgspec

SCHEMA = 1
UPLOADS = "upload"  # the source of uploaded pictures, whose `path` is only their file's name
CLEAR_LEAD = 0.9  # beside "unsure", a higher probability would read as a name after all

# What a cost's `ms` is read from. Windows counts CPU time in steps of 16 ms, ten pictures' worth.
cost_clock = time.perf_counter if sys.platform == "win32" else time.thread_time

NOT_MEASURED = {
    "cut_off": "The leaf meets the picture's edge. Get all of it into the picture.",
    "unclear_outline": "Its outline is doubtful. Lay it on a plain ground of another colour.",
    "shadow": "Its shadow cannot be told from the blade. Use softer light or coloured paper.",
    "touching": "It seems to overlap another leaf or a ruler. Leave a gap around it.",
}

Status = Literal["identified", "unsure", "no_subject", "error"]
Declaration = Literal["consistent", "inconsistent", "cannot_tell"]


class Candidate(msgspec.Struct, frozen=True):
    """A species that the picture may show."""

    species: str
    probability: float


class Cost(msgspec.Struct, frozen=True):
    """The work really done: operations as the first paper counts them, and CPU time."""

    feature_ops: int = 0
    classifier_ops: int = 0
    ms: float = 0.0


class Sizes(msgspec.Struct, frozen=True):
    """The measures of a leaf's blade. The area is in the square of the unit."""

    unit: Literal["mm", "px"]
    area: float
    length: float
    width: float
    perimeter: float
    stalk: float | None  # its length; None if there is none, or if not all of it was seen

    def __str__(self) -> str:
        named = zip(self.__struct_fields__[2:], msgspec.structs.astuple(self)[2:], strict=True)
        lengths = [f"{name} {size:.1f} {self.unit}" for name, size in named if size]
        return ", ".join([f"area {self.area:.1f} {self.unit}²", *lengths])


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The answer for one picture, or the verdict on a sample.

    The fields with a default are left out of its JSON until they are set.
    """

    schema: int
    id: str
    seq: int | None = None
    time: str
    source: str | None = None
    path: str | None
    sha256: str | None
    model: str
    status: Status
    species: str | None
    reason: str | None
    message: str | None
    candidates: tuple[Candidate, ...]
    level: int | None
    cost: Cost
    genus: str | None = None
    page: int | None = None
    video_seconds: float | None = None
    box: tuple[int, int, int, int] | None = None
    leaf: int | None = None
    measures: Sizes | None = None
    not_measured: str | None = None  # a key of `NOT_MEASURED`
    sample: str | None = None
    declared: str | None = None
    declaration: Declaration | None = None
    fused_from: tuple[str, ...] | None = None
    counted: int | None = None
    dissenting: tuple[str, ...] | None = None
    supersedes: str | None = None

    def part_names(self) -> list[str]:
        """Return the words that tell this page and leaf from others in the same file."""
        names = [f"page {self.page}"] if self.page else []
        number = f" {self.leaf}" if self.leaf else ""
        return [*names, f"leaf{number} at {self.box[0]},{self.box[1]}"] if self.box else names

    @property
    def watched_path(self) -> str | None:
        """The `path` of a file in its own folder. An upload's is a mere name."""
        return None if self.source == UPLOADS else self.path

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def percents(self) -> tuple[int, ...]:
        """Return the percentage that a person is shown for each candidate, or none at all.

        Probabilities assume a good picture of a known species, so they are shown only for a name
        or a true close call. No model is certain: 99 is the most, and 0 stands for "under 1".
        """
        shares = [candidate.probability for candidate in self.candidates]
        shared_out = self.reason in ("close_call", "disagreement")
        if not (self.species or (shared_out and max(shares, default=0) < CLEAR_LEAD)):
            return ()
        return tuple(0 if share < 0.01 else min(round(100 * share), 99) for share in shares)


def percent_text(percent: int) -> str:
    """Spell one of a record's `percents`."""
    return f"{percent}%" if percent else "<1%"


def new_record(
    model: str,
    status: Status,
    *,
    path: str | None = None,
    sha256: str | None = None,
    species: str | None = None,
    reason: str | None = None,
    message: str | None = None,
    candidates: tuple[Candidate, ...] = (),
    level: int | None = None,
    cost: Cost | None = None,
    **optional: Any,
) -> Record:
    """Make a record with a fresh id and the present time."""
    return Record(
        schema=SCHEMA,
        id=os.urandom(16).hex(),
        time=timestamp(),
        path=path,
        sha256=sha256,
        model=model,
        status=status,
        species=species,
        reason=reason,
        message=message,
        candidates=candidates,
        level=level,
        cost=cost or Cost(),
        **optional,
    )


def timestamp() -> str:
    """Return the present time in UTC, as ISO 8601 with milliseconds."""
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_spelt(seconds)}.{milliseconds:03d}Z"


@lru_cache(1)  # many records are made in the same second
def _spelt(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def path_text(path: str | os.PathLike[str]) -> str:
    """Return a path as valid Unicode: a byte that is not UTF-8 is spelt like `\\xff`."""
    return os.fsencode(path).decode(errors="backslashreplace")

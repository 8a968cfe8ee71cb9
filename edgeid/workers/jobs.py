"""What the daemon asks of a worker process, and what it hears back."""

from typing import Literal, NamedTuple

import msgspec

from edgeid.record import Record

Fate = Literal["crashed", "timeout"]


class Job(NamedTuple):
    path: bytes
    name: str
    known_sha256: str | None = None  # of the content that already has a record under this name
    stamp: str | None = None  # at the last look
    still_since: float = 0.0  # when that stamp was first seen, on the monotonic clock
    declared: str | None = None
    sample: str | None = None
    deaths: int = 0  # of workers that were given it
    fate: Fate | None = None  # set once it is given up on
    unreadable: bool = False  # at the last look


class Gone(msgspec.Struct, tag=0, array_like=True):
    """There is no regular file at that path."""


class Wait(msgspec.Struct, tag=1, array_like=True):
    """The file may still be growing."""

    stamp: str
    still_since: float
    seconds: float
    unreadable: bool = False


class Done(msgspec.Struct, tag=2, array_like=True):
    """No records means that the content is the known one. An unreadable file has no hash."""

    stamp: str
    sha256: str
    device: str
    records: list[Record]


Outcome = Gone | Wait | Done

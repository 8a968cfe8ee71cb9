"""In a worker process: decides whether a file has settled and, if so, identifies it.

Every rule of settling is here. The daemon only keeps a file's `Settling` from one look to the
next, and waits for as long as it is told.
"""

import hashlib
import os
import stat
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.daemon.config import SourceConfig
from edgeid.errors import PictureError
from edgeid.files.atomic import sha256_of
from edgeid.files.mounts import has_writer
from edgeid.imaging.decode import is_complete, read_file
from edgeid.imaging.formats.tiff import page_checksums
from edgeid.model.model import Model
from edgeid.plugin.source import stamp
from edgeid.record import Record, new_record, path_text
from edgeid.workers.messages import ExamineOptions
from edgeid.workers.pool import DEATHS, Death, Pool
from edgeid.workers.worker import Worker, pages_in

BATCH_SECONDS = 0.1  # then a worker hands back what it has, and the rest is shared out again
MOST_DEATHS = 3  # of workers that were given a file: one with its batch, and two with it alone
OVERDUE_SETTLINGS = 3  # times `settle_seconds`, after which `--once` leaves an open file
MARKED_ENDS = (".jpg", ".jpeg", ".png")
STARTS_AND_ENDS = ((b"\xff\xd8", b"\xff\xd9"), (b"\x89PNG", b"IEND\xaeB`\x82"))
# The reasons that a file which is only partly written may give.
MAY_GROW = ("damaged", "not_a_picture", "empty", "truncated", "unreadable")


class Settling(NamedTuple):
    """What the earlier looks at a file's present content have shown."""

    stamp: str | None = None
    since: float = 0.0  # when that stamp was first seen, on the monotonic clock
    unreadable: bool = False
    deaths: tuple[Death, ...] = ()  # of workers that were given it


class Job(NamedTuple):
    """A file to look at."""

    path: bytes
    name: str
    known_sha256: str | None = None  # of the content that already has a record under this name
    known_pages: bytes = b""  # its `page_checksums`, if it is a TIFF
    declared: str | None = None
    sample: str | None = None
    settling: Settling = Settling()

    def after(self, death: Death) -> "Job":
        deaths = (*self.settling.deaths, death)
        return self._replace(settling=self.settling._replace(deaths=deaths))

    def is_overdue(self, source: SourceConfig) -> bool:
        """Say whether it has long been unchanged, and so waits only for a writer to close it."""
        return time.monotonic() - self.settling.since >= OVERDUE_SETTLINGS * source.settle_seconds


class Gone(msgspec.Struct, tag=0, array_like=True):
    """There is no regular file at that path."""


class Wait(msgspec.Struct, tag=1, array_like=True):
    """The file may still be growing, so look again after `seconds`."""

    settling: Settling
    seconds: float


class Done(msgspec.Struct, tag=2, array_like=True):
    """The file has settled, and these are its records.

    No records means that the content is the known one. An unreadable file has no hash.
    """

    stamp: str
    sha256: str
    device: str
    records: list[Record]
    pages: bytes = b""  # a TIFF's `page_checksums`, as an array


Checked = Gone | Wait | Done
_decode_outcomes = msgspec.msgpack.Decoder(list[Checked]).decode


def read_files(pool: Pool, model: Model, source: SourceConfig, jobs: list[Job]) -> list[Checked]:
    """In the daemon: return the outcomes of the first jobs, and at least one."""
    outcomes: list[Checked] = _decode_outcomes(pool.run(partial(_read_some, source, jobs), model))
    return outcomes


def _read_some(source: SourceConfig, jobs: Sequence[Job], worker: Worker) -> bytes:
    """The outcomes are sent as MessagePack, which is faster than pickling records."""
    outcomes, until = [], time.monotonic() + BATCH_SECONDS
    for job in jobs:
        outcomes.append(_FileCheck(worker, source, job).outcome())
        if time.monotonic() > until:
            break
    return msgspec.msgpack.encode(outcomes)


def _checksums(data: bytes, sound: set[int]) -> "array[int]":
    with suppress(TypeError):  # Pillow reads some files whose tags have odd types
        return array("I", page_checksums(data, sound))
    return array("I")


class _FileCheck:
    """One look at one file."""

    def __init__(self, worker: Worker, source: SourceConfig, job: Job) -> None:
        self._worker, self._source, self._job = worker, source, job

    def outcome(self) -> Checked:
        job, source = self._job, self._source
        try:
            status = os.stat(job.path)  # noqa: PTH116 - a Path costs more than the call
        except (FileNotFoundError, NotADirectoryError):
            return Gone()
        except OSError as error:
            self._note("", "")
            return self._unreadable("unreadable", f"The file cannot be read: {error.strerror}.")
        if not stat.S_ISREG(status.st_mode):
            return Gone()
        self._note(stamp(status), str(status.st_dev))
        settled = self._still_seconds >= source.settle_seconds and not has_writer(job.path)
        is_deadly = len(job.settling.deaths) >= MOST_DEATHS
        if not settled and (is_deadly or not job.name.lower().endswith(MARKED_ENDS)):
            return self._wait()
        if is_deadly:
            return self._skipped(job.settling.deaths[-1])
        try:
            data = read_file(os.fsdecode(job.path))
        except PictureError as error:
            return self._unreadable(error.reason, error.message)
        if len(data) != status.st_size or not (settled or self._has_ended(data)):
            return self._wait()
        if job.known_sha256 and job.known_sha256 == hashlib.sha256(data).hexdigest():
            return self._done([], job.known_sha256)
        patience = source.give_up_seconds - self._still_seconds
        if patience > 0 and self._has_grown(data):
            return self._wait(patience)  # a scanner closes it between pages, and more may come
        options = ExamineOptions(
            job.declared, source.dpi, source.region, source.each_leaf, source.measure
        )
        records = self._worker.identify_file(data, options)
        reasons = [record.reason for record in records if record.status == "error"]
        if reasons and not settled:
            return self._wait()
        if patience > 0 and any(reason in MAY_GROW for reason in reasons):
            return self._wait(patience)
        done = self._done(records, records[0].sha256 or hashlib.sha256(data).hexdigest())
        if sound := {record.page or 1 for record in records if record.status != "error"}:
            done.pages = _checksums(data, sound).tobytes()
        return done

    def _has_grown(self, data: bytes) -> bool:
        """Say whether a TIFF of several pages still starts with the page that has a record."""
        first = array("I", self._job.known_pages)[:1]
        return any(first) and pages_in(data) > 1 and _checksums(data, {1})[:1] == first

    def _note(self, now: str, device: str) -> None:
        """Take the file's present stamp. New content is not to blame for earlier deaths."""
        before = self._job.settling
        self._stamp, self._device = now, device
        if now == before.stamp:
            self._since, self._still_seconds = before.since, time.monotonic() - before.since
        else:
            self._since, self._still_seconds = time.monotonic(), 0.0
        self._deaths = before.deaths if before.stamp in (None, now) else ()

    def _has_ended(self, data: bytes) -> bool:
        """Say whether a file can be taken without waiting for it to settle."""
        # This test is enough: a JPEG cut just after its thumbnail gives an error, and so waits.
        if any(data.startswith(start) and data.endswith(end) for start, end in STARTS_AND_ENDS):
            return True
        # What trails the end marker, such as a phone's video clip, may itself be unfinished.
        is_first_look = self._job.settling.stamp is None
        return is_first_look and is_complete(data) and not has_writer(self._job.path)

    def _skipped(self, death: Death) -> Done:
        sha256 = None
        # Piece by piece, since reading it whole may be what ran out of memory.
        with suppress(OSError):
            sha256 = sha256_of(Path(os.fsdecode(self._job.path)))
        return self._done([self._error(death, DEATHS[death])], sha256)

    def _unreadable(self, reason: str, message: str) -> Checked:
        source = self._source
        patience = source.give_up_seconds if reason in MAY_GROW else source.settle_seconds
        if self._still_seconds < patience:
            return self._wait(unreadable=reason == "unreadable")
        if reason == "unreadable":
            self._stamp = ""  # so each scan tries it again: a disk or a network may come back
        return self._done([self._error(reason, message)], None)

    def _wait(self, seconds: float | None = None, *, unreadable: bool = False) -> Wait:
        settling = Settling(self._stamp, self._since, unreadable, self._deaths)
        return Wait(settling, seconds or self._source.settle_seconds)

    def _error(self, reason: str, message: str) -> Record:
        return new_record(self._worker.model.name, "error", reason=reason, message=message)

    def _done(self, records: list[Record], sha256: str | None) -> Done:
        job = self._job
        labelled = [
            replace(
                record,
                source=self._source.name,
                path=path_text(job.name),
                sha256=sha256,
                sample=job.sample,
                declared=record.declared or job.declared,
            )
            for record in records
        ]
        return Done(self._stamp, sha256 or "", self._device, labelled)

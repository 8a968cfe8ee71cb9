"""In a worker process: decides whether a file is finished and, if so, identifies it."""

import hashlib
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edgeid.daemon.config import SourceConfig
from edgeid.daemon.folders.writers import has_writer
from edgeid.errors import PictureError, describe
from edgeid.files.atomic import sha256_of
from edgeid.imaging.decode import is_complete, read_file
from edgeid.model.model import Model
from edgeid.plugin.source import stamp
from edgeid.record import Record, new_record, path_text
from edgeid.workers.jobs import Done, Fate, Gone, Job, Outcome, Wait
from edgeid.workers.shift import Shift

MARKED_ENDS = (".jpg", ".jpeg", ".png")
STARTS_AND_ENDS = ((b"\xff\xd8", b"\xff\xd9"), (b"\x89PNG", b"IEND\xaeB`\x82"))
# What a file that is only partly written looks like.
MAY_GROW = ("damaged", "not_a_picture", "empty", "truncated", "unreadable")
FATES = {
    "crashed": "The picture crashed the program each time, so it is set aside; save it again.",
    "timeout": "The picture took longer than `deadline_seconds` each time, so it is set aside.",
}


class Reader:
    def __init__(self, model: Model, source: SourceConfig, shift: Shift) -> None:
        self._model, self._source, self._shift = model, source, shift

    def handle(self, job: Job) -> Outcome:
        try:
            status = os.stat(job.path)  # noqa: PTH116 - a Path costs more than the call
        except (FileNotFoundError, NotADirectoryError):
            return Gone()
        except OSError as error:
            return self._unreadable(job, "", "", f"The file cannot be read: {error.strerror}.")
        if not stat.S_ISREG(status.st_mode):
            return Gone()
        now, device = stamp(status), str(status.st_dev)
        still_seconds = time.monotonic() - job.still_since if now == job.stamp else 0.0
        settled = still_seconds >= self._source.settle_seconds and not has_writer(job.path)
        if not settled and not job.name.lower().endswith(MARKED_ENDS):
            return self._wait(job, now)
        if job.fate:
            return self._set_aside(job, job.fate, now, device) if settled else self._wait(job, now)
        try:
            data = read_file(os.fsdecode(job.path))
        except PictureError as error:
            return self._unreadable(job, now, device, error.message, error.reason)
        if len(data) != status.st_size or not (settled or _is_finished(job, data)):
            return self._wait(job, now)
        if job.known_sha256 and job.known_sha256 == hashlib.sha256(data).hexdigest():
            return Done(now, job.known_sha256, device, [])
        records = self._identify(job, data)
        for record in records:
            if record.status == "error":
                if not settled:
                    return self._wait(job, now)
                if record.reason in MAY_GROW and still_seconds < self._source.give_up_seconds:
                    return Wait(now, job.still_since, self._source.give_up_seconds - still_seconds)
        sha256 = records[0].sha256 or hashlib.sha256(data).hexdigest()
        return Done(now, sha256, device, [self._labelled(it, job, sha256) for it in records])

    def _identify(self, job: Job, data: bytes) -> list[Record]:
        source, records = self._source, []
        try:
            with self._shift:
                for found in self._model.examine_all(
                    data,
                    declared=job.declared,
                    dpi=source.dpi,
                    region=source.region,
                    each_leaf=source.each_leaf,
                ):
                    records.append(found.record)
                    if found.record.page:
                        self._shift.renew()
        except Exception as error:  # noqa: BLE001 - a picture is entered here
            records.append(self._error("failed", f"Identifying it failed: {describe(error)}"))
        return records

    def _set_aside(self, job: Job, fate: Fate, now: str, device: str) -> Done:
        sha256 = ""
        # Piece by piece, since reading it whole may be what ran out of memory.
        with suppress(OSError):
            sha256 = sha256_of(Path(os.fsdecode(job.path))) or ""
        record = self._labelled(self._error(fate, FATES[fate]), job, sha256 or None)
        return Done(now, sha256, device, [record])

    def _unreadable(
        self, job: Job, now: str, device: str, message: str, reason: str = "unreadable"
    ) -> Outcome:
        source = self._source
        patience = source.give_up_seconds if reason in MAY_GROW else source.settle_seconds
        if now != job.stamp or time.monotonic() - job.still_since < patience:
            return replace(self._wait(job, now), unreadable=reason == "unreadable")
        # With no stamp, each scan tries it again: a disk or a network may come back.
        kept = "" if reason == "unreadable" else now
        return Done(kept, "", device, [self._labelled(self._error(reason, message), job, None)])

    def _wait(self, job: Job, now: str) -> Wait:
        since = job.still_since if now == job.stamp else time.monotonic()
        return Wait(now, since, self._source.settle_seconds)

    def _error(self, reason: str, message: str) -> Record:
        return new_record(self._model.name, "error", reason=reason, message=message)

    def _labelled(self, record: Record, job: Job, sha256: str | None) -> Record:
        return replace(
            record,
            source=self._source.name,
            path=path_text(job.name),
            sha256=sha256,
            sample=job.sample,
            declared=record.declared or job.declared,
        )


def _is_finished(job: Job, data: bytes) -> bool:
    """Say if a file can be taken without waiting for it to settle."""
    # This quick test is enough: a JPEG cut just after its thumbnail gives an error, and so waits.
    if any(data.startswith(start) and data.endswith(end) for start, end in STARTS_AND_ENDS):
        return True
    # What trails the end marker, such as a phone's video clip, may itself be unfinished.
    return job.stamp is None and is_complete(data) and not has_writer(job.path)

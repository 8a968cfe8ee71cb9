"""How far a video file has been handled, so that no restart repeats or skips a record."""

import hashlib
import time
from pathlib import Path

from edgeid.daemon.sources import SourceContext
from edgeid.journal.files import FileTables, VideoProgress
from edgeid.plugin.source import stamp


class Recording:
    """Notes how far one video file has been handled.

    A file is known by its content. After a restart it is read from its start again, which rebuilds
    what lay in view, and the records up to the stored place are left out.
    """

    def __init__(self, context: SourceContext, path: Path) -> None:
        self._tables = FileTables(context.journal.database, context.name)
        self._stamp = _settled(path, context)
        if not (sha256 := self._tables.video_hash(self._stamp)):
            with path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self.sha256 = sha256
        seconds, records, finished = self._tables.progress(sha256)
        self._stored: tuple[float, int] = (seconds, records)
        self._place = (-1.0, 0)
        self.finished = bool(finished)

    @property
    def has_records(self) -> bool:
        return self._stored[1] > 0

    @property
    def seconds(self) -> float:
        return max(self._place[0], 0.0)

    def reach(self, seconds: float) -> None:
        if seconds > self._place[0]:
            self._place = (seconds, 0)

    def count_record(self) -> bool:
        """Note that the present frame leads to a record, and say whether that one is new."""
        self._place = (self._place[0], self._place[1] + 1)
        return self._place > self._stored

    def save(self, *, finished: bool = False) -> None:
        """Call it inside the transaction of the record that was last counted."""
        self._stored = self._stored if finished else self._place
        self._tables.save_progress(self.sha256, self._stamp, VideoProgress(*self._stored, finished))


def _settled(path: Path, context: SourceContext) -> str:
    """Return a file's stamp once nobody seems to be writing to it."""
    seconds = context.config.settle_seconds
    while True:
        before = path.stat()
        age = time.time() - before.st_ctime
        if age >= seconds or context.stop.wait(seconds - max(age, 0)):
            return stamp(before)
        if stamp(path.stat()) == stamp(before):
            return stamp(before)

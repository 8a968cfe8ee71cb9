"""Has workers decode pictures for the pages, and remembers the small copies."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from pathlib import Path
from queue import LifoQueue
from typing import TypeVar

from edgeid.journal.read import Filter, History
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.web.decoding import small_file, small_record
from edgeid.workers.examiner import Examiner

Result = TypeVar("Result")


def fields_of(history: History, fused: Record) -> list[Entry]:
    """Return the records behind a sample's verdict."""
    if not (fused.sample and fused.fused_from):
        return []
    wanted = set(fused.fused_from)
    return [it for it in history.every(Filter(sample=fused.sample)) if it.record.id in wanted]


class Pictures:
    """Small copies are always encoded anew, so no file's own bytes or metadata are served."""

    def __init__(self, history: History, workers: Iterable[Examiner]) -> None:
        self._history = history
        self._idle: LifoQueue[Examiner] = LifoQueue()  # so a second starts only if it is needed
        for worker in workers:
            self._idle.put(worker)
        self._of_record = lru_cache(128)(lambda *given: self.run(partial(small_record, *given)))
        self._of_file = lru_cache(256)(lambda path, _changed: self.run(partial(small_file, path)))

    def run(self, work: Callable[[], Result]) -> Result:
        worker = self._idle.get()
        try:
            return worker.call(work)
        finally:
            self._idle.put(worker)

    def of_record(self, entry: Entry, pixels: int) -> bytes:
        if not entry.place:
            entry = next((it for it in fields_of(self._history, entry.record) if it.place), entry)
        return self._of_record(entry, pixels)

    def of_file(self, path: Path) -> bytes:
        return self._of_file(path, path.stat().st_mtime_ns)

"""Works through the journal's reruns, one after another.

One thread reads the old records and commits the new ones in the same order, together with how far
it has come. One more for each worker has the pictures identified.
"""

import logging
import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from copy import copy
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edgeid.daemon.samples.verdicts import renew_verdict
from edgeid.daemon.sources import persist
from edgeid.daemon.successors import (
    Batch,
    LoadedSetups,
    StoredFile,
    configured_setups,
    identify_again,
    successors,
)
from edgeid.errors import EdgeIdError, describe
from edgeid.journal.read import Filter
from edgeid.journal.reruns import Rerun, Reruns, Setup, read_rerun
from edgeid.plugin.sink import Entry
from edgeid.record import Record
from edgeid.workers.messages import ExamineOptions
from edgeid.workers.pool import Pool

if TYPE_CHECKING:
    from edgeid.daemon.daemon import Daemon

MOST_IN_BATCH = 32  # files
BATCHES_AHEAD = 16  # for each worker, so that none waits while the journal is read or written
COMMIT_SECONDS = 0.25  # between commits, and between looks at whether the daemon stops

log = logging.getLogger(__name__)


class Rerunner:
    """Identifies stored pictures again. Any thread may call `ask`, `cancel` and `under_way`."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon, self._journal = daemon, daemon.journal
        self._reruns = Reruns(daemon.journal)
        self._asked = threading.Event()
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._pools: dict[str, Pool] = {}  # by model, since a worker holds one
        self.under_way: Rerun | None = None
        self.report: Callable[[int, int], None] = lambda done, total: None  # after each commit

    def ask(self, wanted: Filter) -> int:
        """Queue a rerun, and return its number."""
        number = self._reruns.add(wanted)
        self._asked.set()
        return number

    def cancel(self, number: int) -> None:
        """End a rerun. The records that it has made stay."""
        self._reruns.end(number)

    def serve(self) -> None:
        while True:
            self._asked.clear()
            self.run()
            self._asked.wait()

    def run(self) -> None:
        """Work until no rerun is left, or the daemon stops."""
        daemon = self._daemon
        while not daemon.stop.is_set() and (reruns := self._reruns.unfinished()):
            self.under_way = reruns[0]
            for _ in range(daemon.workers):
                daemon.spawn("identifying again", self._dispatch)
            try:
                self._work_through(reruns[0])
            finally:
                self.under_way = None
                for _ in range(daemon.workers):
                    self._tasks.put(None)
                while self._pools:
                    self._pools.popitem()[1].end_idle(0)

    def _dispatch(self) -> None:
        while task := self._tasks.get():
            task()

    def _work_through(self, rerun: Rerun) -> None:
        daemon = self._daemon
        movers = [delivery for delivery in daemon.deliveries if delivery.sink.moves]
        # A picture that is being moved is at no known place.
        while any(mover.saved < rerun.until and not mover.fault for mover in movers):
            if daemon.stop.wait(COMMIT_SECONDS / 5):
                return
        setups = configured_setups(daemon.config, daemon.contexts) | self._reruns.setups()
        # What the last `watch` used counts for more than a default, such as the bundled model.
        setups |= configured_setups(daemon.config, daemon.contexts, only_named=True)
        models = LoadedSetups(setups, daemon.state.parent, daemon.slots, daemon.registry)
        batches, ahead = self._batches(rerun, models), deque[Batch]()
        done: list[Batch] = []
        commit_at = time.monotonic() + COMMIT_SECONDS
        while not (daemon.stop.is_set() or (self.under_way and self.under_way.ended)):
            while len(ahead) < BATCHES_AHEAD * daemon.workers and (batch := next(batches, None)):
                ahead.append(batch)
            if not (ahead or done):
                break
            if ahead and wait([ahead[0].found], COMMIT_SECONDS).done:
                done.append(ahead.popleft())
            if done and (not ahead or time.monotonic() >= commit_at):
                persist(partial(self._commit, rerun.id, done), daemon.journal_health, daemon.stop)
                done, commit_at = [], time.monotonic() + COMMIT_SECONDS
        wait([batch.found for batch in ahead if not batch.found.cancel()], 4 * COMMIT_SECONDS)
        if not daemon.stop.is_set():
            persist(partial(self._finish, rerun, models), daemon.journal_health, daemon.stop)

    def _batches(self, rerun: Rerun, models: LoadedSetups) -> Iterator[Batch]:
        """Yield the records that are left, each batch already on its way to a worker."""
        after = rerun.after
        while entries := self._journal.pictures(rerun.wanted, after, rerun.until):
            after = entries[-1].seq
            files = [list(file) for _, file in groupby(self._as_labelled(entries), _file_of)]
            size = min(MOST_IN_BATCH, math.ceil(len(files) / self._daemon.workers))
            for _, run in groupby(files, _judged_by):
                alike = list(run)
                for start in range(0, len(alike), size):
                    yield self._start(alike[start : start + size], models)

    def _as_labelled(self, entries: list[Entry]) -> Iterator[Entry]:
        """A table may have given a picture its labels after its record was made."""
        labels = self._reruns.labels([entry.seq for entry in entries])
        for entry in entries:
            if label := labels.get(entry.seq):
                sample = None if label[0] == entry.record.path else label[0]
                record = replace(entry.record, sample=sample, declared=label[1])
                entry = replace(entry, record=record)
            yield entry

    def _start(self, files: list[list[Entry]], models: LoadedSetups) -> Batch:
        found: Future[list[list[Record]]] = Future()
        try:
            loaded = models.of(files[0][0].record)
        except EdgeIdError as error:
            found.set_exception(error)
            return Batch(files, None, found)
        if loaded.model.sha256 not in self._pools:
            self._pools[loaded.model.sha256] = self._daemon.new_pool(self._daemon.workers)
        stored = [self._stored_file(entries, loaded.setup) for entries in files]
        pool = self._pools[loaded.model.sha256]

        def identify() -> None:
            if found.set_running_or_notify_cancel():
                try:
                    found.set_result(identify_again(pool, loaded.model, stored))
                except (EdgeIdError, OSError) as error:
                    found.set_exception(error)

        self._tasks.put(identify)
        return Batch(files, loaded, found)

    def _stored_file(self, entries: Sequence[Entry], setup: Setup) -> StoredFile:
        record = entries[0].record
        places = [entry.place_bytes for entry in entries if not entry.correction]
        is_file = record.watched_path is not None  # a camera's frames are cut to its region already
        context = self._daemon.contexts.get(record.source or "")
        if context and record.path and any(places) and context.config.is_folder:
            places.append(os.fsencode(f"{context.config.at}/{record.path}"))  # it may have moved
        options = ExamineOptions(
            record.declared,
            setup.dpi,
            setup.region if is_file else None,
            any(entry.record.box for entry in entries) or (is_file and setup.each_leaf),
            setup.measure or any(one.record.measures or one.record.not_measured for one in entries),
        )
        return StoredFile([*filter(None, dict.fromkeys(places))], record.sha256, options)

    def _commit(self, number: int, batches: Sequence[Batch]) -> None:
        with self._journal.transaction():
            rerun = read_rerun(self._journal, number)
            if not rerun.ended:
                seqs = [entry.seq for batch in batches for file in batch.files for entry in file]
                # This check is the one that counts, as a person may have reviewed one meanwhile.
                untouched, counts = self._reruns.untouched(seqs), copy(rerun.counts)
                if news := [new for one in batches for new in successors(one, untouched, counts)]:
                    self._reruns.supersede(news)
                rerun = replace(rerun, after=seqs[-1], counts=counts)
                self._reruns.save(rerun)
        self.under_way = rerun
        self.report(rerun.after, rerun.until)

    def _finish(self, rerun: Rerun, models: LoadedSetups) -> None:
        """Give new verdicts to the samples that no running source looks after."""
        with self._journal.transaction():
            for source, sample in self._reruns.renewed_samples(rerun.until):
                context = self._daemon.contexts.get(source)
                last = self._journal.verdict_on(source, sample)
                if last and not (context and context.config.samples):
                    try:
                        _, model, names = models.of(verdict := replace(last.record, source=source))
                    except EdgeIdError as error:
                        log.warning(
                            "The sample %r gets no new verdict. %s", sample, describe(error)
                        )
                    else:
                        renew_verdict(self._journal, replace(verdict, sample=sample), model, names)
            self._reruns.end(rerun.id)


def _file_of(entry: Entry) -> object:
    record = entry.record
    return (record.source, record.path, record.sha256) if record.page or record.box else entry.seq


def _judged_by(file: Sequence[Entry]) -> object:
    return file[0].record.source, file[0].record.model

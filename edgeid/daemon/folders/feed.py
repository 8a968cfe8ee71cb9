"""Runs one source of files.

One thread listens to the source and fills the queue. One for each worker dispatches batches from
it, and one commits what is done. Each source has its own, so one that blocks holds up no other.
"""

import logging
import os
import queue
import threading
import time
from contextlib import closing
from functools import partial

from edgeid.daemon.folders.handled import HandledFiles
from edgeid.daemon.folders.queue import FileQueue
from edgeid.daemon.folders.reader import Done, Gone, Job, Wait, read_files
from edgeid.daemon.samples.verdicts import Samples
from edgeid.daemon.sources import SourceContext
from edgeid.daemon.status import pauses
from edgeid.errors import describe
from edgeid.model.model import Model
from edgeid.plugin.source import FilesGone, FilesSeen, ScanEnded, Sighting
from edgeid.workers.pool import Pool, WorkerDiedError

TICK_SECONDS = 0.5  # between looks at the clock, and at whether a model has come
BACKLOG = 64  # ready files, above which a commit waits to cover more work
GATHER_SECONDS = 0.25  # for so long
MOST_UNCOMMITTED = 64  # batches, after which the workers wait for the journal
GRACE_SECONDS = 3.0  # for the batches in hand, once the daemon stops
BLOCKED_SECONDS = 5.0  # past what was promised, after which silence is a fault
LONGEST_PAUSE_SECONDS = 5.0  # before a source that failed is tried again

log = logging.getLogger(__name__)


class FileFeed:
    """Turns the files that a source sees into records in the journal."""

    def __init__(self, context: SourceContext, pool: Pool) -> None:
        self._context, self._pool = context, pool
        self._handled = HandledFiles(context)
        self.samples = Samples(context)
        self._queue = FileQueue(pool.size)
        self._finished: queue.Queue[list[tuple[Job, Done]] | None] = queue.Queue(MOST_UNCOMMITTED)
        self._exhausted = threading.Event()
        self._asked_at: float | None = None  # while the source is being waited for

    def activity(self) -> str:
        if not self._context.slot.model:
            return "waiting for a model"
        waiting = self._queue.waiting
        unreadable = sum(job.settling.unreadable for job in waiting)
        counts = {
            "to do": len(self._queue) - len(waiting),
            "still being written": len(waiting) - unreadable,
            "cannot be read": unreadable,
        }
        return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "idle"

    def run(self) -> None:
        context = self._context
        context.spawn(f"{context.name} source", self._listen)
        dispatchers = [
            context.spawn(f"{context.name} batches", self._dispatch) for _ in range(self._pool.size)
        ]
        committer = context.spawn(f"{context.name} commits", self._commit)
        while not context.stop.is_set():
            if not self._exhausted.is_set():
                self._exhausted.wait(TICK_SECONDS)
            elif self._queue.wait_until_empty(TICK_SECONDS) or self._only_open_files_are_left():
                break
            self._notice_blocking()
            self._pool.end_idle()
            if not self._queue.ready and not context.once:  # a backlog may hold more of them
                self.samples.fuse_quiet(job.name for job in self._queue.waiting)
        self._queue.close()
        until = time.monotonic() + GRACE_SECONDS
        for dispatcher in dispatchers:
            dispatcher.join(max(until - time.monotonic(), 0))
        if committer.is_alive():
            self._finished.put(None)
            committer.join()
        if not context.stop.is_set():
            self.samples.fuse_all()

    def _notice_blocking(self) -> None:
        context, now = self._context, time.monotonic()
        pulse, asked_at = context.source.pulse_seconds, self._asked_at
        if pulse and asked_at and now - asked_at > pulse + BLOCKED_SECONDS:
            context.health.fail("It is blocked and does not answer; check its disk or mount.")
        elif self._reading_is_blocked():
            context.health.fail("Reading a file is blocked; check its disk or mount.")

    def _reading_is_blocked(self) -> bool:
        limit = self._context.daemon_config.deadline_seconds + BLOCKED_SECONDS
        return self._pool.reading_seconds > limit

    def _only_open_files_are_left(self) -> bool:
        """With `--once`, leave files that another program keeps open to the next run."""
        context, waiting = self._context, self._queue.waiting
        overdue = sum(job.is_overdue(context.config) for job in waiting)
        if not context.once or overdue < len(self._queue):
            return False
        for job in waiting:
            log.warning("%r is still being written, so it is left for the next run.", job.name)
        return True

    def _listen(self) -> None:
        context, waits = self._context, pauses(LONGEST_PAUSE_SECONDS)
        while not context.stop.is_set():
            try:
                self._asked_at = time.monotonic()
                with closing(context.source.watch(context.stop)) as sightings:
                    for sighting in sightings:
                        self._asked_at = None
                        self._take_in(sighting)
                        if context.stop.is_set():
                            break
                        if isinstance(sighting, ScanEnded):
                            waits = pauses(LONGEST_PAUSE_SECONDS)
                        if not self._reading_is_blocked():
                            context.health.recover()
                        self._asked_at = time.monotonic()
                break
            except Exception as error:  # noqa: BLE001 - a source is entered here
                self._asked_at = None
                context.health.fail(describe(error, *context.daemon_config.addresses()))
                if context.once:
                    break
                context.stop.wait(next(waits))
        self._asked_at = None
        self._exhausted.set()

    def _take_in(self, sighting: Sighting) -> None:
        match sighting:
            case FilesSeen(root, stamps):
                self._queue.add(self._handled.changed(root, stamps))
            case FilesGone(root, names):
                spelt = [os.fsencode(name) for name in names]
                self._context.persist(partial(self._handled.forget, root, spelt))
            case ScanEnded(root):
                for unseen in filter(None, self._handled.unseen()):
                    self._context.persist(partial(self._handled.forget, root, unseen))
            case _:
                raise TypeError("a source that yields frames must set `gives_frames`")

    def _dispatch(self) -> None:
        while jobs := self._queue.take():
            if model := self._context.slot.model:
                self._work(self.samples.labelled(jobs), model)
            else:
                self._queue.put_back(jobs)
                self._context.stop.wait(TICK_SECONDS)

    def _work(self, jobs: list[Job], model: Model) -> None:
        try:
            outcomes = read_files(self._pool, model, self._context.config, jobs)
        except WorkerDiedError as error:
            if jobs[0].settling.deaths:  # so it was alone
                log.warning("A worker ended (%s) on %r.", error.death, jobs[0].name)
            self._queue.put_back([job.after(error.death) for job in jobs])
            return
        self._queue.put_back(jobs[len(outcomes) :])
        finished = []
        for job, outcome in zip(jobs, outcomes, strict=False):
            match outcome:
                case Done():
                    names = self._context.trade_names
                    outcome.records = [names.judged(record, model) for record in outcome.records]
                    finished.append((job, outcome))
                case Wait(settling, seconds):
                    self._queue.postpone(job._replace(settling=settling), seconds)
                case Gone():
                    self._queue.finish([(job, None)])
        if finished:
            self._finished.put(finished)

    def _commit(self) -> None:
        ending = False
        while not ending:
            batches = [self._finished.get()]
            until = time.monotonic() + GATHER_SECONDS
            while self._queue.ready > BACKLOG and time.monotonic() < until:
                time.sleep(GATHER_SECONDS / 5)
            batches += [self._finished.get() for _ in range(self._finished.qsize())]
            ending = None in batches
            finished = [file for batch in batches for file in batch or ()]
            if finished and self._context.persist(partial(self._handled.commit, finished)):
                self.samples.note(done for _, done in finished)
                self._queue.finish(finished)

"""Runs one source of files: its sightings, a lane for each worker, and one committer.

Each source has its own threads and workers, so one that blocks holds up no other.
"""

import logging
import os
import queue
import threading
import time
from contextlib import closing
from functools import partial

from edgeid.daemon.folders.handled import Ledger
from edgeid.daemon.folders.queue import Pending
from edgeid.daemon.samples.samples import Samples
from edgeid.daemon.sources import Station
from edgeid.daemon.status import pauses
from edgeid.errors import describe
from edgeid.model.model import Model
from edgeid.plugin.source import FilesGone, FilesSeen, ScanEnded, Sighting
from edgeid.workers.crew import Crew
from edgeid.workers.jobs import Done, Job, Wait
from edgeid.workers.nursery import Nursery
from edgeid.workers.worker import Worker, WorkerDiedError

TRIES_ALONE = 2
GATHER_SECONDS = 0.25  # in a backlog, one commit covers this much work
GRACE_SECONDS = 3.0
BLOCKED_SECONDS = 5.0

log = logging.getLogger(__name__)


class FileFeed:
    def __init__(self, station: Station, nursery: Nursery, lanes: int) -> None:
        self._station = station
        self._ledger = Ledger(station.journal, station.identity)
        self._samples = Samples(station)
        self._pending = Pending(lanes)
        self._crew = Crew(
            [Worker(nursery, station.config, station.slot.path) for _ in range(lanes)]
        )
        self._finished: queue.Queue[list[tuple[Job, Done]] | None] = queue.Queue(64)
        self._exhausted = threading.Event()
        self._asked_at: float | None = None  # while the source is being waited for

    def activity(self) -> str:
        if not self._station.slot.model:
            return "waiting for a model"
        waiting = self._pending.waiting
        unreadable = sum(job.unreadable for job in waiting)
        counts = {
            "to do": len(self._pending) - len(waiting),
            "still being written": len(waiting) - unreadable,
            "cannot be read": unreadable,
        }
        return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "idle"

    def run(self) -> None:
        station = self._station
        station.spawn(f"{station.name} source", self._listen)
        lanes = [station.spawn(f"{station.name} lane", self._lane) for _ in self._crew.workers]
        committer = station.spawn(f"{station.name} commits", self._commit)
        while not station.stop.is_set():
            if not self._exhausted.is_set():
                self._exhausted.wait(0.5)
            elif self._pending.wait_until_empty(0.5) or self._only_stragglers():
                break
            self._notice_blocking()
            self._crew.end_idle()
            if not self._pending.ready and not station.once:  # a backlog may hold more of them
                self._samples.fuse_quiet(job.name for job in self._pending.waiting)
        self._pending.close()
        until = time.monotonic() + GRACE_SECONDS
        for lane in lanes:
            lane.join(max(until - time.monotonic(), 0))
        if committer.is_alive():
            self._finished.put(None)
            committer.join()
        if not station.stop.is_set():
            self._samples.fuse_all()

    def _notice_blocking(self) -> None:
        station, now = self._station, time.monotonic()
        pulse, asked_at = station.source.pulse_seconds, self._asked_at
        if pulse and asked_at and now - asked_at > pulse + BLOCKED_SECONDS:
            station.health.fail("It is blocked and does not answer; check its disk or mount.")
        elif self._reading_is_blocked():
            station.health.fail("Reading a file is blocked; check its disk or mount.")

    def _reading_is_blocked(self) -> bool:
        limit = self._station.daemon_config.deadline_seconds + BLOCKED_SECONDS
        return any(it.reading_seconds > limit for it in self._crew.workers)

    def _only_stragglers(self) -> bool:
        """With `--once`, leave files that another program keeps open to the next run."""
        waiting = self._pending.waiting
        limit = time.monotonic() - 3 * self._station.config.settle_seconds
        if len(waiting) < len(self._pending) or any(job.still_since > limit for job in waiting):
            return False
        for job in waiting if self._station.once else ():
            log.warning("%r is still being written, so it is left for the next run.", job.name)
        return self._station.once

    def _listen(self) -> None:
        station, waits = self._station, pauses(5.0)
        while not station.stop.is_set():
            try:
                self._asked_at = time.monotonic()
                with closing(station.source.watch(station.stop)) as sightings:
                    for sighting in sightings:
                        self._asked_at = None
                        self._take_in(sighting)
                        if station.stop.is_set():
                            break
                        if isinstance(sighting, ScanEnded):
                            waits = pauses(5.0)
                        if not self._reading_is_blocked():
                            station.health.recover()
                        self._asked_at = time.monotonic()
                break
            except Exception as error:  # noqa: BLE001 - a source is entered here
                self._asked_at = None
                station.health.fail(describe(error, *station.daemon_config.addresses()))
                if station.once:
                    break
                station.stop.wait(next(waits))
        self._asked_at = None
        self._exhausted.set()

    def _take_in(self, sighting: Sighting) -> None:
        match sighting:
            case FilesSeen(root, stamps):
                self._pending.add(self._ledger.changed(root, stamps))
            case FilesGone(root, names):
                spelt = [os.fsencode(name) for name in names]
                self._station.persist(partial(self._ledger.forget, root, spelt))
            case ScanEnded(root):
                for unseen in filter(None, self._ledger.unseen()):
                    self._station.persist(partial(self._ledger.forget, root, unseen))
            case _:
                raise TypeError("a source that yields frames must set `gives_frames`")

    def _lane(self) -> None:
        while jobs := self._pending.take():
            if model := self._station.slot.model:
                self._work(self._samples.labelled(jobs), model)
            else:
                self._pending.put_back(jobs)
                self._station.stop.wait(0.5)

    def _work(self, jobs: list[Job], model: Model) -> None:
        try:
            with self._crew.next_worker() as worker:
                outcomes = worker.run(jobs, model)
        except WorkerDiedError as death:
            # The first death casts suspicion on the whole batch. Only later ones count.
            fate = death.fate if jobs[0].deaths >= TRIES_ALONE else None
            if jobs[0].deaths:
                log.warning("A worker ended (%s) on %r.", death.fate, jobs[0].name)
            self._pending.put_back([it._replace(deaths=it.deaths + 1, fate=fate) for it in jobs])
            return
        self._pending.put_back(jobs[len(outcomes) :])
        finished = []
        for job, outcome in zip(jobs, outcomes, strict=False):
            if isinstance(outcome, Done):
                finished.append((job, outcome))
            elif isinstance(outcome, Wait):
                if job.stamp not in (None, outcome.stamp):  # new content is not to blame
                    job = job._replace(deaths=0, fate=None)
                job = job._replace(stamp=outcome.stamp, still_since=outcome.still_since)
                self._pending.postpone(job._replace(unreadable=outcome.unreadable), outcome.seconds)
            else:
                self._pending.finish([(job, None)])
        if finished:
            self._finished.put(finished)

    def _commit(self) -> None:
        ending = False
        while not ending:
            batches = [self._finished.get()]
            until = time.monotonic() + GATHER_SECONDS
            while self._pending.ready > 64 and time.monotonic() < until:
                time.sleep(0.05)
            batches += [self._finished.get() for _ in range(self._finished.qsize())]
            ending = None in batches
            finished = [it for batch in batches for it in batch or ()]
            if finished and self._station.persist(partial(self._ledger.commit, finished)):
                self._samples.note(done for _, done in finished)
                self._pending.finish((job, done.sha256) for job, done in finished)

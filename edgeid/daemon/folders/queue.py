"""The files of one source that have been seen, and are not yet in the journal."""

import heapq
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence

from edgeid.daemon.folders.reader import Done, Job

# At either limit the source waits, so that a backlog of any size takes the same memory.
MOST_READY, MOST_HELD = 1_000, 20_000
MOST_IN_BATCH = 64


class FileQueue:
    """Holds each file's name at most once, in one of three states.

    `add` makes a file *ready*. `take` makes it *busy*: with a worker, or on its way to the journal.
    From there `put_back` makes it ready again, `postpone` makes it *waiting* until a time, and
    `finish` lets go of it. A file that is seen again is looked at again: at once if it is waiting,
    and afterwards if it is busy. The source's thread adds, the dispatching threads take, and they
    and the committing thread finish. One lock guards it all.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._lock = threading.Lock()
        self._work = threading.Condition(self._lock)
        self._room = threading.Condition(self._lock)
        self._ready: deque[Job] = deque()
        self._waiting: dict[str, tuple[float, Job]] = {}
        self._timers: list[tuple[float, str]] = []
        self._held: dict[str, bool] = {}  # whether it was seen again since it was last made ready
        self._closed = False

    def __len__(self) -> int:
        return len(self._held)

    @property
    def ready(self) -> int:
        return len(self._ready)

    @property
    def waiting(self) -> list[Job]:
        with self._lock:
            return [job for _, job in self._waiting.values()]

    def add(self, jobs: Iterable[Job]) -> None:
        """Queue files, once there is room. One that is waiting is looked at again now."""
        with self._lock:
            self._room.wait_for(self._has_room)
            for job in jobs:
                if waiting := self._waiting.pop(job.name, None):
                    self._make_ready(waiting[1])
                elif job.name in self._held:
                    self._held[job.name] = True
                else:
                    self._make_ready(job)

    def take(self) -> list[Job]:
        """Wait for a share of the ready files. Once closed, there are none."""
        with self._lock:
            while not self._closed:
                now = time.monotonic()
                self._end_waits(now)
                if self._ready:
                    return self._batch()
                self._work.wait(self._timers[0][0] - now if self._timers else None)
            return []

    def put_back(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            self._ready.extendleft(reversed(jobs))
            self._work.notify(len(jobs))

    def postpone(self, job: Job, seconds: float) -> None:
        with self._lock:
            if self._held[job.name]:
                self._make_ready(job)
            else:
                due = time.monotonic() + seconds
                self._waiting[job.name] = (due, job)
                heapq.heappush(self._timers, (due, job.name))

    def finish(self, finished: Iterable[tuple[Job, Done | None]]) -> None:
        """Let go of files, each with what the journal now has for it."""
        with self._lock:
            for job, done in finished:
                if self._held.pop(job.name):
                    known = (done.sha256, done.pages or job.known_pages) if done else (None, b"")
                    self._make_ready(Job(job.path, job.name, *known))
            self._room.notify_all()

    def wait_until_empty(self, seconds: float) -> bool:
        with self._lock:
            return self._room.wait_for(lambda: not self._held, seconds)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._work.notify_all()
            self._room.notify_all()

    def _has_room(self) -> bool:
        return self._closed or (len(self._ready) < MOST_READY and len(self._held) < MOST_HELD)

    def _make_ready(self, job: Job) -> None:
        self._held[job.name] = False
        self._ready.append(job)
        self._work.notify()

    def _end_waits(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, name = heapq.heappop(self._timers)
            if name in self._waiting and self._waiting[name][0] == due:
                self._make_ready(self._waiting.pop(name)[1])

    def _batch(self) -> list[Job]:
        # A file that was in a worker when it died goes alone, so that the blame is certain.
        size = min(MOST_IN_BATCH, math.ceil(len(self._ready) / self._workers))
        jobs = [self._ready.popleft()]
        while len(jobs) < size and not (jobs[0].settling.deaths or self._ready[0].settling.deaths):
            jobs.append(self._ready.popleft())
        if self._has_room():
            self._room.notify_all()
        return jobs

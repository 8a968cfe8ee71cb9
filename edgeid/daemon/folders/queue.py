"""One source's files that have been seen and not yet committed. Each name is here at most once."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence

from edgeid.workers.jobs import Job

MOST_READY = 1_000  # then the source waits, so that a backlog of any size takes the same memory
MOST_HELD = 20_000
BATCH = 64


class Pending:
    """A file is ready, waiting for a time, or out with a worker or on its way to the journal."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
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
                self._ring_timers(now)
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

    def finish(self, finished: Iterable[tuple[Job, str | None]]) -> None:
        """Let go of files, each with the hash that the journal now has for it."""
        with self._lock:
            for job, sha256 in finished:
                if self._held.pop(job.name):
                    self._make_ready(Job(job.path, job.name, sha256))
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

    def _ring_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, name = heapq.heappop(self._timers)
            if name in self._waiting and self._waiting[name][0] == due:
                self._make_ready(self._waiting.pop(name)[1])

    def _batch(self) -> list[Job]:
        # A file that was in a worker when it died goes alone, so that the blame is certain.
        size = min(BATCH, -(-len(self._ready) // self._lanes))
        jobs = [self._ready.popleft()]
        while len(jobs) < size and not (jobs[0].deaths or self._ready[0].deaths):
            jobs.append(self._ready.popleft())
        if self._has_room():
            self._room.notify_all()
        return jobs

"""One source's workers. The last to finish works next, so a trickle needs only one process."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from edgeid.workers.worker import Worker

IDLE_SECONDS = 300.0  # then a worker ends, and its memory is free


class Crew:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self._idle_since = dict.fromkeys(workers, 0.0)
        self._lock = threading.Lock()

    @contextmanager
    def next_worker(self) -> Iterator[Worker]:
        """No more threads than there are workers may be inside this at once."""
        with self._lock:
            worker, _ = self._idle_since.popitem()
        try:
            yield worker
        finally:
            with self._lock:
                self._idle_since[worker] = time.monotonic()

    def end_idle(self) -> None:
        with self._lock:
            for worker, since in self._idle_since.items():
                if time.monotonic() - since > IDLE_SECONDS:
                    worker.end()

"""Starts each worker as a fresh interpreter: Windows cannot fork, and on macOS it is unsafe."""

import multiprocessing
import os
import threading
from functools import partial
from multiprocessing.process import BaseProcess

from edgeid.errors import EdgeIdError
from edgeid.workers.child import Child, Link, Turn, become_worker


class Spawner:
    def __init__(self) -> None:
        # So that no worker imports a file from the working folder, which may be a watched one.
        os.environ["PYTHONSAFEPATH"] = "1"
        self._context = multiprocessing.get_context("spawn")
        self._processes: set[BaseProcess] | None = set()  # None once closed
        self._lock = threading.RLock()

    def start(self) -> Child:
        ours, theirs = self._context.Pipe()
        turn = self._context.RawValue(Turn)
        process = self._context.Process(target=_live, args=(theirs, turn))
        with theirs, self._lock:
            if self._processes is None:
                raise EdgeIdError("No worker process can be started, since edgeid is stopping.")
            process.start()
            self._processes.add(process)
        return Child(ours, turn, partial(self._kill, process))

    def _kill(self, process: BaseProcess) -> None:
        with self._lock:
            if self._processes:
                process.kill()
                process.join()
                self._processes.remove(process)

    def close(self) -> None:
        """End every worker."""
        with self._lock:
            for process in list(self._processes or ()):
                self._kill(process)
            self._processes = None


def _live(link: Link, turn: Turn) -> None:
    become_worker()  # before the slow imports, which Ctrl-C would break into
    threading.Thread(target=_end_with_daemon, daemon=True).start()
    from edgeid.plugin.registry import Registry
    from edgeid.workers.life import live

    live(link, turn, {}, Registry())


def _end_with_daemon() -> None:
    daemon = multiprocessing.parent_process()
    assert daemon
    daemon.join()
    os._exit(0)

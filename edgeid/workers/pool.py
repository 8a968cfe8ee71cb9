"""The daemon's end of the workers. A process can be killed when it hangs, and a thread cannot."""

import math
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import psutil

from edgeid.errors import EdgeIdError, PictureError
from edgeid.imaging.arrays import Pixels
from edgeid.model.model import Model
from edgeid.record import new_record
from edgeid.runtime import cores
from edgeid.workers.messages import (
    Examined,
    ExamineOptions,
    Granted,
    LoadModel,
    Raised,
    Reserve,
    Returned,
    Task,
)
from edgeid.workers.start import Child, Launcher
from edgeid.workers.worker import Worker

Result = TypeVar("Result")
Death = Literal["crashed", "timeout"]  # as a record's `reason`

IDLE_SECONDS = 300.0  # then a worker ends, and its memory is free
TICK_SECONDS = 0.25  # how often a busy worker's counter is read
MOST_SPAWNED = 4  # by default, since each has its own copy of the libraries and the model
# The defaults follow the machine's memory. These are estimates, which give 2 and 16 for 1 GB.
BYTES_A_WORKER, BYTES_A_PIXEL, MOST_MEGAPIXELS = 512 << 20, 64, 64.0
DEATHS = {
    "crashed": "The picture crashed the program that identifies it; take or save it again.",
    "timeout": "The picture took longer than `deadline_seconds`, so it is skipped.",
}


def default_size() -> int:
    most = cores() if sys.platform == "linux" else min(cores(), MOST_SPAWNED)
    return min(most, math.ceil(psutil.virtual_memory().total / BYTES_A_WORKER))


def default_megapixels() -> float:
    return min(MOST_MEGAPIXELS, float(psutil.virtual_memory().total) / BYTES_A_PIXEL / 1e6)


class WorkerDiedError(Exception):
    """A worker crashed, or was killed at the deadline."""

    def __init__(self, death: Death) -> None:
        self.death = death


class WorkerLimits:
    """What holds for the workers of all pools: a picture's deadline, and the pixels in memory.

    Pixels are reserved in the order of asking. A picture over the whole limit is decoded alone.
    """

    def __init__(self, deadline_seconds: float, megapixels: float) -> None:
        self.deadline_seconds = deadline_seconds
        self._most, self._used = megapixels * 1e6, 0
        self._queue = threading.Lock()
        self._changed = threading.Condition()

    def reserve(self, pixels: int) -> None:
        with self._queue, self._changed:
            self._changed.wait_for(lambda: not self._used or self._used + pixels <= self._most)
            self._used += pixels

    def release(self, pixels: int) -> None:
        with self._changed:
            self._used -= pixels
            self._changed.notify()


class Pool:
    """Up to `size` worker processes, which any number of threads may share.

    The pool has no thread of its own: a caller borrows a worker, and blocks until it answers.
    A worker is absent, idle or busy. It is started when a task first needs it. It is absent again
    once it crashes, passes the deadline, holds another model than a task needs, or is ended by
    `end_idle`. The last to finish works next, so a trickle of pictures needs only one process.
    """

    def __init__(self, launcher: Launcher, limits: WorkerLimits, size: int = 1) -> None:
        self.size = size
        self._handles = [_Handle(launcher, limits) for _ in range(size)]
        self._idle_since = dict.fromkeys(self._handles, 0.0)
        self._returned = threading.Condition()

    @property
    def reading_seconds(self) -> float:
        """The longest that a busy worker has now been between pictures, waiting for a file."""
        return max(handle.reading_seconds for handle in self._handles)

    def run(self, work: Callable[[Worker], Result], model: Model | None) -> Result:
        """Run a task once, in a worker that has this model. Raises `WorkerDiedError`."""
        with self._returned:
            self._returned.wait_for(lambda: self._idle_since)
            handle, _ = self._idle_since.popitem()
        try:
            result: Result = handle.run(Task(work), model)
            return result
        finally:
            with self._returned:
                self._idle_since[handle] = time.monotonic()
                self._returned.notify()

    def examine(
        self,
        model: Model,
        picture: bytes | Pixels,
        declared: str | None = None,
        dpi: float | None = None,
        each_leaf: bool = False,
        measure: bool = False,
    ) -> list[Examined]:
        """Identify a frame or an upload. If that crashes or hangs, give an `error` record."""
        options = ExamineOptions(declared, dpi, None, each_leaf, measure)
        work = partial(Worker.examine_first, picture=picture, options=options)
        try:
            return self.run_with_retry(work, model)
        except PictureError as error:
            record = new_record(model.name, "error", reason=error.reason, message=str(error))
            return [Examined(record)]

    def call(self, work: Callable[[], Result], decodes: bytes | Path | None = None) -> Result:
        """Run a function that may decode a picture. A crash or a hang raises `PictureError`."""
        return self.run_with_retry(partial(Worker.call, work=work, decodes=decodes), None)

    def end_idle(self, seconds: float | None = None) -> None:
        """End the workers that have idled for so long, or else for `IDLE_SECONDS`."""
        seconds = IDLE_SECONDS if seconds is None else seconds
        with self._returned:
            for handle, since in self._idle_since.items():
                if time.monotonic() - since >= seconds:
                    handle.end()

    def run_with_retry(self, work: Callable[[Worker], Result], model: Model | None) -> Result:
        """Run a task. A crash or a hang raises `PictureError`."""
        for _ in range(2):  # the first worker may have been killed while it was idle
            try:
                return self.run(work, model)
            except WorkerDiedError as error:
                death = error.death
            if death == "timeout":
                break
        raise PictureError(death, DEATHS[death])


class _Handle:
    """One place in a pool, with its process if that is running. One thread uses it at a time."""

    def __init__(self, launcher: Launcher, limits: WorkerLimits) -> None:
        self._launcher, self._limits = launcher, limits
        self._child: Child | None = None
        self._model_sha256: str | None = None
        self.reading_seconds = 0.0

    def run(self, task: Task, model: Model | None) -> Any:
        if not self._child or (model and model.sha256 != self._model_sha256):
            self.end()
            self._child = self._start(model)
        child, reserved = self._child, 0
        try:
            child.link.send(task)
            while isinstance(reply := self._receive(child), Reserve):
                self._limits.release(reserved)
                self._limits.reserve(reserved := reply.pixels)
                child.link.send(Granted())
        except (EOFError, OSError) as error:
            self.end()
            timed_out = isinstance(error, TimeoutError)
            raise WorkerDiedError("timeout" if timed_out else "crashed") from error
        finally:
            self._limits.release(reserved)
        return _value_of(reply)

    def end(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _receive(self, child: Child) -> Any:
        """Ticks are counted, so that no picture is blamed for the time that a laptop sleeps."""
        picture, seconds = 0, 0.0
        try:
            while not child.link.poll(TICK_SECONDS):
                before, picture = picture, child.counter.value
                seconds = seconds + TICK_SECONDS if picture == before else 0.0
                self.reading_seconds = 0.0 if picture else seconds
                if picture and seconds >= self._limits.deadline_seconds:
                    raise TimeoutError
        finally:
            self.reading_seconds = 0.0
        return child.link.recv()

    def _start(self, model: Model | None) -> Child:
        child = self._launcher.start("edgeid.workers.worker:main")
        request = LoadModel(model.sha256, model.path) if model else LoadModel()
        self._model_sha256 = request.sha256
        try:
            child.link.send(request)
            if not _value_of(child.receive_while_starting()) and model:
                child.link.send(request._replace(data=model.data))
                _value_of(child.receive_while_starting())
        except (EOFError, OSError, EdgeIdError) as error:  # no picture is to blame for this
            child.close()
            raise EdgeIdError(f"A worker could not start: {str(error) or 'it ended'}") from error
        return child


def _value_of(reply: Returned | Raised) -> Any:
    if isinstance(reply, Raised):
        raise reply.error
    return reply.value

"""Identifies frames and uploads in a worker process, so that none can crash or hang the daemon."""

import threading
from collections.abc import Callable
from functools import partial

from edgeid.daemon.config import SourceConfig
from edgeid.daemon.models import ModelSlot
from edgeid.errors import PictureError
from edgeid.model.model import Model
from edgeid.record import new_record
from edgeid.workers.nursery import Nursery
from edgeid.workers.question import Question, Seen
from edgeid.workers.worker import Result, Worker, WorkerDiedError

Examine = Callable[[Model, Question], list[Seen]]

FATES = {
    "crashed": "The picture crashed the program that identifies it; take or save it again.",
    "timeout": "The picture took longer than `deadline_seconds`, so it was given up on.",
}


class Examiner:
    """Threads may share it, and take turns."""

    def __init__(self, nursery: Nursery, slot: ModelSlot) -> None:
        self._worker = Worker(nursery, SourceConfig(type="none"), slot.path)
        self._turn = threading.Lock()

    def examine(self, model: Model, question: Question) -> list[Seen]:
        try:
            return self._survive(partial(self._worker.ask, question, model))
        except PictureError as error:
            return [Seen(new_record(model.name, "error", reason=error.reason, message=str(error)))]

    def call(self, work: Callable[[], Result]) -> Result:
        """Run anything that can be pickled. If it crashes or hangs, raise `PictureError`."""
        return self._survive(partial(self._worker.call, work))

    def _survive(self, exchange: Callable[[], Result]) -> Result:
        with self._turn:
            for _ in range(2):  # the first worker may have been killed while it was idle
                try:
                    return exchange()
                except WorkerDiedError as death:
                    fate = death.fate
                if fate == "timeout":
                    break
        raise PictureError(fate, FATES[fate])

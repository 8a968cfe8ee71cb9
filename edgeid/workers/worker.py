"""The daemon's end of the talk with a worker process, which can be killed where a thread cannot."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edgeid.daemon.config import SourceConfig
from edgeid.errors import EdgeIdError
from edgeid.model.model import Model
from edgeid.workers.child import Child
from edgeid.workers.jobs import Fate, Job, Outcome
from edgeid.workers.nursery import Nursery
from edgeid.workers.question import Question, Seen

Result = TypeVar("Result")

TICK_SECONDS = 0.25
_outcomes = msgspec.msgpack.Decoder(list[Outcome]).decode


class WorkerDiedError(Exception):
    def __init__(self, fate: Fate) -> None:
        self.fate = fate


class Worker:
    """One process for one source and one model, started when first needed."""

    def __init__(self, nursery: Nursery, source: SourceConfig, model_path: Path) -> None:
        self._nursery, self._source, self._model_path = nursery, source, model_path
        self._child: Child | None = None
        self._model_sha256 = ""
        self.reading_seconds = 0.0  # for how long it has waited for a file

    def run(self, jobs: Sequence[Job], model: Model) -> list[Outcome]:
        """Return the outcomes of the first jobs: at least one."""
        outcomes: list[Outcome] = _outcomes(self._exchange([tuple(job) for job in jobs], model))
        return outcomes

    def ask(self, question: Question, model: Model) -> list[Seen]:
        seen: list[Seen] = self._exchange(question, model)
        return seen

    def call(self, work: Callable[[], Result]) -> Result:
        result: Result
        result, error = self._exchange(work, None)
        if error:
            raise error
        return result

    def end(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()
            child.link.close()

    def _exchange(self, request: object, model: Model | None) -> Any:
        if not self._child or (model and model.sha256 != self._model_sha256):
            self.end()
            self._child = self._start(model)
        child, budget, pixels = self._child, self._nursery.budget, 0
        try:
            child.link.send(request)
            # A number before the reply is how many pixels the worker wants room for from now on.
            while isinstance(message := self._receive(child), int):
                budget.give_back(pixels)
                if pixels := message:
                    budget.take(pixels)
                    child.link.send(None)
            return message
        except (EOFError, OSError) as error:
            self.end()
            timed_out = isinstance(error, TimeoutError)
            raise WorkerDiedError("timeout" if timed_out else "crashed") from error
        finally:
            budget.give_back(pixels)

    def _receive(self, child: Child) -> Any:
        """Ticks are counted, so that no picture is blamed for the time that a laptop sleeps."""
        turn, seconds = 0, 0.0
        try:
            while not child.link.poll(TICK_SECONDS):
                before, turn = turn, child.turn.value
                seconds = seconds + TICK_SECONDS if turn == before else 0.0
                self.reading_seconds = 0.0 if turn else seconds
                if turn and seconds >= self._nursery.deadline_seconds:
                    raise TimeoutError
        finally:
            self.reading_seconds = 0.0
        return child.link.recv()

    def _start(self, model: Model | None) -> Child:
        child = self._nursery.start()
        self._model_sha256 = model.sha256 if model else ""
        try:
            child.link.send((self._source, self._model_path, self._model_sha256))
            if child.link.recv() and model:
                child.link.send(model.data)
                child.link.recv()
        except (EOFError, OSError) as error:  # no picture is to blame for this
            child.kill()
            raise EdgeIdError(f"A worker could not start for {self._model_path}.") from error
        return child

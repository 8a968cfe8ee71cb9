"""Both ends of the talk with a worker process, which can be killed where a thread cannot."""

import pickle
import signal
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from edgeid.daemon.config import Config, SourceConfig
from edgeid.daemon.files.budget import PixelBudget
from edgeid.daemon.files.jobs import Fate, Job, Outcome
from edgeid.daemon.files.nursery import Nursery
from edgeid.daemon.files.question import Question, Seen, answer
from edgeid.daemon.files.reader import Reader
from edgeid.daemon.models import ModelSlot
from edgeid.errors import EdgeIdError
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry

BATCH_SECONDS = 0.1  # then a worker hands back what it has, and the rest is shared out again
_outcomes = msgspec.msgpack.Decoder(list[Outcome]).decode


class WorkerDiedError(Exception):
    def __init__(self, fate: Fate) -> None:
        self.fate = fate


class Worker:
    """One process for one source and one model, started when first needed."""

    def __init__(self, nursery: Nursery, source: SourceConfig, model_path: Path) -> None:
        self._nursery, self._source, self._model_path = nursery, source, model_path
        self._process: tuple[int, Connection] | None = None
        self._model_sha256 = ""
        self.busy_since: float | None = None

    def run(self, jobs: Sequence[Job], model: Model) -> list[Outcome]:
        """Return the outcomes of the first jobs: at least one."""
        reply = self._exchange([tuple(job) for job in jobs], model)
        outcomes: list[Outcome] = _outcomes(reply)
        return outcomes

    def ask(self, question: Question, model: Model) -> list[Seen]:
        seen: list[Seen] = pickle.loads(self._exchange(question, model))
        return seen

    def _exchange(self, request: object, model: Model) -> bytes:
        if not self._process or model.sha256 != self._model_sha256:
            self.end()
            self._process = self._start(model)
        connection = self._process[1]
        self.busy_since = time.monotonic()
        try:
            connection.send(request)
            return connection.recv_bytes()
        except (EOFError, OSError) as error:
            timed_out = self.end() == -signal.SIGALRM
            raise WorkerDiedError("timeout" if timed_out else "crashed") from error
        finally:
            self.busy_since = None

    def _start(self, model: Model) -> tuple[int, Connection]:
        pid, connection = self._nursery.spawn()
        self._model_sha256 = model.sha256
        try:
            connection.send((self._source, self._model_path, self._model_sha256))
            if connection.recv():
                connection.send_bytes(model.data)
                connection.recv()
        except (EOFError, OSError) as error:  # no picture is to blame for this
            raise EdgeIdError(f"A worker could not load {model.name}.") from error
        return pid, connection

    def end(self) -> int | None:
        if not self._process:
            return None
        (pid, connection), self._process = self._process, None
        with connection:
            return self._nursery.reap(pid)


def serve(
    connection: Connection,
    config: Config,
    slots: Mapping[Path, ModelSlot],
    registry: Registry,
    budget: PixelBudget,
) -> None:
    """A worker's life. `slots` are as they were when the daemon started."""
    with suppress(OSError):  # when memory runs out, the kernel should pick a worker
        Path("/proc/self/oom_score_adj").write_text("800")
    with suppress(EOFError, ConnectionError):
        source, path, sha256 = connection.recv()
        model = slots[path].model if path in slots else None
        if model is None or model.sha256 != sha256:
            connection.send(True)
            model = Model(connection.recv_bytes(), path, registry)
        connection.send(False)
        reader = Reader(model, source, config.deadline_seconds, budget)
        while True:
            request = connection.recv()
            if isinstance(request, Question):
                signal.setitimer(signal.ITIMER_REAL, config.deadline_seconds)
                reply = pickle.dumps(answer(model, request))
                signal.setitimer(signal.ITIMER_REAL, 0)
            else:
                reply = msgspec.msgpack.encode(_handle_some(reader, map(Job._make, request)))
            connection.send_bytes(reply)


def _handle_some(reader: Reader, jobs: Iterable[Job]) -> list[Outcome]:
    outcomes, until = [], time.monotonic() + BATCH_SECONDS
    for job in jobs:
        outcomes.append(reader.handle(job))
        if time.monotonic() > until:
            break
    return outcomes

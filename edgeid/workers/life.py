"""The life of a worker process."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from edgeid.daemon.config import SourceConfig
from edgeid.daemon.folders.reader import Reader
from edgeid.daemon.models import ModelSlot, warmed
from edgeid.errors import EdgeIdError
from edgeid.model.model import Model
from edgeid.plugin.registry import Registry
from edgeid.workers.child import Link, Turn
from edgeid.workers.jobs import Job, Outcome
from edgeid.workers.question import Question, answer
from edgeid.workers.shift import Shift

BATCH_SECONDS = 0.1  # then a worker hands back what it has, and the rest is shared out again


def live(link: Link, turn: Turn, slots: Mapping[Path, ModelSlot], registry: Registry) -> None:
    """`slots` hold the models that this process was born with."""
    with suppress(EOFError, ConnectionError):
        source, path, sha256 = link.recv()
        model = slots[path].model if path in slots else None
        if sha256 and (model is None or model.sha256 != sha256):
            link.send(True)
            model = warmed(link.recv(), path, registry)
        link.send(False)
        shift = Shift(link, turn)
        while True:
            link.send(_reply(link.recv(), model, source, shift))


def _reply(request: Any, model: Model | None, source: SourceConfig, shift: Shift) -> object:
    if callable(request):
        try:
            with shift:
                return request(), None
        except (EdgeIdError, OSError) as error:
            return None, error
    assert model
    if isinstance(request, Question):
        with shift:
            return answer(model, request)
    outcomes = _handle_some(Reader(model, source, shift), map(Job._make, request))
    return msgspec.msgpack.encode(outcomes)


def _handle_some(reader: Reader, jobs: Iterable[Job]) -> list[Outcome]:
    outcomes, until = [], time.monotonic() + BATCH_SECONDS
    for job in jobs:
        outcomes.append(reader.handle(job))
        if time.monotonic() > until:
            break
    return outcomes

"""The life of a worker process."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from edgeid.daemon.files.child import Link, Turn
from edgeid.daemon.files.jobs import Job, Outcome
from edgeid.daemon.files.question import Question, answer
from edgeid.daemon.files.reader import Reader
from edgeid.daemon.files.shift import Shift
from edgeid.daemon.models import ModelSlot, warmed
from edgeid.plugin.registry import Registry

BATCH_SECONDS = 0.1  # then a worker hands back what it has, and the rest is shared out again


def live(link: Link, turn: Turn, slots: Mapping[Path, ModelSlot], registry: Registry) -> None:
    """`slots` hold the models that this process was born with."""
    with suppress(EOFError, ConnectionError):
        source, path, sha256 = link.recv()
        model = slots[path].model if path in slots else None
        if model is None or model.sha256 != sha256:
            link.send(True)
            model = warmed(link.recv(), path, registry)
        link.send(False)
        shift = Shift(link, turn)
        reader = Reader(model, source, shift)
        while True:
            request = link.recv()
            if isinstance(request, Question):
                with shift.identifying():
                    seen = answer(model, request)
                link.send(seen)
            else:
                link.send(msgspec.msgpack.encode(_handle_some(reader, map(Job._make, request))))


def _handle_some(reader: Reader, jobs: Iterable[Job]) -> list[Outcome]:
    outcomes, until = [], time.monotonic() + BATCH_SECONDS
    for job in jobs:
        outcomes.append(reader.handle(job))
        if time.monotonic() > until:
            break
    return outcomes

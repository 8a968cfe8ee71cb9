"""Identifies stored pictures again, and decides which new records supersede which old ones."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.daemon.setups import LoadedSetup
from edgeid.errors import PictureError, describe
from edgeid.imaging.decode import read_file
from edgeid.imaging.picture import Region
from edgeid.journal.reruns import Counts
from edgeid.journal.write import Result
from edgeid.model.model import Model
from edgeid.plugin.sink import Entry
from edgeid.record import Record, new_record
from edgeid.workers.pool import DEATHS, Pool, WorkerDiedError
from edgeid.workers.worker import Worker

SAME_LEAF = 0.5  # the share of their joint area that two boxes have in common; a customary value


class StoredFile(NamedTuple):
    """A file that has records, and how to look at it."""

    places: Sequence[bytes]  # where it may be
    sha256: str | None
    declared: str | None
    dpi: float | None
    region: Region | None
    each_leaf: bool
    measure: bool


_decode = msgspec.msgpack.Decoder(list[list[Record]]).decode


def identify_again(pool: Pool, model: Model, files: Sequence[StoredFile]) -> list[list[Record]]:
    """In the daemon: return each file's new records, which are none if it is no longer there."""
    try:
        found: list[list[Record]] = _decode(pool.run(partial(_identify_all, files), model))
    except WorkerDiedError as error:
        if len(files) > 1:  # each goes alone, so that the blame is certain
            return [identify_again(pool, model, [file])[0] for file in files]
        return [[new_record(model.name, "error", reason=error.death, message=DEATHS[error.death])]]
    return found


def _identify_all(files: Sequence[StoredFile], worker: Worker) -> bytes:
    """This runs in the worker."""
    return msgspec.msgpack.encode([_identify(file, worker) for file in files])


def _identify(file: StoredFile, worker: Worker) -> list[Record]:
    if (data := _content(file)) is None:
        return []
    try:
        found = worker.examine(
            data, file.declared, file.dpi, file.region, file.each_leaf, file.measure
        )
        return [examination.record for examination in found]
    except Exception as error:  # noqa: BLE001 - a picture is entered here
        message = f"Identifying it failed: {describe(error)}"
        return [new_record(worker.model.name, "error", reason="failed", message=message)]


def _content(file: StoredFile) -> bytes | None:
    """Return the file's bytes, and never those of another that has taken its place."""
    for place in file.places:
        with suppress(PictureError):
            data = read_file(os.fsdecode(place))
            if hashlib.sha256(data).hexdigest() == file.sha256:
                return data
    return None


class Batch(NamedTuple):
    """Old records by file, and each file's new records once a worker has made them."""

    files: list[list[Entry]]  # with the sample and the declaration that they have now
    loaded: LoadedSetup | None
    found: Future[list[list[Record]]]


def successors(batch: Batch, untouched: set[int], counts: Counts) -> Iterator[tuple[int, Result]]:
    """Yield the new records that are to be stored, by the `seq` of the old, and count them all."""
    error = batch.found.exception()
    for index, entries in enumerate(batch.files):
        found = [] if error else batch.found.result()[index]
        chosen: list[tuple[int, Record]] = []
        for entry in entries:
            old = entry.record
            news = [_in_place_of(old, new, batch.loaded) for new in _of_same_part(old, found)]
            if entry.seq not in untouched:
                counts.reviewed += 1
            elif not (found or error):
                counts.gone += 1
            elif len(news) == 1 and _answer(news[0]) == _answer(old):
                counts.same += 1
            elif failure := describe(error) if error else _failure(old, news, found):
                counts.failed += 1
                counts.last_failure = f"{old.path or f'record {entry.seq}'}: {failure}"
            else:
                counts.renewed += 1
                counts.changed += [(new.status, new.species) for new in news] != [
                    (old.status, old.species)
                ]
                chosen += [(entry.seq, new) for new in news]
        for place, (seq, new) in enumerate(chosen, 1):
            yield seq, Result(new, more=place < len(chosen))


def _failure(old: Record, news: Sequence[Record], found: Sequence[Record]) -> str | None:
    """Return why the old record stays, if it does. No error replaces an answer."""
    errors = [new.message for new in news or found if new.status == "error"]
    if errors and (old.status != "error" or not news):
        return errors[0]
    return None if news else "The model does not find that leaf."


def _in_place_of(old: Record, new: Record, loaded: LoadedSetup | None) -> Record:
    assert loaded
    new = replace(
        new,
        source=old.source,
        path=old.path,
        sha256=old.sha256,
        video_seconds=old.video_seconds,
        sample=old.sample,
        declared=old.declared,
        supersedes=old.id,
    )
    return loaded.names.judged(new, loaded.model)


def _answer(record: Record) -> tuple[object, ...]:
    return record.model, record.status, record.reason, record.candidates, record.declaration


def _of_same_part(old: Record, found: Sequence[Record]) -> list[Record]:
    """Return those of a file's new records that are about the same page and leaf as an old one."""
    on_page = [new for new in found if old.page is None or new.page == old.page]
    if not old.box:
        return on_page
    nearest = max(on_page, key=partial(_overlap, old), default=None)
    return [nearest] if nearest and _overlap(old, nearest) >= SAME_LEAF else []


def _overlap(one: Record, other: Record) -> float:
    if not (one.box and other.box):
        return 0.0
    (left, top, width, height), (x, y, w, h) = one.box, other.box
    across = max(min(left + width, x + w) - max(left, x), 0)
    down = max(min(top + height, y + h) - max(top, y), 0)
    return across * down / max(width * height + w * h - across * down, 1)

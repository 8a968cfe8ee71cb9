"""In a worker process: identifies stored pictures again."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from edgeid.errors import PictureError, describe
from edgeid.imaging.decode import read_file
from edgeid.imaging.picture import Region
from edgeid.model.model import Model
from edgeid.record import Record, new_record
from edgeid.workers.pool import DEATHS, Pool, WorkerDiedError
from edgeid.workers.worker import Worker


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

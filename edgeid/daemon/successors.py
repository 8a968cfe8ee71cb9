"""Makes the records that supersede old ones, for `reruns.py`.

It chooses each old record's model and settings, has a worker identify the stored picture again,
and pairs the new records with the old.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.daemon.config import Config
from edgeid.daemon.models import ModelSlot
from edgeid.daemon.sources import SourceContext
from edgeid.errors import ConfigError, PictureError, describe
from edgeid.imaging.decode import read_file
from edgeid.journal.reruns import Counts, Setup
from edgeid.journal.write import Result
from edgeid.model.model import Model
from edgeid.model.trade_names import TradeNames
from edgeid.plugin.registry import Registry
from edgeid.plugin.sink import Entry
from edgeid.record import Record, new_record, path_text
from edgeid.workers.messages import ExamineOptions
from edgeid.workers.pool import DEATHS, Pool, WorkerDiedError
from edgeid.workers.worker import Worker

SAME_LEAF = 0.5  # the share of their joint area that two boxes have in common; a customary value

OTHERS = ""  # stands for any source that has no setup of its own, such as the pages' uploads


class LoadedSetup(NamedTuple):
    """A setup with its files loaded."""

    setup: Setup
    model: Model
    names: TradeNames


def from_home(config: Config, path: Path) -> str:
    """Spell a path from the state's parent, so that it holds when the whole project is moved."""
    home = config.path(config.state).parent
    return path_text(path.relative_to(home) if path.is_relative_to(home) else path)


def configured_setups(
    config: Config, contexts: Mapping[str, SourceContext], *, only_named: bool = False
) -> dict[str, Setup]:
    """Return what a config says, by source. With `only_named`, no default model counts."""
    spelt = partial(from_home, config)
    names = spelt(config.path(config.names)) if config.names else None
    setups = {OTHERS: Setup(spelt(config.path(config.model)), names=names)} if config.model else {}
    for name, context in contexts.items():
        source = context.config
        if source.model or config.model or not only_named:
            model = spelt(context.slot.path)
            setups[name] = Setup(
                model, source.region, source.dpi, source.each_leaf, names, source.measure
            )
    return setups


class LoadedSetups:
    """Holds one rerun's models, so that it ends with those that it began with."""

    def __init__(
        self,
        setups: Mapping[str, Setup],
        home: Path,
        slots: Mapping[Path, ModelSlot],
        registry: Registry,
    ) -> None:
        self._setups, self._home, self._registry = setups, home, registry
        self._slots = dict(slots)
        self._loaded: dict[tuple[str | None, str], LoadedSetup] = {}

    def of(self, record: Record) -> LoadedSetup:
        """Raises `EdgeIdError` if the record has no model that can be used."""
        stem = record.model.rpartition("@")[0]
        if (key := (record.source, stem)) not in self._loaded:
            setup = self._setups.get(record.source or OTHERS) or self._borrowed(record, stem)
            if (path := self._home / setup.model) not in self._slots:
                self._slots[path] = ModelSlot(path, self._registry, may_be_missing=False)
            (slot := self._slots[path]).catch_up()
            if slot.health.fault or not (model := slot.model):
                raise ConfigError(slot.health.fault or f"There is no model at {path} yet.")
            names = TradeNames(self._home / setup.names if setup.names else None)
            self._loaded[key] = LoadedSetup(setup, model, names)
        return self._loaded[key]

    def _borrowed(self, record: Record, stem: str) -> Setup:
        """An upload was identified by some source's model, which its record names."""
        alike = [setup for setup in self._setups.values() if Path(setup.model).stem == stem]
        if setup := next(iter(alike), self._setups.get(OTHERS)):
            return replace(setup, region=None, dpi=None, each_leaf=False, measure=False)
        raise ConfigError(
            f"The model of the source {record.source!r} is not known; name it with --model."
        )


class StoredFile(NamedTuple):
    """A file that has records, and how to look at it."""

    places: Sequence[bytes]  # where it may be
    sha256: str | None
    options: ExamineOptions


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
    contents = ((_content(file), file.options) for file in files)
    return msgspec.msgpack.encode(
        [[] if data is None else worker.identify_file(data, options) for data, options in contents]
    )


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

"""Writes the journal, which is the only commit point, and wakes those who follow it."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.errors import StateError
from edgeid.journal.read import TOTAL, Filter, History
from edgeid.journal.schema import DAY, Database
from edgeid.plugin.sink import Correction
from edgeid.record import SCHEMA, Record, timestamp


class Result(NamedTuple):
    """A record on its way into the journal."""

    record: Record
    place: bytes | None = None
    more: bool = False
    of_sample: bool = False


class Journal(History):
    """Every write is durable when it returns, or raises `StateError` and changes nothing."""

    def __init__(self, state: Path) -> None:
        super().__init__(Database(state, write=True))
        self._grown = threading.Condition()
        self.newest = self.last_seq()

    @contextmanager
    def growing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that may add entries."""
        with self.database.transaction() as connection:
            yield connection
            last = _last_seq(connection)
        with self._grown:
            self.newest = max(self.newest, last)
            self._grown.notify_all()

    def wait(self, after: int, seconds: float, stop: threading.Event | None = None) -> bool:
        """Wait for an entry past `after`, and say if there is one. See `wake` for `stop`."""
        with self._grown:
            self._grown.wait_for(
                lambda: self.newest > after or (stop is not None and stop.is_set()), seconds
            )
            return self.newest > after

    def wake(self) -> None:
        """Make those who wait look at their `stop`."""
        with self._grown:
            self._grown.notify_all()

    def append(
        self, record: Record, place: Path | None = None, *, of_sample: bool = False
    ) -> Record:
        """Store a record and return it with its `seq`. `of_sample` keeps it out of the totals."""
        result = Result(record, os.fsencode(place) if place else None, of_sample=of_sample)
        with self.growing() as connection:
            return insert(connection, [result])[0]

    def correct(self, seq: int, species: str | None, note: str | None = None) -> Correction:
        """Store a person's word on a record. To confirm it, give the species that it names.

        A word on a fused record holds for its pictures too, unless one has a label of its own.
        """
        with self.growing() as connection:
            if (entry := self.get(seq)) is None:
                raise StateError(f"The journal has no record {seq}.")
            correction = add_correction(connection, entry.record, species, note)
            record, before = entry.record, entry.correction
            pictures = set(record.fused_from or ())
            for it in (
                self.every(Filter(sample=record.sample)) if record.sample and pictures else ()
            ):
                own_label = it.correction and not (before and before.species == it.news.species)
                if it.record.id in pictures and not own_label:
                    add_correction(connection, it.record, species, note)
        return correction

    def set_places(self, places: Mapping[int, Path | None]) -> None:
        """Note, by `seq`, where records' pictures now are, or that they are no longer kept."""
        with self.database.transaction() as connection:
            connection.executemany(
                "UPDATE entries SET place = ? WHERE seq = ?",
                [(place and os.fsencode(place), seq) for seq, place in places.items()],
            )

    def set_cursor(self, sink: str, seq: int, places: Mapping[int, Path]) -> None:
        with self.database.transaction() as connection:
            connection.execute("REPLACE INTO cursors VALUES (?, ?)", (sink, seq))
            self.set_places(places)

    def note_model(self, name: str, levels: int, operations: float) -> None:
        with self.database.transaction() as connection:
            connection.execute("REPLACE INTO models VALUES (?, ?, ?)", (name, levels, operations))


def insert(connection: sqlite3.Connection, results: Sequence[Result]) -> list[Record]:
    """Add records within `Journal.growing`, and return them with their `seq`."""
    last = _last_seq(connection)
    records = [replace(it.record, seq=seq) for seq, it in enumerate(results, last + 1)]
    connection.executemany(
        "INSERT INTO entries VALUES (?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                *(it.seq, it.time, it.source, it.model, it.status, it.species, it.sample, it.level),
                *(it.cost.feature_ops + it.cost.classifier_ops, it.cost.ms),
                *(int(of_sample), int(more), it.path, place, msgspec.json.encode(it)),
            )
            for it, (_, place, more, of_sample) in zip(records, results, strict=True)
        ],
    )
    connection.execute(
        f"""INSERT INTO totals SELECT {DAY}, {TOTAL} FROM entries NOT INDEXED
            WHERE NOT of_sample AND seq > ? GROUP BY 1, 2, 3, 4, 5, 6 ON CONFLICT DO UPDATE SET
            count = count + excluded.count, operations = operations + excluded.operations,
            ms = ms + excluded.ms""",
        (last,),
    )
    return records


def add_correction(
    connection: sqlite3.Connection, record: Record, species: str | None, note: str | None
) -> Correction:
    """Add a correction of a stored record, within `Journal.growing`."""
    assert record.seq
    it = Correction(
        schema=SCHEMA,
        id=os.urandom(16).hex(),
        seq=_last_seq(connection) + 1,
        time=timestamp(),
        corrects=record.id,
        corrects_seq=record.seq,
        species=species,
        note=note,
    )
    connection.execute(
        "INSERT INTO entries (seq, corrects, time, species, json) VALUES (?, ?, ?, ?, ?)",
        (it.seq, record.seq, it.time, species, msgspec.json.encode(it)),
    )
    return it


def _last_seq(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchone()[0])

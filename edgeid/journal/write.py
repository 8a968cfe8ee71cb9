"""Writes the journal, which is the only commit point, and wakes those who follow it."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from edgeid.errors import StateError
from edgeid.journal.read import CORRECTIONS, TOTAL, Filter, History, Total
from edgeid.journal.schema import DAY, Database
from edgeid.plugin.sink import Correction, Entry
from edgeid.record import SCHEMA, Record, timestamp

EXPIRY_CHUNK = 5_000  # entries in one transaction, so that new records wait little

# Makes the samples of some votes due a new verdict. Bench's votes have no path, and get their
# verdict when it is asked for.
OPEN_SAMPLES = "REPLACE INTO open_samples SELECT source, sample FROM votes WHERE path NOT NULL AND"
ADD_TO_TOTALS = """ON CONFLICT DO UPDATE SET count = count + excluded.count,
                   operations = operations + excluded.operations, ms = ms + excluded.ms"""


class Result(NamedTuple):
    """A record on its way into the journal."""

    record: Record
    place: bytes | None = None
    more: bool = False  # the next is another page or leaf of the same file
    of_sample: bool = False  # it is a sample's verdict, which totals leave out
    replaces: str | None = None  # the hash of the file that this one overwrote


class Journal(History):
    """The daemon's own journal, which threads may share.

    Every write is durable when it returns, or raises `StateError` and changes nothing.
    """

    def __init__(self, state: Path) -> None:
        super().__init__(Database(state, write=True))
        self._grown = threading.Condition()
        self._depth = 0  # of nested transactions
        self.newest = self.last_seq()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit the block's writes together, and then wake those who wait for entries.

        Reads inside the block do not see its writes.
        """
        with self.database.transaction() as connection:
            self._depth += 1
            try:
                yield connection
            finally:
                self._depth -= 1
            if self._depth:
                return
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
        return self.insert([result])[0]

    def insert(self, results: Sequence[Result]) -> list[Record]:
        """Store records, and return them with their `seq`."""
        with self.transaction() as connection:
            last = _last_seq(connection)
            records = [replace(new.record, seq=seq) for seq, new in enumerate(results, last + 1)]
            connection.executemany(
                "INSERT INTO entries VALUES (?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(_row, records, results),
            )
            connection.execute(
                f"""INSERT INTO totals SELECT {DAY}, {TOTAL} FROM entries NOT INDEXED
                    WHERE NOT of_sample AND seq > ? GROUP BY 1, 2, 3, 4, 5, 6 {ADD_TO_TOTALS}""",
                (last,),
            )
            votes = [
                (
                    record.seq,
                    record.source,
                    record.sample,
                    record.watched_path,
                    record.declared,
                    new.replaces,
                )
                for record, new in zip(records, results, strict=True)
                if record.sample and not new.of_sample
            ]
            statement = "INSERT INTO votes VALUES (?, ?, ?, ?, ?, NULL, ?, NULL, NULL)"
            connection.executemany(statement, votes)
            connection.execute(f"{OPEN_SAMPLES} seq > ?", (last,))
        return records

    def correct(
        self, seq: int, species: str | None, note: str | None = None, *, undone: bool = False
    ) -> Correction:
        """Store a person's correction of a record. To confirm it, give the species that it names.

        Correcting a verdict corrects its pictures too, except any with a correction of its own.
        If a picture was identified again meanwhile, its present record is corrected.
        With `undone`, it takes the last correction back in the same way.
        """
        with self.transaction():
            if (entry := self.present(seq)) is None:
                raise StateError(f"The journal has no record {seq}.")
            correction = self.add_correction(entry.record, species, note, undone=undone)
            sample, before = entry.record.sample, entry.correction
            pictures = set(entry.record.fused_from or ())
            for picture in self.every(Filter(sample=sample)) if sample and pictures else ():
                own = picture.correction
                follows = (before and before.species == own.species) if own else not undone
                if picture.record.id in pictures and follows:
                    self.add_correction(picture.record, species, note, undone=undone)
        return correction

    def add_correction(
        self, record: Record, species: str | None, note: str | None, *, undone: bool = False
    ) -> Correction:
        """Store a correction of this stored record alone."""
        assert record.seq
        with self.transaction() as connection:
            correction = Correction(
                schema=SCHEMA,
                id=os.urandom(16).hex(),
                seq=_last_seq(connection) + 1,
                time=timestamp(),
                corrects=record.id,
                corrects_seq=record.seq,
                species=species,
                note=note,
                undone=undone,
            )
            connection.execute(
                "INSERT INTO entries (seq, corrects, time, species, json) VALUES (?, ?, ?, ?, ?)",
                (correction.seq, record.seq, correction.time, species, _encode(correction)),
            )
            connection.execute(f"{OPEN_SAMPLES} seq = ?", (record.seq,))
        return correction

    def set_places(self, places: Mapping[int, Path | None]) -> None:
        """Note, by `seq`, where records' pictures now are, or that they are no longer kept."""
        rows = [
            (place and os.fsencode(place), later)
            for seq, place in places.items()
            for later in self.successors(seq)
        ]
        self.database.write("UPDATE entries SET place = ? WHERE seq = ?", *rows)

    def set_cursor(self, sink: str, seq: int) -> None:
        self.database.write("REPLACE INTO cursors VALUES (?, ?)", (sink, seq))

    def skip_to(self, seq: int) -> None:
        """Give new entries higher numbers than this, which must be above the last."""
        with self.transaction() as connection:
            connection.execute("DELETE FROM sqlite_sequence")
            connection.execute("INSERT INTO sqlite_sequence VALUES ('entries', ?)", (seq,))

    def put_aside(self, sink: str, seq: int, cause: str) -> None:
        """Keep an entry that a sink could not deliver, until someone asks to `resend` it."""
        self.database.write("REPLACE INTO set_aside VALUES (?, ?, ?, 0)", (sink, seq, cause))

    def resend(self, sink: str) -> None:
        self.database.write("UPDATE set_aside SET due = 1 WHERE sink = ?", (sink,))

    def due_again(self, sink: str, limit: int) -> list[Entry]:
        """Return the first entries that are to be sent again."""
        query = "SELECT seq FROM set_aside WHERE sink = ? AND due ORDER BY seq LIMIT ?"
        return [self.entries(seq - 1, 1)[0] for (seq,) in self.database.read(query, (sink, limit))]

    def resent(self, sink: str, entries: Sequence[Entry]) -> None:
        rows = [(sink, entry.seq) for entry in entries]
        self.database.write("DELETE FROM set_aside WHERE sink = ? AND seq = ?", *rows)

    def superseded_totals(self) -> list[Total]:
        """Return what `totals` has lost to pictures that were identified again."""
        query = """SELECT source, model, status, species, level, sum(count), sum(operations),
                   sum(ms) FROM superseded_totals GROUP BY 1, 2, 3, 4, 5"""
        return [*map(Total._make, self.database.read(query))]

    def note_config(self, path: str | None) -> None:
        if path != self.last_config():
            self.database.write("REPLACE INTO last_config (rowid, path) VALUES (1, ?)", (path,))

    def note_model(self, name: str, levels: int, operations: float) -> None:
        self.database.write("REPLACE INTO models VALUES (?, ?, ?)", (name, levels, operations))

    def note_sheet(self, path: Path, sha256: str) -> None:
        self.database.write("REPLACE INTO sheets VALUES (?, ?)", (os.fsencode(path), sha256))

    def sheet_hash(self, path: Path) -> str | None:
        """Return the hash of what was last written to a results file."""
        rows = self.database.read("SELECT sha256 FROM sheets WHERE path = ?", (os.fsencode(path),))
        return rows[0][0] if rows else None

    def source_folders(self) -> dict[str, str]:
        """Return the folder that each source's name last stood for."""
        return dict(self.database.read("SELECT name, folder FROM sources"))

    def rename_sources(self, renames: Mapping[str, str], folders: Mapping[str, str]) -> None:
        """Give each old name's records and samples to its new name, and store `source_folders`."""
        steps = list(renames.items())
        if renames.keys() & renames.values():  # names that are swapped must not be mixed on the way
            steps = [(old, f"\n{new}") for old, new in steps] + [
                (f"\n{new}", new) for _, new in steps
            ]
        with self.transaction() as connection:
            for old, new in steps:
                for table in ("entries", "votes", "open_samples", "setups"):
                    statement = f"UPDATE OR REPLACE {table} SET source = ? WHERE source = ?"
                    connection.execute(statement, (new, old))
                for table in ("totals", "superseded_totals"):
                    connection.execute(
                        f"""INSERT INTO {table} SELECT day, ?, model, status, species, level, count,
                            operations, ms FROM {table} WHERE source = ? {ADD_TO_TOTALS}""",
                        (new, old),
                    )
                    connection.execute(f"DELETE FROM {table} WHERE source = ?", (old,))
                connection.execute("DELETE FROM relabelled WHERE source IN (?, ?)", (old, new))
            connection.execute("DELETE FROM sources")
            connection.executemany("INSERT INTO sources VALUES (?, ?)", folders.items())

    def expire(self, days: int, delivered: int) -> None:
        """Delete old records up to the entry `delivered`.

        Reviewed records, those set aside, each sample's latest verdict and its votes stay.
        """
        if not (days_old := self._expired(days)):
            return
        before, last = days_old
        query = f"""SELECT seq FROM entries NOT INDEXED
                    WHERE seq > ? AND seq <= ? AND {DAY} < ? AND corrects IS NULL
                    AND NOT EXISTS (SELECT 1 {CORRECTIONS})
                    AND seq NOT IN (SELECT seq FROM set_aside)
                    AND (NOT of_sample OR sample IS NULL OR EXISTS (
                        SELECT 1 FROM entries AS later WHERE later.sample = entries.sample
                        AND later.seq > entries.seq AND +later.source = entries.source
                        AND +later.of_sample))
                    ORDER BY seq LIMIT {EXPIRY_CHUNK}"""
        keep_vote = (
            "UPDATE votes SET json = (SELECT json FROM entries WHERE seq = ?1) WHERE seq = ?1"
        )
        old = [(0,)]
        while old:
            with self.transaction():  # so that no correction comes between the search and the end
                old = self.database.read(query, (old[-1][0], min(last, delivered), before))
                self.database.write(keep_vote, *old)
                self.database.write("DELETE FROM entries WHERE seq = ?", *old)

    def _expired(self, days: int) -> tuple[str, int] | None:
        """Return the first day to keep, and the last `seq` that is surely older.

        The last `days` days that have records stay, in case the clock leapt ahead. In case it was
        behind, a record is taken to be no older than those that were made before it.
        """
        now, read = datetime.now(UTC).date(), self.database.read
        query = "SELECT DISTINCT day FROM totals ORDER BY day DESC LIMIT 1 OFFSET ?"
        if not (kept := read(query, (days - 1,))):
            return None
        before = min(kept[0][0], (now - timedelta(days)).isoformat())
        # The plus sign drops the column's type, which would keep SQLite from the index of days.
        [(last_old, first_young)] = read(
            f"""SELECT (SELECT max(seq) FROM entries
                        WHERE {DAY} = (SELECT max(day) FROM totals WHERE day < ?1)),
                       min((SELECT min(seq) FROM entries WHERE {DAY} = +day))
                FROM (SELECT DISTINCT day FROM totals WHERE day BETWEEN ?1 AND ?2)""",
            (before, now.isoformat()),
        )
        return last_old and (before, min(last_old, first_young or last_old))


_encode = msgspec.json.encode


def _row(record: Record, result: Result) -> tuple[object, ...]:
    cost = record.cost
    return (
        *(record.seq, record.time, record.source, record.model, record.status, record.species),
        *(record.sample, record.level, cost.feature_ops + cost.classifier_ops, cost.ms),
        *(int(result.of_sample), int(result.more), record.path, result.place, _encode(record)),
    )


def _last_seq(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT ifnull(max(seq), 0) FROM sqlite_sequence").fetchone()[0])

"""The journal's SQLite file: its tables, one writer, and any number of readers."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edgeid.errors import StateError

VERSION = 1
APPLICATION = 0x45444749  # "EDGI"
FILE_NAME = "journal.sqlite"

TABLES = """
CREATE TABLE journal (id TEXT NOT NULL);

-- Records and corrections share one sequence, so that a sink needs one cursor.
CREATE TABLE entries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    corrects INTEGER,            -- set for a correction, which fills only time, species and json
    time TEXT NOT NULL, source TEXT, model TEXT, status TEXT, species TEXT, sample TEXT,
    level INTEGER, operations INTEGER, ms REAL,
    of_sample INTEGER,           -- a verdict on other records, which totals leave out
    more INTEGER, path TEXT, place BLOB, json BLOB NOT NULL
);
CREATE INDEX by_status ON entries (status);
CREATE INDEX by_species ON entries (species) WHERE species IS NOT NULL;
CREATE INDEX by_sample ON entries (sample) WHERE sample IS NOT NULL;
CREATE INDEX by_corrects ON entries (corrects) WHERE corrects IS NOT NULL;

-- Kept in step with entries, so that a summary does not read them. No key may be NULL.
CREATE TABLE totals (
    day TEXT, source TEXT, model TEXT, status TEXT, species TEXT, level INTEGER,
    count INTEGER, operations INTEGER, ms REAL,
    PRIMARY KEY (day, source, model, status, species, level)
) WITHOUT ROWID;

CREATE TABLE models (name TEXT PRIMARY KEY, levels INTEGER, full_operations REAL) WITHOUT ROWID;
CREATE TABLE cursors (sink TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE files (
    source TEXT, name BLOB, stamp TEXT NOT NULL, sha256 TEXT NOT NULL, device TEXT NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;

-- Samples with pictures that no fused record covers yet.
CREATE TABLE open_samples (source TEXT, sample TEXT, PRIMARY KEY (source, sample)) WITHOUT ROWID;
"""


def json_field(name: str) -> str:
    return f"json_extract(CAST(json AS TEXT), '$.{name}')"


# A query uses an index on an expression only if it spells the expression alike.
DAY = "substr(time, 1, 10)"
DECLARATION = json_field("declaration")
SUBJECT = "ifnull(sample, path)"
IS_VERDICT = f"(of_sample OR (sample IS NULL AND {json_field('declared')} IS NOT NULL))"

# Added to any journal that lacks them. Earlier releases pass over them, so VERSION stays, and a
# reader must manage without.
ADDITIONS = f"""
-- How far each source's pictures have been compared with this version of its labels.
CREATE TABLE IF NOT EXISTS relabelled (source TEXT PRIMARY KEY, version TEXT, seq INTEGER);
CREATE INDEX IF NOT EXISTS by_source ON entries (source);
CREATE INDEX IF NOT EXISTS by_declaration ON entries ({DECLARATION})
    WHERE {DECLARATION} IS NOT NULL;
CREATE INDEX IF NOT EXISTS verdicts ON entries (source, {SUBJECT}) WHERE {IS_VERDICT};
CREATE INDEX IF NOT EXISTS by_day ON entries ({DAY});
"""


class Database:
    """Threads may share it. Only the process that holds the state's lock opens it to write."""

    def __init__(self, state: Path, *, write: bool = False) -> None:
        self.path = state.absolute() / FILE_NAME
        if not write and not self.path.is_file():
            raise StateError(
                f"There is no journal in {state}; name its folder with --state or --config."
            )
        self._readers: list[sqlite3.Connection] = []
        self.write_lock = threading.RLock()
        with self._explained("opened"):
            self._writer = self._connect("rwc" if write else "ro")
            self._check(may_create=write)
            if write:
                self._writer.execute("PRAGMA journal_mode = WAL")
                self._writer.execute("PRAGMA synchronous = FULL")
                self._writer.execute("PRAGMA fullfsync = ON")  # or macOS leaves it in the drive
                self._writer.execute("PRAGMA journal_size_limit = 8000000")
                self._writer.executescript(ADDITIONS)
            query = "SELECT count(*) FROM sqlite_master WHERE name = 'by_day'"
            self.indexed = bool(self._writer.execute(query).fetchone()[0])
            self.id: str = self._writer.execute("SELECT id FROM journal").fetchone()[0]

    def _connect(self, mode: str) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?mode={mode}"
        link = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        link.execute("PRAGMA cache_size = -400")  # kB; the system caches the file anyway
        return link

    def _check(self, *, may_create: bool) -> None:
        application, version, tables = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if may_create and not tables:
            self._writer.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {TABLES} "
                f"INSERT INTO journal VALUES ('{os.urandom(4).hex()}'); "
                f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}; COMMIT;"
            )
        elif application != APPLICATION:
            raise StateError(f"{self.path} is not an edgeid journal; choose another state folder.")
        elif version > VERSION:
            raise StateError(f"{self.path} was written by a newer edgeid; upgrade to open it.")

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            damaged = type(error) is sqlite3.DatabaseError  # any other cause has a subclass
            fix = "; restore a backup, or move the state folder away" if damaged else ""
            raise StateError(f"The journal {self.path} cannot be {verb}: {error}{fix}.") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit all of the block's writes, durably, or none. An inner block joins the outer."""
        with self.write_lock, self._explained("written"):
            if self._writer.in_transaction:
                yield self._writer
                return
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield self._writer
                self._writer.commit()
            finally:
                self._writer.rollback()

    def read(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        """Return a query's rows as they were last committed."""
        with self._explained("read"):
            try:
                reader = self._readers.pop()
            except IndexError:
                reader = self._connect("ro")
            try:
                return reader.execute(query, values).fetchall()
            finally:
                self._readers.append(reader)

    def close(self) -> None:
        with self.write_lock, suppress(sqlite3.Error, StateError), closing(self._writer):
            # A reader closes last, and so leaves SQLite's side files in place. Without them, a
            # user who may not write to the folder could not read the journal either.
            self.read("SELECT id FROM journal")
            self._writer.execute("PRAGMA wal_checkpoint")
        while self._readers:
            self._readers.pop().close()

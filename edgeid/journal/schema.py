"""The journal's SQLite file: its tables and their migrations, one writer, and many readers."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edgeid.errors import StateError

APPLICATION = 0x45444749  # "EDGI"
FILE_NAME = "journal.sqlite"
OLDEST_SQLITE = (3, 35)


def json_field(name: str) -> str:
    """Return the SQL for one field of an entry's JSON."""
    return f"json_extract(CAST(json AS TEXT), '$.{name}')"


# A query uses an index on an expression only if it spells the expression alike.
DAY = "substr(time, 1, 10)"
DECLARATION = json_field("declaration")
SHA256 = json_field("sha256")
SUBJECT = "ifnull(sample, path)"
IS_VERDICT = f"(of_sample OR (sample IS NULL AND {json_field('declared')} IS NOT NULL))"
IS_PART = f"ifnull({json_field('page')}, {json_field('box')}) IS NOT NULL"  # of a file with several

_ENTRIES = """
CREATE TABLE journal (id TEXT NOT NULL);
INSERT INTO journal VALUES (lower(hex(randomblob(4))));

-- Records and corrections share one sequence, so that a sink needs one cursor. An entry's json
-- never changes. Its source, sample and place say where it belongs now.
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

-- The files that have records.
CREATE TABLE files (
    source TEXT, name BLOB, stamp TEXT NOT NULL, sha256 TEXT NOT NULL, device TEXT NOT NULL,
    PRIMARY KEY (source, name)
) WITHOUT ROWID;

-- Samples that have changed since their last verdict.
CREATE TABLE open_samples (source TEXT, sample TEXT, PRIMARY KEY (source, sample)) WITHOUT ROWID;
"""

# Release 0.2.0 made these without raising the number, so they may be there already.
_INDEXES = f"""
CREATE INDEX IF NOT EXISTS by_source ON entries (source);
CREATE INDEX IF NOT EXISTS by_declaration ON entries ({DECLARATION})
    WHERE {DECLARATION} IS NOT NULL;
CREATE INDEX IF NOT EXISTS verdicts ON entries (source, {SUBJECT}) WHERE {IS_VERDICT};
CREATE INDEX IF NOT EXISTS by_day ON entries ({DAY});

-- How far each source's pictures have been compared with this version of its labels.
CREATE TABLE IF NOT EXISTS relabelled (source TEXT PRIMARY KEY, version TEXT, seq INTEGER);

-- How far each video file has been handled.
CREATE TABLE IF NOT EXISTS recordings (
    source TEXT, sha256 TEXT, stamp TEXT NOT NULL,
    seconds REAL NOT NULL,      -- of the frame that led to the last record
    records INTEGER NOT NULL,   -- that this frame has led to
    finished INTEGER NOT NULL,
    PRIMARY KEY (source, sha256)
) WITHOUT ROWID;
"""

_VOTES = f"""
-- The facts behind verdicts: one row for each picture that is in a sample.
CREATE TABLE votes (
    seq INTEGER PRIMARY KEY,     -- of the picture's record
    source TEXT, sample TEXT NOT NULL, path TEXT,
    declared TEXT,               -- now, which a corrected table changes
    withdrawn TEXT,              -- by 'review', by 'table', or since it was 'moved'
    replaces TEXT,               -- the hash of the file that this one overwrote
    json BLOB                    -- the record, once retention has taken it out of entries
);
CREATE INDEX votes_by_sample ON votes (sample);

-- A file of the same path overwrote the one before, unless that had been moved away. The last
-- verdict has the declaration, unless it lists several.
INSERT INTO votes SELECT seq, source, sample, path,
    ifnull((SELECT iif({json_field("message")} LIKE 'Its pictures are declared as different%',
                       NULL, {json_field("declared")})
            FROM entries AS verdict WHERE verdict.sample = picture.sample
            AND +verdict.source = picture.source AND +verdict.of_sample AND seq > picture.seq
            ORDER BY seq DESC LIMIT 1), {json_field("declared")}),
    NULL, nullif(lag({json_field("sha256")}) OVER (PARTITION BY source, place ORDER BY seq),
                 {json_field("sha256")}), NULL
    FROM entries AS picture WHERE sample IS NOT NULL AND NOT of_sample;

-- Which folder each source's name stands for, so that its records can follow a new name.
CREATE TABLE sources (name TEXT PRIMARY KEY, folder TEXT NOT NULL) WITHOUT ROWID;
"""

_SUPERSEDED = "superseded (seq INTEGER PRIMARY KEY, successor INTEGER NOT NULL)"
_LAST_CONFIG = "last_config (path TEXT)"
_SET_ASIDE = """set_aside (
    sink TEXT, seq INTEGER, cause TEXT NOT NULL,
    due INTEGER NOT NULL,        -- someone has asked for it to be sent again
    PRIMARY KEY (sink, seq)
) WITHOUT ROWID"""

_AGAIN = f"""
-- Records whose picture was identified again, each with the record that took its place.
CREATE TABLE {_SUPERSEDED};
CREATE INDEX parts ON entries (path) WHERE {IS_PART};

-- What those records added to totals. Metrics count it still, since a counter may not fall.
CREATE TABLE superseded_totals (
    day TEXT, source TEXT, model TEXT, status TEXT, species TEXT, level INTEGER,
    count INTEGER, operations INTEGER, ms REAL,
    PRIMARY KEY (day, source, model, status, species, level)
) WITHOUT ROWID;

-- A successor's vote replaces the old one, and keeps its place in the order: the first seq.
ALTER TABLE votes ADD COLUMN first INTEGER;

-- Each request to identify pictures again, with how far it has come.
CREATE TABLE reruns (id INTEGER PRIMARY KEY, json BLOB NOT NULL);

-- The config file of the last `watch`, and how each source's pictures were last identified. They
-- serve a command that is given only the state folder.
CREATE TABLE {_LAST_CONFIG};
CREATE TABLE setups (source TEXT PRIMARY KEY, json BLOB NOT NULL) WITHOUT ROWID;

-- Entries that a sink's other side has rejected.
CREATE TABLE {_SET_ASIDE};
"""

_CHANGED_FILES = f"""
-- A checksum of each page of a TIFF, by which they are known again once the file has grown.
ALTER TABLE files ADD COLUMN pages BLOB NOT NULL DEFAULT x'';

-- Finds a picture that has moved from one sample to another.
CREATE INDEX by_content ON entries ({SHA256}) WHERE sample IS NOT NULL;

-- What the daemon last wrote to each results file, so that it notices a person's changes.
CREATE TABLE sheets (path BLOB PRIMARY KEY, sha256 TEXT NOT NULL) WITHOUT ROWID;
"""

# A journal's `user_version` counts how many of these it has had. A released one never changes.
# Only the daemon migrates, so `History` keeps to the first one's tables and to `_READ_AS_EMPTY`.
MIGRATIONS = (_ENTRIES, _INDEXES, _VOTES, _AGAIN, _CHANGED_FILES)
_READ_AS_EMPTY = {_AGAIN: (_SUPERSEDED, _LAST_CONFIG, _SET_ASIDE)}  # where that migration is due


class Database:
    """The open file. Threads may share it. Only the holder of the state's lock may write."""

    def __init__(self, state: Path, *, write: bool = False) -> None:
        self.path = state.absolute() / FILE_NAME
        if not write and not self.path.is_file():
            raise StateError(
                f"There is no journal in {state}; name its folder with --state or --config."
            )
        self._readers: list[sqlite3.Connection] = []
        self._lacking: list[str] = []
        self.write_lock = threading.RLock()
        with self._explained("opened"):
            self._writer = self._connect("rwc" if write else "ro")
            version = self._version(may_be_empty=write)
            if write:
                self._writer.execute("PRAGMA journal_mode = WAL")
                self._writer.execute("PRAGMA synchronous = FULL")
                self._writer.execute("PRAGMA fullfsync = ON")  # or macOS leaves it in the drive
                self._writer.execute("PRAGMA journal_size_limit = 8000000")
                for number, script in enumerate(MIGRATIONS[version:], version + 1):
                    self._writer.executescript(
                        f"BEGIN; {script} PRAGMA application_id = {APPLICATION}; "
                        f"PRAGMA user_version = {number}; COMMIT;"
                    )
            else:
                for script in MIGRATIONS[version:]:
                    self._lacking += _READ_AS_EMPTY.get(script, ())
            self.id: str = self._writer.execute("SELECT id FROM journal").fetchone()[0]
        self.was_migrated = write and version < len(MIGRATIONS)  # as a new one is, too
        self._inodes = self._present_inodes()

    def _present_inodes(self) -> tuple[int, int] | None:
        try:
            return self.path.stat().st_ino, Path(f"{self.path}-wal").stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None

    def check_present(self) -> None:
        """Raise `StateError` if the open files were deleted, which SQLite does not notice."""
        if self._present_inodes() != self._inodes:
            raise StateError(
                f"The journal {self.path} was deleted or replaced while edgeid ran; start it again."
            )

    def _connect(self, mode: str) -> sqlite3.Connection:
        address = f"{self.path.as_uri()}?mode={mode}"
        link = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        link.execute("PRAGMA cache_size = -400")  # kB; the system caches the file anyway
        for table in self._lacking:
            link.execute(f"CREATE TEMP TABLE {table}")
        return link

    def _version(self, *, may_be_empty: bool) -> int:
        application, version, tables = self._writer.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if may_be_empty and not tables:
            return 0
        if application != APPLICATION:
            raise StateError(f"{self.path} is not an edgeid journal; choose another state folder.")
        if version > len(MIGRATIONS):
            raise StateError(f"{self.path} was written by a newer edgeid; upgrade to open it.")
        return int(version)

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
                self.check_present()
                self._writer.commit()
            finally:
                self._writer.rollback()

    def write(self, statement: str, *rows: Sequence[object]) -> None:
        """Run a statement once for each row of values, in one transaction."""
        with self.transaction() as connection:
            connection.executemany(statement, rows)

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

    def damage(self) -> str | None:
        """Read the whole file, and return the first damage that SQLite finds in it."""
        [(finding,)] = self.read("PRAGMA quick_check(1)")
        return None if finding == "ok" else str(finding)

    def copy_to(self, path: Path, cursors: Mapping[str, int]) -> None:
        """Write a whole copy, even while the daemon runs, with the sinks at these cursors."""
        with self._explained("copied"), closing(sqlite3.connect(path)) as copy, copy:
            self._writer.backup(copy)
            copy.execute("DELETE FROM cursors")
            copy.executemany("INSERT INTO cursors VALUES (?, ?)", cursors.items())

    def close(self) -> None:
        with self.write_lock, suppress(sqlite3.Error, StateError), closing(self._writer):
            # A reader closes last, and so leaves SQLite's side files in place. Without them, a
            # user who may not write to the folder could not read the journal either.
            self.read("SELECT id FROM journal")
            self._writer.execute("PRAGMA wal_checkpoint")
        while self._readers:
            self._readers.pop().close()


def check_sqlite() -> None:
    """Raise `StateError` if this Python's SQLite lacks what the journal uses."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise StateError(f"SQLite {sqlite3.sqlite_version} is too old; the journal needs {needed}.")

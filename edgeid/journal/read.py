"""Reads the journal: entries in order, filtered pages of records, verdicts and totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from edgeid.journal.schema import (
    DAY,
    DECLARATION,
    IS_PART,
    IS_VERDICT,
    SHA256,
    SUBJECT,
    Database,
    json_field,
)
from edgeid.plugin.sink import Correction, Entry
from edgeid.record import Record

CHUNK = 1000
RECENT = 20_000  # entries of all sources, which bounds the search for a rare source's
LAST_SEQ = 2**63 - 1

# An entry as the journal holds it: seq, the record's JSON, the correction's, place and more.
RawEntry = tuple[int, bytes, bytes | None, bytes | None, int]

_WILD = re.compile(r"[%_\\]")  # in a pattern of LIKE
_record = msgspec.json.Decoder(Record).decode
_correction = msgspec.json.Decoder(Correction).decode

_IN_TOTALS = ("source", "status", "species", "since", "until")  # the filters that totals can serve
# A `Total`'s fields, from grouped entries.
TOTAL = """ifnull(source, ''), model, status, ifnull(species, ''), ifnull(level, 0),
           count(*), sum(operations), sum(ms)"""
CORRECTIONS = "FROM entries AS later WHERE later.corrects = entries.seq"
IS_PRESENT = "NOT EXISTS (SELECT 1 FROM superseded WHERE superseded.seq = entries.seq)"
STANDING = f"iif({json_field('undone')}, NULL, json)"  # a correction's JSON, unless it undoes one
_ENTRY = f"seq, json, (SELECT {STANDING} {CORRECTIONS} ORDER BY seq DESC), place, more"
_LATEST_VERDICTS = f"""(SELECT max(seq) AS latest FROM entries WHERE {IS_VERDICT}
                        AND {SUBJECT} IS NOT NULL GROUP BY source, {SUBJECT}
                       ) CROSS JOIN entries ON seq = latest"""
# Clocks jump, so days may interleave. This hops from day to day in their index.
_SEQS_OF_DAYS = f"""
    WITH RECURSIVE days (day) AS (
        SELECT (SELECT {DAY} FROM entries WHERE {DAY} >= ?1 ORDER BY {DAY})
        UNION ALL SELECT (SELECT {DAY} FROM entries WHERE {DAY} > day ORDER BY {DAY})
        FROM days WHERE day < ?2)
    SELECT ifnull(min((SELECT min(seq) FROM entries WHERE {DAY} = day)) - 1, 0),
           ifnull(max((SELECT max(seq) FROM entries WHERE {DAY} = day)) + 1, 0)
    FROM days WHERE day <= ?2
"""


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which records are wanted. A field left at None does not narrow them."""

    source: str | None = None
    status: str | None = None
    species: str | None = None  # as the model named it
    sample: str | None = None
    declaration: str | None = None
    since: str | None = None  # a UTC day, or a time as records spell it
    until: str | None = None  # likewise, and not included
    path: str | None = None  # any part of it, in any case of ASCII letters
    reviewed: bool | None = None  # whether it has a correction
    with_superseded: bool = False  # also those whose picture was identified again
    among: tuple[str, ...] | None = None  # species, of which the model or a person named one
    as_of: int | None = None  # a `seq`; later records and corrections are disregarded

    def sql(self, time_column: str = "time") -> tuple[str, list[object]]:
        """Return the tests for a WHERE clause, and their values."""
        equal = {
            "sample": self.sample,
            DECLARATION: self.declaration,
            "species": self.species,
            "status": self.status,
            "source": self.source,
        }
        # SQLite cannot know which index narrows most. A plus sign keeps it from the others.
        best = None if self.reviewed else next(filter(equal.get, equal), None)
        tests = {f"{'' if key == best else '+'}{key} = ?": equal[key] for key in equal} | {
            f"{time_column} >= ?": self.since,
            f"{time_column} < ?": self.until,
            r"path LIKE ? ESCAPE '\'": self.path
            and "%{}%".format(_WILD.sub(r"\\\g<0>", self.path)),
            "seq <= ?": self.as_of,
        }
        used = {test: value for test, value in tests.items() if value is not None}
        values: list[object] = list(used.values())
        until = f"{LAST_SEQ if self.as_of is None else self.as_of:d}"
        latest = f"(SELECT {{}} {CORRECTIONS} AND later.seq <= {until} ORDER BY seq DESC)"
        corrected = "seq IN (SELECT corrects FROM entries WHERE corrects IS NOT NULL)"
        parts = {
            True: [corrected, f"{latest.format(STANDING)} IS NOT NULL"],
            False: [f"{latest.format(STANDING)} IS NULL"],
            None: ["1"],
        }[self.reviewed]
        if self.among is not None:
            # Through the indexes, SQLite would sort every match to find the newest few.
            among = f"IN ({', '.join('?' * len(self.among))})"
            parts.append(
                f"(+species {among} OR ({corrected} AND {latest.format('species')} {among}))"
            )
            values += self.among * 2
        return " AND ".join([*used, *parts]), values


class Total(NamedTuple):
    """Records that share the first five fields. No species is "", and no level is 0."""

    source: str
    model: str
    status: str
    species: str
    level: int
    records: int
    operations: int
    ms: float


class SetAside(NamedTuple):
    """The entries that one sink could not deliver."""

    entries: int
    last_seq: int
    last_cause: str


class History:
    """A journal as anyone may read it, whether or not the daemon is running."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.id = database.id

    def last_seq(self) -> int:
        rows = self.database.read("SELECT seq FROM sqlite_sequence")
        return int(rows[0][0]) if rows else 0

    def entries(self, after: int, limit: int = CHUNK) -> list[Entry]:
        """Return results and corrections in the order in which they were made."""
        rows = self.database.read(
            """SELECT this.seq, ifnull(old.json, this.json), iif(old.seq, this.json, NULL),
                      ifnull(old.place, this.place), this.more
               FROM entries AS this LEFT JOIN entries AS old ON old.seq = this.corrects
               WHERE this.seq > ? ORDER BY this.seq LIMIT ?""",
            (after, limit),
        )
        return decoded(rows)

    def page(
        self,
        wanted: Filter,
        *,
        before: int | None = None,
        after: int | None = None,
        limit: int = 50,
    ) -> list[Entry]:
        """Return records with their latest corrections: newest first, or oldest if `after`."""
        span = self._span(wanted, after or 0, LAST_SEQ if before is None else before)
        order = "ORDER BY seq DESC" if after is None else "ORDER BY seq"
        return decoded(self._select(_ENTRY, wanted, span, f"{order} LIMIT {limit:d}"))

    def every(self, wanted: Filter, after: int = 0) -> Iterator[Entry]:
        """Yield all such records, oldest first, in constant memory."""
        return chain.from_iterable(map(decoded, self.stored(wanted, after)))

    def stored(self, wanted: Filter, after: int = 0) -> Iterator[list[RawEntry]]:
        """Yield the same in chunks, not yet decoded."""
        span = self._span(wanted, after, LAST_SEQ)
        while rows := self._select(_ENTRY, wanted, span, f"ORDER BY seq LIMIT {CHUNK}"):
            yield rows
            if len(rows) < CHUNK:  # to ask again would search the rest a second time
                break
            span = (rows[-1][0], span[1])

    def pictures(self, wanted: Filter, after: int, until: int) -> list[Entry]:
        """Return the next such records that are no sample's verdict, oldest first."""
        span = self._span(wanted, after, until + 1)
        rest = f"AND NOT of_sample ORDER BY seq LIMIT {CHUNK}"
        return decoded(self._select(_ENTRY, wanted, span, rest))

    def last(self, wanted: Filter, count: int) -> list[int]:
        """Return the `seq` of the newest `count` such records, oldest first."""
        rows = self._select("seq", wanted, self._span(wanted), f"ORDER BY seq DESC LIMIT {count:d}")
        return [seq for (seq,) in reversed(rows)]

    def at(self, seqs: Sequence[int]) -> Iterator[Entry]:
        """Yield these records with their latest corrections, in the order given."""
        return chain.from_iterable(map(decoded, self.stored_at(seqs)))

    def stored_at(self, seqs: Sequence[int]) -> Iterator[list[RawEntry]]:
        query = f"""SELECT {_ENTRY} FROM (SELECT value FROM json_each(?))
                    CROSS JOIN entries ON seq = value WHERE corrects IS NULL"""
        for start in range(0, len(seqs), CHUNK):
            chunk = msgspec.json.encode(seqs[start : start + CHUNK]).decode()
            yield self.database.read(query, (chunk,))

    def get(self, seq: int) -> Entry | None:
        """Return one record with its latest correction."""
        return next(self.at([seq]), None) if 0 < seq < LAST_SEQ else None

    def present(self, seq: int) -> Entry | None:
        """Return a record or, if its picture was identified again, the latest in its place."""
        return self.get(self.successors(seq)[-1]) if 0 < seq < LAST_SEQ else None

    def successors(self, seq: int) -> list[int]:
        """Return a record's `seq`, followed by that of each record that took its place."""
        query = """WITH RECURSIVE line (seq) AS (
                       SELECT ? UNION ALL SELECT successor FROM line JOIN superseded USING (seq)
                   ) SELECT seq FROM line"""
        return [later for (later,) in self.database.read(query, (seq,))]

    def parts_of(self, record: Record) -> list[Entry]:
        """Return the present record of each page and leaf of this record's file."""
        query = f"""SELECT {_ENTRY} FROM entries WHERE path = ? AND {IS_PART}
                    AND {SHA256} = ? AND {IS_PRESENT}"""
        return decoded(self.database.read(query, (record.path, record.sha256)))

    def of_file(self, record: Record, place: bytes | None, sha256: str) -> list[Entry]:
        """Return the present records that this record's file got while it had another hash.

        Only pages and leaves are indexed, so a lone record is sought from the newest backwards.
        """
        query = f"""SELECT {_ENTRY} FROM entries WHERE path = ?1 AND +source = ?2 AND place = ?3
                    AND {SHA256} = ?4 AND {IS_PRESENT}"""
        values = record.path, record.source, place, sha256
        parts = self.database.read(f"{query} AND {IS_PART}", values)
        return decoded(parts or self.database.read(f"{query} ORDER BY seq DESC LIMIT 1", values))

    def verdicts(self, wanted: Filter) -> list[int]:
        """Return the `seq` of each sample's latest verdict, if it is such a record.

        A declared picture that is in no sample is its own verdict.
        """
        test, values = wanted.sql()
        rows = self.database.read(f"SELECT seq FROM {_LATEST_VERDICTS} WHERE {test}", values)
        return sorted(seq for (seq,) in rows)

    def sample_results(self, wanted: Filter) -> dict[str, int]:
        """Count samples by their latest verdict's declaration, if that is such a record."""
        test, values = wanted.sql()
        query = f"""SELECT ifnull({DECLARATION}, 'not_declared'), count(*) FROM {_LATEST_VERDICTS}
                    WHERE of_sample AND {test} GROUP BY 1"""
        return dict(self.database.read(query, values))

    def judged_samples(self, source: str) -> set[str]:
        query = f"SELECT {SUBJECT} FROM entries WHERE {IS_VERDICT} AND source = ? ORDER BY 1"
        return {name for (name,) in self.database.read(query, (source,)) if name}

    def verdict_on(self, source: str, sample: str) -> Entry | None:
        """Return a sample's latest verdict."""
        query = f"""SELECT {_ENTRY} FROM entries WHERE sample = ? AND +source = ? AND +of_sample
                    ORDER BY seq DESC LIMIT 1"""
        return next(iter(decoded(self.database.read(query, (sample, source)))), None)

    def open_samples(self, source: str) -> list[str]:
        """Return the samples that are due a verdict."""
        query = "SELECT sample FROM open_samples WHERE source = ?"
        return [sample for (sample,) in self.database.read(query, (source,))]

    def names(self, column: str) -> set[str]:
        """Return every source, species or sample that has a record."""
        query = f"""WITH RECURSIVE names (name) AS (
                        SELECT '' UNION ALL
                        SELECT (SELECT min({column}) FROM entries WHERE {column} > name)
                        FROM names WHERE name IS NOT NULL
                    ) SELECT name FROM names"""
        return {name for (name,) in self.database.read(query) if name}

    def totals(self, wanted: Filter) -> list[Total]:
        """Sum up records, without samples' verdicts. Whole days cost almost nothing."""
        if wanted != Filter(**{name: getattr(wanted, name) for name in _IN_TOTALS}):
            return self._totals_of_entries(wanted)
        since, until = wanted.since, wanted.until
        first, end = since and _next_midnight(since), until and until[:10]
        if first and end and first >= end:
            return self._totals_of_entries(wanted)
        test, values = replace(wanted, since=first, until=end).sql("day")
        rows = self.database.read(
            f"""SELECT source, model, status, species, level, sum(count), sum(operations), sum(ms)
                FROM totals WHERE {test} GROUP BY 1, 2, 3, 4, 5 HAVING sum(count)""",
            values,
        )
        totals = [Total(*row) for row in rows]
        if first != since:
            totals += self._totals_of_entries(replace(wanted, until=first))
        if end != until:
            totals += self._totals_of_entries(replace(wanted, since=end))
        return totals

    def recent_statuses(self, source: str, model: str, count: int) -> list[str]:
        """Return the status of the last new pictures that this model examined for this source."""
        rows = self.database.read(
            f"""SELECT status FROM entries NOT INDEXED
                WHERE seq > ? AND source = ? AND model = ? AND level AND NOT of_sample
                AND {json_field("supersedes")} IS NULL ORDER BY seq DESC LIMIT ?""",
            (self.last_seq() - RECENT, source, model, count),
        )
        return [status for (status,) in rows]

    def reviewed_seqs(self) -> set[int]:
        """Return the `seq` of each record that has a correction, or had one that was undone."""
        query = "SELECT corrects FROM entries WHERE corrects IS NOT NULL"
        return {seq for (seq,) in self.database.read(query)}

    def full_operations(self) -> dict[str, tuple[int, float]]:
        """Return, by model, its levels and what a picture costs if it goes through them all."""
        return {row[0]: row[1:] for row in self.database.read("SELECT * FROM models")}

    def cursors(self) -> dict[str, int]:
        """Return the last entry that each sink has delivered."""
        return dict(self.database.read("SELECT sink, seq FROM cursors"))

    def last_config(self) -> str | None:
        """Return the config file that the daemon last ran with, from the state folder's parent."""
        return next((path for (path,) in self.database.read("SELECT path FROM last_config")), None)

    def set_aside(self) -> dict[str, SetAside]:
        """Return, by sink, the entries that wait for `edgeid resend`."""
        # With max(), SQLite takes the cause from the same row.
        query = "SELECT sink, count(*), max(seq), cause FROM set_aside WHERE NOT due GROUP BY sink"
        return {row[0]: SetAside(*row[1:]) for row in self.database.read(query)}

    def _totals_of_entries(self, wanted: Filter) -> list[Total]:
        rest = "AND NOT of_sample GROUP BY 1, 2, 3, 4, 5"
        return [Total(*row) for row in self._select(TOTAL, wanted, self._span(wanted), rest)]

    def _select(self, columns: str, wanted: Filter, span: tuple[int, int], rest: str) -> list[Any]:
        test, values = wanted.sql()
        if not wanted.with_superseded:
            test += f" AND {IS_PRESENT}"
        return self.database.read(
            f"""SELECT {columns} FROM entries
                WHERE corrects IS NULL AND seq > ? AND seq < ? AND {test} {rest}""",
            (*span, *values),
        )

    def _span(self, wanted: Filter, after: int = 0, before: int = LAST_SEQ) -> tuple[int, int]:
        """Narrow the range of `seq` to that of the wanted days."""
        if not (wanted.since or wanted.until):
            return after, before
        days = ((wanted.since or "")[:10], (wanted.until or "9999-99")[:10])
        [(low, high)] = self.database.read(_SEQS_OF_DAYS, days)
        return max(after, low), min(before, high)


def read_moment(text: str) -> str:
    """Spell a typed day, time or age as a `Filter` takes it. Raises `ValueError` with examples."""
    try:
        if ago := re.fullmatch(r"(\d+) ?([mhd])", text):
            minutes = int(ago[1]) * {"m": 1, "h": 60, "d": 1440}[ago[2]]
            moment = datetime.now(UTC) - timedelta(minutes=minutes)
        else:
            moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError) as error:
        examples = "2027-01-31, 2027-01-31T14:30, 90m, 12h or 7d"
        raise ValueError(f"{text!r} is not like {examples}.") from error
    spelt = moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    return spelt.removesuffix("T00:00:00.000Z")  # whole days have totals of their own


def _next_midnight(moment: str) -> str:
    if len(moment) == len("2027-01-02"):
        return moment
    day = min(date.fromisoformat(moment[:10]), date.max - timedelta(1))
    return (day + timedelta(1)).isoformat()


def decoded(rows: list[RawEntry]) -> list[Entry]:
    return [
        Entry(
            seq, _record(record), _correction(correction) if correction else None, place, bool(more)
        )
        for seq, record, correction, place, more in rows
    ]

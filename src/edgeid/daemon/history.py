"""Reads the journal: entries in order, filtered pages of records, and totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from edgeid.daemon.database import Database
from edgeid.plugin.sink import Correction, Entry
from edgeid.record import Record

_record = msgspec.json.Decoder(Record).decode
_correction = msgspec.json.Decoder(Correction).decode

_CORRECTIONS = "FROM entries AS later WHERE later.corrects = entries.seq"
TOTALS_OF_ENTRIES = """
    SELECT substr(time, 1, 10), ifnull(source, ''), model, status, ifnull(species, ''),
           ifnull(level, 0), count(*), sum(operations), sum(ms)
    FROM entries WHERE NOT of_sample AND {} GROUP BY 1, 2, 3, 4, 5, 6
"""


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Which records are wanted. A field left at None does not narrow them."""

    source: str | None = None
    status: str | None = None
    species: str | None = None  # as the model named it
    sample: str | None = None
    since: str | None = None  # a UTC day, or a time as records spell it
    until: str | None = None  # likewise, and not included
    path: str | None = None  # any part of it
    reviewed: bool | None = None  # whether it has a correction

    def sql(self, time_column: str = "time") -> tuple[str, list[object]]:
        tests = {
            "source = ?": self.source,
            "status = ?": self.status,
            "species = ?": self.species,
            "sample = ?": self.sample,
            f"{time_column} >= ?": self.since,
            f"{time_column} < ?": self.until,
            "instr(path, ?)": self.path,
            f"EXISTS (SELECT 1 {_CORRECTIONS}) = ?": self.reviewed,
        }
        used: dict[str, object] = {test: it for test, it in tests.items() if it is not None}
        return " AND ".join(used) or "1", list(used.values())


class Total(NamedTuple):
    """The records that share the first six fields. No species is "", and no level is 0."""

    day: str
    source: str
    model: str
    status: str
    species: str
    level: int
    records: int
    operations: int
    ms: float


class History:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.id = database.id

    def last_seq(self) -> int:
        rows = self.database.read("SELECT seq FROM sqlite_sequence")
        return int(rows[0][0]) if rows else 0

    def entries(self, after: int, limit: int = 1000) -> list[Entry]:
        """Return results and corrections in the order in which they were made."""
        rows = self.database.read(
            """SELECT this.seq, ifnull(old.json, this.json), iif(old.seq, this.json, NULL),
                      ifnull(old.place, this.place), this.more
               FROM entries AS this LEFT JOIN entries AS old ON old.seq = this.corrects
               WHERE this.seq > ? ORDER BY this.seq LIMIT ?""",
            (after, limit),
        )
        return _entries(rows)

    def page(
        self,
        wanted: Filter,
        *,
        before: int | None = None,
        after: int | None = None,
        limit: int = 50,
    ) -> list[Entry]:
        """Return records with their latest corrections: newest first, or oldest if `after`."""
        test, values = wanted.sql()
        rows = self.database.read(
            f"""SELECT seq, json, (SELECT json {_CORRECTIONS} ORDER BY seq DESC), place, more
                FROM entries WHERE corrects IS NULL AND seq > ? AND seq < ? AND {test}
                ORDER BY seq {"DESC" if after is None else "ASC"} LIMIT ?""",
            (after or 0, 2**63 - 1 if before is None else before, *values, limit),
        )
        return _entries(rows)

    def every(self, wanted: Filter, after: int = 0) -> Iterator[Entry]:
        """Yield all such records, oldest first, in constant memory."""
        while page := self.page(wanted, after=after, limit=1000):
            yield from page
            after = page[-1].seq

    def before_newest(self, wanted: Filter, count: int) -> int:
        """Return the `seq` after which only the newest `count` such records come."""
        test, values = wanted.sql()
        rows = self.database.read(
            f"""SELECT seq FROM entries WHERE corrects IS NULL AND {test}
                ORDER BY seq DESC LIMIT 1 OFFSET ?""",
            (*values, count),
        )
        return int(rows[0][0]) if rows else 0

    def get(self, seq: int) -> Entry | None:
        """Return one record with its latest correction."""
        if not 0 < seq < 2**62:
            return None
        return next(iter(self.page(Filter(), after=seq - 1, before=seq + 1)), None)

    def totals(self, wanted: Filter) -> list[Total]:
        """Sum up records, without samples' fused ones. Whole days cost almost nothing."""
        whole_days = all(
            len(time or "") <= len("2027-01-02") for time in (wanted.since, wanted.until)
        )
        if whole_days and (wanted.sample, wanted.path, wanted.reviewed) == (None, None, None):
            test, values = wanted.sql("day")
            query = f"SELECT * FROM totals WHERE {test}"
        else:
            test, values = wanted.sql()
            query = TOTALS_OF_ENTRIES.format(test)
        return [Total(*row) for row in self.database.read(query, values)]

    def full_operations(self) -> dict[str, tuple[int, float]]:
        """Return, by model, its levels and what a picture costs if it goes through them all."""
        return {row[0]: row[1:] for row in self.database.read("SELECT * FROM models")}

    def cursors(self) -> dict[str, int]:
        """Return the last entry that each sink has delivered."""
        return dict(self.database.read("SELECT sink, seq FROM cursors"))


def _entries(rows: list[Any]) -> list[Entry]:
    return [
        Entry(seq, _record(record), correction and _correction(correction), place, bool(more))
        for seq, record, correction, place, more in rows
    ]

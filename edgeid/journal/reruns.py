"""Requests to identify stored pictures again, and the records that supersede the old ones."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from edgeid.errors import StateError
from edgeid.journal.read import CORRECTIONS, STANDING, TOTAL, Filter, History
from edgeid.journal.schema import DAY
from edgeid.journal.write import ADD_TO_TOTALS, OPEN_SAMPLES, Journal, Result
from edgeid.record import Record

_LISTED = "seq IN (SELECT value FROM json_each(?))"


class Counts(msgspec.Struct):
    """What has become of a rerun's records."""

    renewed: int = 0
    changed: int = 0  # those of the renewed that have another species or status now
    same: int = 0  # the same model had given the same answer
    reviewed: int = 0
    gone: int = 0
    failed: int = 0
    last_failure: str | None = None

    def sentences(self) -> list[str]:
        """Return the counts in words."""
        lines = [
            f"Identified again: {self.renewed:,}, of which {self.changed:,} got another answer."
        ]
        kept = {
            "Already had this model's answer": self.same,
            "Kept as a person reviewed them": self.reviewed,
            "No longer there": self.gone,
            "Kept as they were, after an error": self.failed,
        }
        lines += [f"{why}: {count:,}." for why, count in kept.items() if count]
        return [*lines, f"The last to fail was {self.last_failure}"] if self.failed else lines


class Rerun(msgspec.Struct, frozen=True):
    """One request, and how far it has come. It is stored, so that it outlasts a restart."""

    id: int
    wanted: Filter
    until: int  # the newest entry when it was asked for
    after: int = 0  # the last that it has dealt with
    counts: Counts = msgspec.field(default_factory=Counts)
    ended: bool = False


class Setup(msgspec.Struct, frozen=True):
    """How a source's pictures are identified."""

    model: str  # its path, from the folder that holds the state folder
    region: tuple[float, float, float, float] | None = None
    dpi: float | None = None
    each_leaf: bool = False
    names: str | None = None  # the path of the names CSV, likewise
    measure: bool = False


def read_rerun(history: History, number: int) -> Rerun:
    for (stored,) in history.database.read("SELECT json FROM reruns WHERE id = ?", (number,)):
        return msgspec.json.decode(stored, type=Rerun)
    raise StateError(f"The journal has no rerun {number}.")


class Reruns:
    """The daemon's queue of reruns."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._database = journal, journal.database

    def unfinished(self) -> list[Rerun]:
        """Return them in the order of asking."""
        rows = self._database.read("SELECT json FROM reruns ORDER BY id")
        reruns = (msgspec.json.decode(stored, type=Rerun) for (stored,) in rows)
        return [rerun for rerun in reruns if not rerun.ended]

    def add(self, wanted: Filter) -> int:
        """Return the number of a new rerun, or of one for the same records that is under way."""
        with self._journal.transaction():
            for rerun in self.unfinished():
                if rerun.wanted == wanted:
                    return rerun.id
            [(number,)] = self._database.read("SELECT ifnull(max(id), 0) + 1 FROM reruns")
            self.save(Rerun(number, wanted, self._journal.last_seq()))
        return int(number)

    def save(self, rerun: Rerun) -> None:
        row = (rerun.id, msgspec.json.encode(rerun))
        self._database.write("REPLACE INTO reruns VALUES (?, ?)", row)

    def end(self, number: int) -> None:
        with self._journal.transaction():
            self.save(replace(read_rerun(self._journal, number), ended=True))

    def setups(self) -> dict[str, Setup]:
        rows = self._database.read("SELECT source, json FROM setups")
        return {source: msgspec.json.decode(stored, type=Setup) for source, stored in rows}

    def note_setups(self, setups: Mapping[str, Setup]) -> None:
        """Store them by source. Those of sources that are no longer watched stay."""
        changed = setups.items() - self.setups().items()
        if rows := [(source, msgspec.json.encode(setup)) for source, setup in changed]:
            self._database.write("REPLACE INTO setups VALUES (?, ?)", *rows)

    def labels(self, seqs: Sequence[int]) -> dict[int, tuple[str, str | None]]:
        """Return the present sample and declaration of those records that are in a sample."""
        query = f"SELECT seq, sample, declared FROM votes WHERE {_LISTED}"
        return {row[0]: row[1:] for row in self._database.read(query, (_listed(seqs),))}

    def untouched(self, seqs: Sequence[int]) -> set[int]:
        """Return those of these records that are still there, and have no correction."""
        query = f"""SELECT seq FROM entries WHERE {_LISTED}
                    AND (SELECT {STANDING} {CORRECTIONS} ORDER BY seq DESC) IS NULL"""
        return {seq for (seq,) in self._database.read(query, (_listed(seqs),))}

    def supersede(self, successors: Sequence[tuple[int, Result]]) -> list[Record]:
        """Store new records, each in the place of the record with the `seq` beside it.

        It takes over that record's place on the disk, its vote, and its share of the totals. One
        record has several successors if its file now turns out to have pages or leaves.
        """
        with self._journal.transaction() as connection:
            stored = self._journal.insert([result for _, result in successors])
            pairs = [(old, new.seq) for (old, _), new in zip(successors, stored, strict=True)]
            olds = (_listed([old for old, _ in pairs]),)
            connection.executemany("INSERT OR IGNORE INTO superseded VALUES (?, ?)", pairs)
            connection.executemany(
                """UPDATE entries SET (sample, place) =
                   (SELECT sample, place FROM entries WHERE seq = ?1) WHERE seq = ?2""",
                pairs,
            )
            connection.executemany(
                """REPLACE INTO votes SELECT ?2, source, sample, path, declared, withdrawn,
                   replaces, NULL, ifnull(first, seq) FROM votes WHERE seq = ?1""",
                pairs,
            )
            connection.execute(f"{OPEN_SAMPLES} {_LISTED}", olds)
            connection.execute(f"DELETE FROM votes WHERE {_LISTED}", olds)
            query = f"SELECT {DAY}, {TOTAL} FROM entries WHERE {_LISTED} GROUP BY 1, 2, 3, 4, 5, 6"
            totals = connection.execute(query, olds).fetchall()
            for table, sign in (("totals", "-"), ("superseded_totals", "")):
                values = f"?, ?, ?, ?, ?, ?, {sign}?, {sign}?, {sign}?"
                connection.executemany(
                    f"INSERT INTO {table} VALUES ({values}) {ADD_TO_TOTALS}", totals
                )
        return stored

    def renewed_samples(self, after: int) -> list[tuple[str, str]]:
        """Return the source and name of each sample in which a vote after this is a successor."""
        query = "SELECT DISTINCT source, sample FROM votes WHERE seq > ? AND first IS NOT NULL"
        return self._database.read(query, (after,))


def _listed(seqs: Sequence[int]) -> str:
    return msgspec.json.encode(seqs).decode()

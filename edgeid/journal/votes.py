"""The stored facts from which samples' verdicts are made."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from edgeid.journal.read import IS_PRESENT, STANDING
from edgeid.journal.schema import IS_PART, SHA256, json_field
from edgeid.journal.write import OPEN_SAMPLES, Journal
from edgeid.plugin.sink import Correction
from edgeid.record import Record

Withdrawn = Literal["review", "table", "moved"] | None

# A sample's pictures that come further apart may be of other wood under the same id. It is
# chosen to be shorter than a night, and longer than any break in a working day.
APART_DAYS = 8 / 24
# When a vote's picture first came, in days.
_ARRIVED = f"""julianday(coalesce(
    (SELECT time FROM entries WHERE seq = ifnull(votes.first, votes.seq)),
    (SELECT time FROM entries WHERE seq = votes.seq), {json_field("time")}))"""

_record = msgspec.json.Decoder(Record).decode
_correction = msgspec.json.Decoder(Correction).decode


class Vote(NamedTuple):
    """One picture of a sample. It outlasts its file, and its record's time in the journal."""

    record: Record
    correction: Correction | None
    declared: str | None  # now, which need not be what the record says
    withdrawn: Withdrawn
    replaces: str | None  # the hash of the file that this one overwrote
    arrived_days: float


class Labelled(NamedTuple):
    """A file's picture, with the labels that it has now."""

    seq: int
    path: str
    sample: str | None
    declared: str | None
    withdrawn: Withdrawn
    is_part: bool  # for one in no sample: it is a page or a leaf of its file


class Votes:
    """Reads and changes votes. Any change makes the samples concerned due a new verdict."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._database = journal, journal.database

    def of(self, sample: str, source: str | None = None) -> list[Vote]:
        """Return a sample's votes, oldest first, from one source or from all."""
        rows = self._database.read(
            f"""SELECT ifnull(json, (SELECT json FROM entries WHERE seq = votes.seq)),
                      (SELECT {STANDING} FROM entries WHERE corrects = votes.seq ORDER BY seq DESC),
                      declared, withdrawn, replaces, {_ARRIVED}
               FROM votes WHERE sample = ?1 AND (?2 IS NULL OR source = ?2)
               ORDER BY ifnull(first, seq), seq""",
            (sample, source),
        )
        return [Vote(_record(row[0]), row[1] and _correction(row[1]), *row[2:]) for row in rows]

    def standing(self, seq: int) -> tuple[str | None, Withdrawn]:
        """Return the sample in which this record has a vote, if any, and who withdrew that."""
        rows = self._database.read("SELECT sample, withdrawn FROM votes WHERE seq = ?", (seq,))
        return rows[0] if rows else (None, None)

    def withdraw(self, seq: int, withdrawn: Withdrawn) -> None:
        """Take a picture's vote away, or with None give it back."""
        with self._journal.transaction() as connection:
            connection.execute("UPDATE votes SET withdrawn = ? WHERE seq = ?", (withdrawn, seq))
            connection.execute(f"{OPEN_SAMPLES} seq = ?", (seq,))

    def in_other_samples(self, sample: str, source: str) -> list[tuple[int, str, bytes]]:
        """Return the `seq`, sample and place of the last other vote of each of these pictures."""
        records = [vote.record for vote in self.of(sample, source) if not vote.withdrawn]
        parts = Counter(record.sha256 for record in records)  # a file's pages or leaves
        newest = {record.sha256: record.seq for record in records if record.watched_path}
        query = f"""SELECT seq, last.sample, place FROM (
                        SELECT seq, sample, place FROM entries INDEXED BY by_content
                        WHERE {SHA256} = ? AND source = ? AND seq < ? AND sample != ?
                        ORDER BY seq DESC LIMIT ?
                    ) AS last JOIN votes USING (seq) WHERE withdrawn IS NULL AND place NOT NULL"""
        keys = ((sha256, source, seq, sample, parts[sha256]) for sha256, seq in newest.items())
        return [row for key in keys for row in self._database.read(query, key)]

    def reuses_name(self, source: str, picture: Labelled) -> bool:
        """Say whether this picture's sample had another of the same path long before it."""
        query = f"""SELECT 1 FROM votes WHERE sample = ? AND source = ? AND path = ?
                    AND {_ARRIVED} < (SELECT {_ARRIVED} FROM votes WHERE seq = ?) - {APART_DAYS}"""
        return bool(self._database.read(query, (picture.sample, source, picture.path, picture.seq)))

    def labelled(self, source: str, after: int, until: int) -> list[Labelled]:
        """Return a source's pictures in this range of `seq`, whether in a sample or not."""
        rows = self._database.read(
            f"""SELECT seq, path, sample, declared, withdrawn, 0 FROM votes
                WHERE seq > ?1 AND seq <= ?2 AND source = ?3 AND path IS NOT NULL
                UNION ALL
                SELECT seq, path, NULL, {json_field("declared")}, NULL, {IS_PART}
                FROM entries NOT INDEXED WHERE seq > ?1 AND seq <= ?2 AND source = ?3
                AND path IS NOT NULL AND sample IS NULL AND NOT of_sample AND {IS_PRESENT}
                ORDER BY seq""",
            (after, until, source),
        )
        return [*map(Labelled._make, rows)]

    def relabelled(self, source: str) -> tuple[str, int]:
        """Return the version of a source's labels, and the `seq` up to which it is applied."""
        rows = self._database.read(
            "SELECT version, seq FROM relabelled WHERE source = ?", (source,)
        )
        return rows[0] if rows else ("", 0)

    def relabel(self, source: str, changed: Sequence[Labelled], version: str, until: int) -> None:
        """Store pictures' new labels, together with how far this version has been applied.

        What a person did meanwhile, in Review or by moving a file, is kept.
        """
        seqs = [(picture.seq,) for picture in changed]
        with self._journal.transaction() as connection:
            connection.executemany(f"{OPEN_SAMPLES} seq = ?", seqs)  # the samples that they leave
            connection.executemany(
                """INSERT INTO votes SELECT ?1, ?6, ?3, ?2, ?4, ?5, NULL, NULL, NULL
                   WHERE ?1 NOT IN (SELECT seq FROM superseded)
                   ON CONFLICT DO UPDATE SET sample = ?3, declared = ?4,
                   withdrawn = iif(withdrawn != 'table', withdrawn, iif(?5 = 'table', ?5, NULL))""",
                [(*picture[:5], source) for picture in changed],
            )
            connection.executemany(f"{OPEN_SAMPLES} seq = ?", seqs)
            connection.executemany(
                "UPDATE entries SET sample = ?2 WHERE seq = ?1 AND sample IS NOT ?2",
                [(picture.seq, picture.sample) for picture in changed],
            )
            connection.execute("REPLACE INTO relabelled VALUES (?, ?, ?)", (source, version, until))

    def has_verdict_after(self, source: str, sample: str, seq: int) -> bool:
        """Say whether a sample has a verdict that is later than this entry, or is due one."""
        query = """SELECT 1 FROM open_samples WHERE source = ?1 AND sample = ?2 UNION ALL
                   SELECT 1 FROM entries WHERE sample = ?2 AND +source = ?1 AND seq > ?3"""
        return bool(self._database.read(query, (source, sample, seq)))

    def close(self, source: str, sample: str, *, is_empty: bool) -> None:
        """Note that a sample's verdict is up to date. One with no votes left ceases to exist."""
        key = (source, sample)
        self._database.write("DELETE FROM open_samples WHERE source = ? AND sample = ?", key)
        if is_empty:
            statement = "UPDATE entries SET sample = NULL WHERE +source = ? AND sample = ?"
            self._database.write(statement, key)

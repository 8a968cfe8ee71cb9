"""Applies a sample table that came after its pictures, or was corrected.

No record changes. A picture's `sample` column in the journal says where it now belongs, and the
samples concerned are opened again, for a new verdict.
"""

import logging

from edgeid.daemon.samples.labels import Labeller, differ
from edgeid.journal.schema import json_field
from edgeid.journal.write import Journal

CHUNK = 5_000  # entries at a step; the cursor is also saved at least this often

log = logging.getLogger(__name__)

_PICTURES = f"""
    SELECT seq, path, sample, iif(sample IS NULL, {json_field("declared")}, NULL),
           iif(sample IS NULL, ifnull({json_field("page")}, {json_field("box")}), NULL)
    FROM entries NOT INDEXED
    WHERE seq > ? AND seq <= ? AND source = ? AND NOT of_sample AND path IS NOT NULL
"""


class Relabeller:
    """Follows the journal with a cursor, which starts again whenever the labels change."""

    def __init__(self, journal: Journal, source: str, labeller: Labeller) -> None:
        self._journal, self._source, self._labeller = journal, source, labeller
        query = "SELECT version, seq FROM relabelled WHERE source = ?"
        saved: tuple[str, int] = (journal.database.read(query, (source,)) or [("", 0)])[0]
        self._version, self._seq = self._saved = saved
        self._warned = False

    @property
    def behind(self) -> bool:
        return self._version != self._labeller.version or self._seq < self._journal.newest

    def step(self) -> set[str]:
        """Check the next pictures, and return the samples that this opens."""
        version, source = self._labeller.version, self._source
        after = self._seq if version == self._version else 0
        until = min(after + CHUNK, self._journal.newest)
        moves, opened = self._changes(after, until)
        if opened or version != self._saved[0] or until - self._saved[1] >= CHUNK:
            with self._journal.database.transaction() as link:
                link.executemany("UPDATE entries SET sample = ? WHERE seq = ?", moves)
                link.executemany(
                    "REPLACE INTO open_samples VALUES (?, ?)", [(source, it) for it in opened]
                )
                link.execute("REPLACE INTO relabelled VALUES (?, ?, ?)", (source, version, until))
            self._saved = (version, until)
        self._version, self._seq = version, until
        return opened

    def _changes(self, after: int, until: int) -> tuple[list[tuple[str, int]], set[str]]:
        moves, checked = [], set()
        opened: set[str] = set()
        pictures = self._journal.database.read(_PICTURES, (after, until, self._source))
        for seq, path, sample, recorded, is_part in pictures:
            label = self._labeller.label(path)
            # A lone file becomes a sample, named after it, once its own record will not do.
            wanted = label.sample or (path if sample == path else None)
            if label.declared and not wanted:
                if differ(label.declared, recorded):
                    wanted = path if self._may_redeclare(path, recorded) else None
                elif is_part or self._is_hidden(path, seq, opened):
                    wanted = path
            if not wanted:
                continue
            if wanted == sample:
                if label.declared and (sample, label.declared) not in checked:
                    checked.add((sample, label.declared))
                    verdict = self._journal.verdict_on(self._source, sample)
                    old = verdict.record.declared if verdict else label.declared
                    if differ(old, label.declared) and (
                        label.sample or self._may_redeclare(path, old)
                    ):
                        opened.add(sample)
            # A table that has dropped the old sample is about other pictures with the same names.
            elif sample in (None, path) or (label.sample and self._labeller.lists(sample)):
                moves.append((wanted, seq))
                opened |= {wanted, sample or wanted}
        return moves, opened

    def _may_redeclare(self, path: str, old: str | None) -> bool:
        """Cameras repeat their names, so the next batch's table would look like a correction."""
        if not (old and self._labeller.lacks_folder(path)):
            return True
        if not self._warned:
            self._warned = True
            log.warning(
                "%r keeps its declaration, as its row may be about another folder's picture; "
                "to correct it, write its whole path. Further such files are not reported.",
                path,
            )
        return False

    def _is_hidden(self, path: str, seq: int, opened: set[str]) -> bool:
        """Say whether a verdict on a file's earlier content comes after this picture's record."""
        query = """SELECT 1 FROM open_samples WHERE source = ?1 AND sample = ?2 UNION ALL
                   SELECT 1 FROM entries WHERE sample = ?2 AND +source = ?1 AND seq > ?3"""
        return path in opened or bool(self._journal.database.read(query, (self._source, path, seq)))

"""The results sheet: one row a sample, with its latest verdict, for someone with a spreadsheet."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from edgeid.errors import ConfigError
from edgeid.files.atomic import write_atomically
from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.journal.read import Filter, History
from edgeid.journal.write import Journal
from edgeid.plugin.sink import Entry

if TYPE_CHECKING:
    from edgeid.daemon.samples.labels import Labeller

COLUMNS = (
    *("sample", "result", "declared", "found", "probability", "pictures", "note"),
    *("reviewed_species", "reviewed_note", "time", "source", "seq"),
)
# Limits of the file that is kept up to date, since it is written whole. An export has none.
MOST_VERDICTS, MOST_WAITING = 20_000, 1_000

SheetRow = tuple[object, ...]

log = logging.getLogger(__name__)


def verdict_rows(entries: Iterable[Entry]) -> Iterator[SheetRow]:
    for entry in entries:
        record, review = entry.record, entry.correction
        result = record.declaration or ("cannot tell" if record.declared else "not declared")
        found = f"{record.genus} sp." if record.genus else record.status.replace("_", " ")
        probability = record.percents()[0] / 100 if record.species else None
        pictures = len(record.fused_from or [record]) if record.counted is None else record.counted
        yield (
            *(record.sample or record.path, result.replace("_", " "), record.declared),
            *(record.species or found, probability, pictures, record.message),
            *((review.species or "no species", review.note) if review else (None, None)),
            *(f"{record.time[:10]} {record.time[11:19]}", record.source, record.seq),
        )


def waiting_rows(history: History, source: str, labeller: "Labeller") -> Iterator[SheetRow]:
    """Yield the samples with no verdict: those still arriving, and those only in the table."""
    judged = history.judged_samples(source)
    arriving = sorted(set(history.open_samples(source)) - judged)
    for sample in arriving:
        yield (sample, "in progress", *[None] * 8, source, None)
    for label in labeller.listed_besides(chain(judged, arriving)):
        yield (label.sample, "no pictures", label.declared, *[None] * 7, source, None)


class SheetWriter:
    """Writes rows as CSV, each followed by its cells in the further columns of its table."""

    def __init__(self, labellers: Mapping[str, "Labeller"], separator: Separator) -> None:
        self._labellers = labellers  # by source
        self._separator: Separator = separator
        headings = (heading for labeller in labellers.values() for heading in labeller.headings)
        self._headings = list(dict.fromkeys(headings))

    def header(self) -> bytes:
        further = [
            f"{heading} (table)" if heading.casefold() in COLUMNS else heading
            for heading in self._headings
        ]
        return csv_header([*COLUMNS, *further], self._separator)

    def lines(self, rows: Iterable[SheetRow]) -> bytes:
        return csv_rows(map(self._with_details, rows), self._separator)

    def _with_details(self, row: SheetRow) -> SheetRow:
        sample, *_, source, _ = row
        labeller = self._labellers.get(str(source))
        details = labeller.details(str(sample)) if labeller else {}
        return (*row, *map(details.get, self._headings))


class ResultsFile:
    """Keeps one source's sheet up to date, newest first."""

    def __init__(self, path: Path, separator: Separator, journal: Journal, source: str) -> None:
        self._path, self._journal, self._source = path, journal, source
        self._separator: Separator = separator
        self._written: object = None

    def update(self, labeller: "Labeller") -> None:
        journal, source = self._journal, self._source
        now = (journal.last_seq(), journal.open_samples(source), labeller.version)
        if now == self._written and self._path.exists():
            return
        old = self._path.read_bytes() if self._path.exists() else b""
        if old and not all(name.encode() in old[:200] for name in COLUMNS):
            raise ConfigError(f"{self._path} is not a results sheet; move it, or name another.")
        newest = journal.verdicts(Filter(source=source))[::-1]
        rows = [*verdict_rows(journal.at(newest[:MOST_VERDICTS]))]
        if len(newest) > MOST_VERDICTS:
            rows.append(("Older samples: edgeid log --samples --csv", *[None] * 11))
        waiting = waiting_rows(journal, source, labeller)
        rows += islice(waiting, MOST_WAITING)
        if next(waiting, None):
            rows.append(("More samples without pictures: edgeid log --samples --csv", *[None] * 11))
        sheet = SheetWriter({source: labeller}, self._separator)
        data = sheet.header() + sheet.lines(rows)
        if data != old:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._keep_if_changed(old)
            write_atomically(self._path, data)
            journal.note_sheet(self._path, hashlib.sha256(data).hexdigest())
        self._written = now

    def _keep_if_changed(self, old: bytes) -> None:
        """Save a sheet that a person has written in under another name."""
        sha256 = hashlib.sha256(old).hexdigest()
        if old and self._journal.sheet_hash(self._path) not in (None, sha256):
            copy = self._path.with_stem(f"{self._path.stem}-edited-{sha256[:8]}")
            write_atomically(copy, old)
            log.warning("%s was changed by someone else, so that is kept as %s.", self._path, copy)

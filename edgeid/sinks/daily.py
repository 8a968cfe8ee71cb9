"""The `jsonl` and `csv` sinks: one file a day, in which no line is repeated or torn."""

import codecs
import math
import os
import re
from abc import abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple, get_args

import msgspec
from msgspec import Meta

from edgeid.files.atomic import sync_folder
from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.plugin.sink import COLUMNS, Entry, Sink

Days = Annotated[int, Meta(ge=1, le=36_500)]

NEWEST_FILES = 3  # by name, and by time of change, in which the highest number is looked for


class _Searched(NamedTuple):
    """The last search of a file for lines that it already holds."""

    name: str = ""
    offset: int = 0  # after the last line found
    highest: int = 0  # of the numbers met


class DailyFiles(Sink):
    """What the `jsonl` and `csv` sinks share.

    Each write first reads the file's end, so nothing depends on how the last one went.
    """

    suffix: str

    def __init__(
        self,
        state: Path,
        journal_id: str,
        folder: Path | None = None,
        keep_days: Days | None = None,
    ) -> None:
        self._folder = folder or state / "log"
        self._journal_id, self._keep_days = journal_id, keep_days
        self._searched = _Searched()

    def adopt(self, first_line: bytes) -> None:
        """Take note of how the file that is about to be written begins."""

    def header(self) -> bytes:
        return b""

    @abstractmethod
    def lines(self, entries: Sequence[Entry]) -> bytes:
        """Return one line for each entry, with no line break inside it."""

    @abstractmethod
    def seq_of(self, line: bytes) -> int:
        """Return a line's `seq`, or raise `ValueError`."""

    def write(self, entries: Sequence[Entry]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for (corrections, day), run in groupby(entries, _file_of):
            folder = self._folder / "corrections" if corrections else self._folder
            folder.mkdir(exist_ok=True)
            path = folder / f"{day}-{self._journal_id}{self.suffix}"
            with path.open("a+b") as file:
                is_new = self._append(file, list(run))
                file.flush()
                os.fsync(file.fileno())
            if is_new:
                sync_folder(folder)
                if self._keep_days:
                    self._expire(self._keep_days)

    def highest_seq(self) -> int:
        highest = 0
        for folder in (self._folder, self._folder / "corrections"):
            named = self._files(folder)
            changed = sorted(named, key=lambda path: path.stat().st_mtime)
            for path in {*named[-NEWEST_FILES:], *changed[-NEWEST_FILES:]}:
                with path.open("rb") as file:
                    highest = max(highest, self._end(file)[0])
        return highest

    def _files(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"????-??-??-{self._journal_id}{self.suffix}"))

    def _expire(self, days: int) -> None:
        """Delete old files, but trust no clock.

        The newest `days` files stay, in case it leapt ahead. In case it was behind, so does any
        file with a line that is newer than the first line of a file that is still young.
        """
        today = datetime.now(UTC).date()
        files = self._files(self._folder)
        old = [path for path in files[:-days] if path.name < (today - timedelta(days)).isoformat()]
        young = [path for path in files[len(old) :] if path.name[:10] <= today.isoformat()]
        first_young = min(
            filter(None, map(self._first_seq, young if old else ())), default=math.inf
        )
        for path in old:
            with path.open("rb") as file:
                last = self._end(file)[0]
            if last < first_young:
                path.unlink()

    def _first_seq(self, path: Path) -> int:
        with path.open("rb") as file:
            return next(filter(None, map(self._seq, file)), 0)

    def _append(self, file: BinaryIO, entries: list[Entry]) -> bool:
        """Write what the file lacks, and say if it is new."""
        file.seek(0)
        self.adopt(file.readline(4096))
        last, unended = self._end(file)
        is_new = file.seek(0, os.SEEK_END) == len(unended)
        if file.name == self._searched.name:  # a line put back is last, but not the highest
            last = max(last, self._searched.highest)
        if last >= entries[0].seq:
            entries = self._not_held(file, entries)
        data = (self.header() if is_new else b"") + self.lines(entries)
        if data:
            begun = unended.partition(b"\0")[0]  # a power cut can leave zeros
            if data.startswith(begun):  # a torn line, which these entries write again
                file.truncate(file.seek(0, os.SEEK_END) - len(unended))
            else:  # a whole line, whose line break an editor took off
                file.write(b"\r\n" if data.endswith(b"\r\n") else b"\n")
            file.write(data)
        return is_new

    def _end(self, file: BinaryIO) -> tuple[int, bytes]:
        """Return the last `seq` that the file holds, and whatever follows its last line break."""
        size, window = file.seek(0, os.SEEK_END), 4096
        while True:
            start = file.seek(max(size - window, 0))
            *lines, unended = file.read().split(b"\n")
            last = next(filter(None, map(self._seq, reversed(lines[bool(start) :]))), 0)
            if last or not start:
                return last, unended
            window *= 16

    def _not_held(self, file: BinaryIO, entries: list[Entry]) -> list[Entry]:
        """Go by ids too: a restored journal repeats numbers if it cannot reach this folder."""
        missing = {entry.seq: entry for entry in entries}
        _, offset, highest = self._searched if file.name == self._searched.name else _Searched()
        # A renamed sink goes through the whole file again, so start where the last batch ended.
        for start in dict.fromkeys((offset, 0)):
            file.seek(start)
            while missing and (line := file.readline()):
                highest = max(highest, seq := self._seq(line))
                entry = missing.get(seq)
                if entry and entry.record.id.encode() in line and line.endswith(b"\n"):
                    del missing[seq]
                    offset = file.tell()
        self._searched = _Searched(file.name, offset, highest)
        return list(missing.values())

    def _seq(self, line: bytes) -> int:
        try:
            return self.seq_of(line)
        except (ValueError, msgspec.DecodeError):  # a header, or something that a person added
            return 0


def _file_of(entry: Entry) -> tuple[bool, str]:
    return entry.correction is not None, entry.news.time[:10]


class _Numbered(msgspec.Struct):
    """The only field that is read back from a line."""

    seq: int


class Jsonl(DailyFiles):
    """The `jsonl` sink: one line of JSON for each entry."""

    suffix = ".jsonl"

    def lines(self, entries: Sequence[Entry]) -> bytes:
        return msgspec.json.Encoder().encode_lines([entry.news for entry in entries])

    def seq_of(self, line: bytes) -> int:
        return msgspec.json.decode(line, type=_Numbered).seq


class Csv(DailyFiles):
    """The `csv` sink: one row for each entry, for a spreadsheet."""

    suffix = ".csv"

    def __init__(
        self,
        state: Path,
        journal_id: str,
        folder: Path | None = None,
        keep_days: Days | None = None,
        separator: Separator = ",",
    ) -> None:
        super().__init__(state, journal_id, folder, keep_days)
        self._chosen: Separator = separator
        self._separator: Separator = separator
        self._columns: Sequence[str] = COLUMNS

    def adopt(self, first_line: bytes) -> None:
        """A file keeps the separator and the columns that it began with, whatever has changed."""
        self._separator, self._columns = self._chosen, COLUMNS
        heading = first_line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
        for separator in get_args(Separator) if heading.endswith("\n") else ():
            columns = heading.rstrip().split(separator)
            if len(columns) > 1 and set(columns) <= set(COLUMNS):
                self._separator, self._columns = separator, columns

    def header(self) -> bytes:
        return csv_header(COLUMNS, self._separator)

    def lines(self, entries: Sequence[Entry]) -> bytes:
        cells = itemgetter(*map(COLUMNS.index, self._columns))
        return csv_rows((cells(entry.to_row()) for entry in entries), self._separator)

    def seq_of(self, line: bytes) -> int:
        return int(re.split(rb"[,;]", line, maxsplit=1)[0])

"""One row a record, for spreadsheets."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from edgeid.files.rows import Separator, csv_header, csv_rows
from edgeid.plugin.sink import COLUMNS, Entry
from edgeid.sinks.daily import DailyFiles, Days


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

    def adopt(self, first_line: bytes) -> None:
        """A file keeps the separator that it began with, though the config has changed."""
        own = (mark for mark in get_args(Separator) if first_line == csv_header(COLUMNS, mark))
        self._separator = next(own, self._chosen)

    def header(self) -> bytes:
        return csv_header(COLUMNS, self._separator)

    def lines(self, entries: Sequence[Entry]) -> bytes:
        return csv_rows(map(Entry.to_row, entries), self._separator)

    def seq_of(self, line: bytes) -> int:
        return int(re.split(rb"[,;]", line, maxsplit=1)[0])

"""One JSON record a line."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from edgeid.plugin.sink import Entry
from edgeid.sinks.daily import DailyFiles, Days


class _Numbered(msgspec.Struct):
    seq: int


class Jsonl(DailyFiles):
    suffix = ".jsonl"

    def __init__(
        self,
        state: Path,
        journal_id: str,
        folder: Path | None = None,
        keep_days: Days | None = None,
    ) -> None:
        super().__init__(folder or state / "log", journal_id, keep_days)

    def lines(self, entries: Sequence[Entry]) -> bytes:
        return msgspec.json.Encoder().encode_lines([entry.news for entry in entries])

    def seq_of(self, line: bytes) -> int:
        return msgspec.json.decode(line, type=_Numbered).seq

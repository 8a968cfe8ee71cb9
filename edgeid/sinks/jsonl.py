"""One JSON record a line."""

from collections.abc import Sequence

import msgspec

from edgeid.plugin.sink import Entry
from edgeid.sinks.daily import DailyFiles


class _Numbered(msgspec.Struct):
    seq: int


class Jsonl(DailyFiles):
    suffix = ".jsonl"

    def lines(self, entries: Sequence[Entry]) -> bytes:
        return msgspec.json.Encoder().encode_lines([entry.news for entry in entries])

    def seq_of(self, line: bytes) -> int:
        return msgspec.json.decode(line, type=_Numbered).seq

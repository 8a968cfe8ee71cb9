"""One JSON record a line."""

from collections.abc import Sequence

import msgspec

from edgeid.plugin.sink import Entry
from edgeid.sinks.daily import DailyFiles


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

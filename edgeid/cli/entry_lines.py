"""One line of text for each entry of the journal, as `watch` and `log` show them."""

import errno
import sys
from collections.abc import Sequence

from edgeid.cli.console import printable
from edgeid.plugin.sink import Entry, Sink
from edgeid.record import percent_text


def entry_line(entry: Entry) -> str:
    record = entry.record
    if record.path:
        subject = f"{record.source}/{record.path}"
    else:
        subject = f"{record.source} sample {record.sample}" if record.sample else f"{record.source}"
    subject = " ".join([subject, *record.part_names()])
    if record.status == "identified":
        answer = f"{record.species} ({percent_text(record.percents()[0])})"
    elif record.status == "unsure" and record.candidates:
        answer = f"unsure ({record.reason}), nearest {record.candidates[0].species}"
    else:
        answer = f"{record.status.replace('_', ' ')}: {record.message}"
    if record.declaration:
        answer += f"  declared {record.declared}: {record.declaration.replace('_', ' ')}"
    if record.message and (record.species or record.fused_from):
        answer += f" ({record.message})"
    if record.measures:
        answer += f"  {record.measures}"
    elif record.not_measured:
        answer += f"  not measured: {record.not_measured}"
    if record.level:
        operations = record.cost.feature_ops + record.cost.classifier_ops
        answer += f"  level {record.level}  {operations:,} ops  {record.cost.ms:.1f} ms"
    if record.supersedes:
        answer += "  identified again"
    if entry.correction and entry.correction.undone:
        answer += "  correction undone"
    elif entry.correction:
        answer += f"  reviewed as {entry.correction.species or 'no species'}"
    line = f"{record.time[:10]} {record.time[11:19]}Z  {subject}  {answer}"
    return line if line.isprintable() else printable(line)


class Printer(Sink):
    """Shows each new entry on standard output."""

    live = True

    def __init__(self, as_json: bool) -> None:
        self._line = Entry.to_json if as_json else entry_line
        self._encoding = "utf-8" if as_json else sys.stdout.encoding
        self._has_reader = True

    def write(self, entries: Sequence[Entry]) -> None:
        text = "".join([f"{self._line(entry)}\n" for entry in entries])
        data = text.encode(self._encoding, "backslashreplace")
        # Past the buffer, whose lock a stalled reader would hold beyond the exit.
        output = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        try:
            while data and self._has_reader:
                data = data[output.write(data) :]
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # a closed pipe, on Windows too
                raise
            self._has_reader = False

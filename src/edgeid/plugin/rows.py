"""Entries as CSV that a spreadsheet opens properly: one line each, and no cell a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable
from typing import Literal

from edgeid.plugin.sink import Entry
from edgeid.plugin.table import spreadsheet_text

Separator = Literal[",", ";"]

COLUMNS = (
    *("seq", "time", "source", "path", "page", "box", "status", "species", "probability"),
    *("best", "second", "second_probability", "genus", "reason", "message"),
    *("sample", "declared", "declaration", "fused_pictures"),
    *("level", "feature_ops", "classifier_ops", "ms", "model", "sha256", "id"),
    *("reviewed_time", "reviewed_species", "reviewed_note"),
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")


def csv_header(separator: Separator = ",") -> bytes:
    """Return the first line, with the mark by which Excel knows UTF-8."""
    return codecs.BOM_UTF8 + f"{separator.join(COLUMNS)}\r\n".encode()


def csv_lines(entries: Iterable[Entry], separator: Separator = ",") -> bytes:
    """With `;`, numbers have a decimal comma, as spreadsheets that expect `;` do."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows([_cell(value, separator) for value in _row(entry)] for entry in entries)
    return text.getvalue().encode()


def _row(entry: Entry) -> tuple[object, ...]:
    it, review = entry.record, entry.correction
    best, second, *_ = [(one.species, one.probability) for one in it.candidates] + [("", "")] * 2
    box = it.box and " ".join(map(str, it.box))
    return (
        *(entry.seq, it.time, it.source, it.path, it.page, box, it.status, it.species, best[1]),
        *(best[0], *second, it.genus, it.reason, it.message),
        *(it.sample, it.declared, it.declaration, it.fused_from and len(it.fused_from)),
        *(it.level, it.cost.feature_ops, it.cost.classifier_ops, it.cost.ms),
        *(it.model, it.sha256, it.id),
        *((review.time, review.species, review.note) if review else ("", "", "")),
    )


def _cell(value: object, separator: Separator) -> object:
    if isinstance(value, str):
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], value)
        # A spreadsheet that splits at the other separator would find a formula in `a;=1+1`.
        return spreadsheet_text(re.sub(r"""(?<=[;,])(?=[\s"]*[=+\-@])""", "'", text))
    if isinstance(value, float) and separator == ";":
        return str(value).replace(".", ",")
    return value

"""Entries as CSV that a spreadsheet opens properly: one line each, and no cell a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Sequence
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
# A spreadsheet that splits at the other separator would find a formula in `a;=1+1`.
_FORMULA_INSIDE = re.compile(r"""(?<=[;,])(?=[\s"]*[=+\-@])""")
_MAY_HOLD_FORMULA = re.compile(r""",[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20]""")


def csv_header(separator: Separator = ",", columns: Sequence[str] = COLUMNS) -> bytes:
    """Return the first line, with the mark by which Excel knows UTF-8."""
    return codecs.BOM_UTF8 + f"{separator.join(columns)}\r\n".encode()


def csv_lines(entries: Iterable[Entry], separator: Separator = ",") -> bytes:
    return csv_rows(map(_row, entries), separator)


def csv_rows(rows: Iterable[Sequence[object]], separator: Separator) -> bytes:
    """With `;`, numbers have a decimal comma, as spreadsheets that expect `;` do."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    for row in rows:
        cells = ["" if it is None else str(it) for it in row]
        if separator == ";":
            cells = [
                cell.replace(".", ",") if type(it) is float else cell
                for it, cell in zip(row, cells, strict=True)
            ]
        # Nearly every row needs neither guards nor quotes, and one look at all of it shows that.
        line = separator.join(cells)
        if not line.isprintable() or _MAY_HOLD_FORMULA.search(f",{line}".replace(";", ",")):
            writer.writerow(map(_guarded, cells))
        elif '"' in line or line.count(separator) >= len(cells):
            writer.writerow(cells)
        else:
            text.write(f"{line}\r\n")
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


def _guarded(cell: str) -> str:
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)
    return spreadsheet_text(_FORMULA_INSIDE.sub("'", text))

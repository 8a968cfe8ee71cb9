"""Reads CSV that a person typed or a spreadsheet saved, and writes CSV that is safe to open."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from edgeid.errors import EdgeIdError, first_few

Separator = Literal[",", ";"]
Headings = Mapping[str, Sequence[str]]

MAX_BYTES = 64 << 20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_END = "\uffff"  # Unicode keeps this one out of text
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # full-width signs too
_REMARK = re.compile(r"[(\[][^()\[\]]*[)\]]$")  # as in the heading "Common name (German)"
_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# A spreadsheet that splits at the other separator would find a formula in `a;=1+1`.
_FORMULA_INSIDE = re.compile(r"""(?<=[;,])(?=[\s"]*[=+\-@])""")
_MAY_HOLD_FORMULA = re.compile(r""",[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20]""")

# What else people call a column, most telling first, as `_heading` spells it.
HEADINGS: Headings = {
    "file": ("filename", "filepath", "path", "image", "imagename", "picture", "photo"),
    "species": (
        *("speciesname", "scientificname", "botanicalname", "latinname"),
        *("taxon", "label", "class"),
    ),
    "specimen": ("specimenid",),
    "sample": ("sampleid", "sampleno", "samplenumber", "samplename"),
    "declared": ("declaredspecies", "declaredas", "declaredname"),
}


class TableError(EdgeIdError):
    """A CSV file cannot be used as it is."""


@dataclass(slots=True)
class Row:
    """One row. `row["species"]` is trimmed NFC text, and "" for an empty or absent cell."""

    line: int
    cells: dict[str, str]
    others: dict[str, str] | None = None  # the other filled cells by their heading, if asked for

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


def read_table(
    path: Path,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    *,
    headings: Headings = HEADINGS,
    prose: Collection[str] = (),
    with_others: bool = False,
) -> list[Row]:
    """Return the rows below the header that names all of `columns`.

    The separator is whichever gives such a header. Titles above it, empty rows, repeated headers
    and other columns are passed over. `headings` says what else each column may be called.
    Only a cell of the columns in `prose` may hold a line break.
    """
    text = _read_text(path)
    separators = sorted(_SEPARATORS, key=text.count, reverse=True)
    for separator in separators:
        rows = _rows(path, text, separator)
        if header := _header(rows, columns, headings):
            return _body(path, header, rows, [*columns, *optional], headings, prose, with_others)
    wanted = " and ".join(map(repr, columns))
    top = _top_row(path, text, separators[0])
    found = f" Its rows start with {first_few([cell[:40] for cell in top])}." if top else ""
    raise TableError(
        f"{path} has no header row with {wanted}; rename its headings, or add such a row.{found}"
    )


def spreadsheet_text(cell: str) -> str:
    """Return text that a spreadsheet will show, and never run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def csv_header(columns: Sequence[str], separator: Separator) -> bytes:
    """Return the first line, with the mark by which Excel knows UTF-8."""
    return codecs.BOM_UTF8 + csv_rows([columns], separator)


def csv_rows(rows: Iterable[Sequence[object]], separator: Separator) -> bytes:
    """Return one line for each row, in which no cell is a formula.

    With `;`, numbers have a decimal comma, as spreadsheets that expect `;` do.
    """
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    for row in rows:
        cells = ["" if value is None else str(value) for value in row]
        if separator == ";":
            cells = [
                cell.replace(".", ",") if type(value) is float else cell
                for value, cell in zip(row, cells, strict=True)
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


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Return CSV for programs to read: commas, plain line ends and no formula in any text."""
    text = io.StringIO()
    guarded = (
        [spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    csv.writer(text, lineterminator="\n").writerows(guarded)
    return text.getvalue()


def _guarded(cell: str) -> str:
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)
    return spreadsheet_text(_FORMULA_INSIDE.sub("'", text))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TableError(f"{path} is larger than {MAX_BYTES >> 20} MB; split it.")
        if not path.is_file():
            raise TableError(f"{path} is not a file; name a CSV file.")
        if path.suffix.lower() in _WORKBOOKS:
            raise TableError(f'{path} is a workbook; save its sheet as "CSV UTF-8", and name that.')
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TableError(f'{path} is not UTF-8 text; save it as "CSV UTF-8".') from error
    return unicodedata.normalize("NFC", text.replace("\0", "").replace(_END, ""))


def _header(
    rows: Iterator[tuple[int, list[str]]], columns: Sequence[str], headings: Headings
) -> list[str] | None:
    with suppress(TableError):  # quotes need not pair up under the wrong separator
        for _, cells in islice(rows, _HEADER_WITHIN_ROWS):
            if all(_places(cells, column, headings) for column in columns):
                return cells
    return None


def _top_row(path: Path, text: str, separator: str) -> list[str]:
    """Return the filled cells of the first row that is wider than a title."""
    with suppress(TableError):
        for _, cells in islice(_rows(path, text, separator), _HEADER_WITHIN_ROWS):
            if len(filled := [*filter(None, cells)]) > 1:
                return filled
    return []


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The mark comes back as a row of its own, unless a quote was left open and swallows it.
    lines = io.StringIO(f"{text}\n{_END}")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("the file ends inside a cell")
            if any(cells := [*map(str.strip, cells)]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"{path}, line {line}: {error}; look for an unclosed quote.") from error


def _cell(text: str) -> str:
    """Undo `spreadsheet_text`."""
    return text[1:].lstrip() if text[:1] == "'" and _FORMULA.match(text, 1) else text


def _heading(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _places(header: list[str], column: str, headings: Headings) -> list[int]:
    for cells in (header, [_REMARK.sub("", cell) for cell in header]):
        typed = [_heading(cell) for cell in cells]
        for wanted in (_heading(column), *headings.get(column, ())):
            if wanted in typed:
                return [place for place, heading in enumerate(typed) if heading == wanted]
    return []


def _body(
    path: Path,
    header: list[str],
    rows: Iterator[tuple[int, list[str]]],
    columns: list[str],
    headings: Headings,
    prose: Collection[str],
    with_others: bool,
) -> list[Row]:
    places = {column: _places(header, column, headings) for column in columns}
    for column, found in places.items():
        if len(found) > 1:
            raise TableError(f"{path} has {len(found)} columns for {column}; keep one.")
    taken = {found[0] for found in places.values() if found}
    others = [(place, name) for place, name in enumerate(header) if name and place not in taken]
    body = []
    for line, cells in rows:
        if cells == header or (cells[0].startswith(("# ", "```")) and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise TableError(
                f"{path}, line {line} has more cells than the header; "
                "put quotes around any cell that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
        named = {
            column: _cell(cells[found[0]]) if found else "" for column, found in places.items()
        }
        if any("\n" in cell for column, cell in named.items() if column not in prose):
            raise TableError(
                f"{path}, line {line} has a cell that runs over several lines; "
                "look for an unclosed quote or a line break in it."
            )
        if any(named.values()):
            body.append(Row(line, named))
            if with_others and others:
                body[-1].others = {name: _cell(cells[at]) for at, name in others if cells[at]}
    return body

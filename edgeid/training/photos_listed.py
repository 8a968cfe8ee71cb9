"""Finds the pictures that a CSV of file and species names."""

import logging
import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from edgeid.errors import PhotosError, first_few
from edgeid.files.rows import HEADINGS, Row, TableError, read_table
from edgeid.files.walk import walk_pictures
from edgeid.names import find_genera, name_alone, plain, tidy
from edgeid.record import path_text
from edgeid.training.layouts import Part, choose_part, is_no_label, part_named

_FILE = (
    "imagepath imagefile imagefilename imagefilepath img imgpath imgname imgfile fname filenames "
    "filepaths relativepath images imageid imgid photoid fileid id"
)
# Names come before `label` and `class`, which beside a name are mostly its number.
_SPECIES = (
    "speciesname scientificname latinname botanicalname taxon taxonname classname labelname "
    "categoryname label class labels category commonname target speciesid classid labelid "
    "categoryid specificepithet epithet"
)
_HEADINGS = {**HEADINGS, "file": (*HEADINGS["file"], *_FILE.split()), "species": _SPECIES.split()}
_SPLIT_COLUMNS = ("split", "set", "subset", "dataset", "part", "partition", "phase", "usage")

log = logging.getLogger(__name__)


def listed_pictures(table: Path, part: Part) -> list[tuple[Path, str, str | None]]:
    """Return each listed file with its species and specimen.

    A file that cannot be found stays in the list, so that it is reported like any unreadable one.
    """
    finder = _Finder(table)
    rows: dict[Path, Row] = {}
    unfilled = []
    for row, its_part in _rows_of_part(table, part):
        if not (row["file"] and row["species"]) or is_no_label(row["species"], part):
            unfilled.append(row.line)
            continue
        first = rows.setdefault(finder.find(row, its_part), row)
        if plain(first["species"]) != plain(row["species"]):
            raise PhotosError(
                f"{table} calls {row['file']!r} {first['species']!r} on line {first.line} "
                f"and {row['species']!r} on line {row.line}; keep one."
            )
    if unfilled:
        lines = first_few(unfilled, 10)
        log.warning("%s: left out, as the row lacks a file or one species: line %s.", table, lines)
    if not rows:
        raise PhotosError(f"{table} has no row with both a file and a species; fill them in.")
    if not any(map(os.path.isfile, rows)):
        raise PhotosError(
            f"None of the files in {table} exists, such as {str(next(iter(rows)))!r}; "
            "keep the CSV beside its pictures, or give their full paths."
        )
    return [(path, row["species"], row["specimen"] or None) for path, row in rows.items()]


def _rows_of_part(table: Path, part: Part) -> list[tuple[Row, str | None]]:
    """Return the rows to use, each with its part if a column or the file's name says so."""
    rows = _labelled_rows(table)
    for column in _SPLIT_COLUMNS:
        marks = {cell: part_named(cell) or "other" for cell in {row[column] for row in rows}}
        if 2 * sum(marks[row[column]] != "other" for row in rows) > len(rows):
            used = choose_part(table, marks, part)
            return [(row, marks[row[column]]) for row in rows if row[column] in used]
    named = part_named(table.stem.lower().replace("labels", ""))
    return [(row, named) for row in rows]


def _labelled_rows(table: Path) -> list[Row]:
    """Return the rows, each with the whole name of its species in that cell."""
    optional = ["genus", "specimen", *_SPLIT_COLUMNS]
    try:
        rows = read_table(table, ["file", "species"], optional, headings=_HEADINGS)
    except TableError as error:
        if not (rows := _marked_rows(table, optional)):
            raise error from None
    # By its epithet alone, Quercus rubra would be one species with Alnus rubra.
    binomials = {
        (genus, name): f"{genus} {name}"
        for genus, name in {(row["genus"], row["species"]) for row in rows}
        if genus and name and plain(name).split()[:1] != [plain(genus)] and not is_no_label(name)
    }
    # A trade name such as Bubinga may end as Latin does, so capitals are judged all together.
    latin = find_genera([whole for (_, name), whole in binomials.items() if not name[0].islower()])
    for row in rows:
        name, whole = row["species"], binomials.get((row["genus"], row["species"]))
        if whole and (_is_epithet(name, whole) if name[0].islower() else whole in latin):
            row.cells["species"] = whole
    return rows


def _is_epithet(name: str, binomial: str) -> bool:
    """Tell `robur`, `robur L.` and `x rosacea` from `red oak`."""
    return " " not in name_alone(binomial).partition(" ")[2] or bool(find_genera([binomial]))


def _marked_rows(table: Path, optional: list[str]) -> list[Row]:
    """Read a table that has a column of 0 and 1 for each species. Any other gives no rows."""
    try:
        rows = read_table(table, ["file"], optional, headings=_HEADINGS, with_others=True)
    except TableError:
        return []
    columns = set()
    for row in rows:
        cells = row.others or {}
        if not {"0", "1", "0.0", "1.0"}.issuperset(cells.values()):
            return []
        marked = [name for name, cell in cells.items() if float(cell)]
        row.cells["species"] = marked[0] if len(marked) == 1 else ""
        columns.update(marked)
    return rows if len(columns) > 1 else []


class _Finder:
    """Finds a file that is named in another case, or with too few or too many folders."""

    def __init__(self, table: Path) -> None:
        self._table = table

    def find(self, row: Row, part: str | None) -> Path:
        typed = PurePosixPath(row["file"].replace("\\", "/"))
        exact = self._table.parent / typed
        if os.path.isfile(exact):  # noqa: PTH113 - unlike Path's, it never raises
            return exact
        name = _folded(str(typed))
        # A spreadsheet may have turned the id 17 into 17.0.
        found = self._by_ending.get(name) or self._by_ending.get(name.removesuffix(".0"))
        if not found:  # the path may start at a folder of the machine that wrote the table
            starts = range(1, len(typed.parts))
            endings = (self._table.parent.joinpath(*typed.parts[start:]) for start in starts)
            return next(filter(os.path.isfile, endings), exact)
        if len(found) > 1 and part:  # each part of a set may number its files from 1
            depth = len(self._table.parent.parts)
            found = [
                path for path in found if part in map(part_named, path.parts[depth:-1])
            ] or found
        if len(found) > 1:
            raise PhotosError(
                f"{self._table}, line {row.line}: {row['file']!r} could be {found[0]} or "
                f"{found[1]}; give its folder and extension."
            )
        return found[0]

    @cached_property
    def _by_ending(self) -> dict[str, list[Path]]:
        endings = defaultdict(list)
        for path in walk_pictures(self._table.parent):
            folders = path.parent.relative_to(self._table.parent).parts
            for start in range(len(folders) + 1):
                for name in (path.name, path.stem):
                    endings[_folded(path_text("/".join([*folders[start:], name])))].append(path)
        return endings


def _folded(text: str) -> str:
    return tidy(text).casefold()

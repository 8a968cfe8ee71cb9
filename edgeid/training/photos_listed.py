"""Finds the pictures that a CSV of file and species names."""

import logging
import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from edgeid.errors import PhotosError
from edgeid.files.rows import Row, read_table
from edgeid.files.walk import walk_pictures

log = logging.getLogger(__name__)


def listed_pictures(table: Path) -> list[tuple[Path, str, str | None]]:
    """Return each listed file with its species and specimen.

    A file that cannot be found stays in the list, so that it is reported like any unreadable one.
    """
    finder = _Finder(table)
    rows: dict[Path, Row] = {}
    unfilled = []
    for row in read_table(table, ["file", "species"], ["specimen"]):
        if not (row["file"] and row["species"]):
            unfilled.append(row.line)
            continue
        first = rows.setdefault(finder.find(row), row)
        if _folded(first["species"]).split() != _folded(row["species"]).split():
            raise PhotosError(
                f"{table} calls {row['file']!r} {first['species']!r} on line {first.line} "
                f"and {row['species']!r} on line {row.line}; keep one."
            )
    if unfilled:
        lines = ", ".join(map(str, unfilled[:10])) + (" and more" if len(unfilled) > 10 else "")
        log.warning("%s: left out, for want of a file or a species: line %s.", table, lines)
    if not rows:
        raise PhotosError(f"{table} has no row with both a file and a species; fill them in.")
    if not any(map(os.path.isfile, rows)):
        raise PhotosError(
            f"None of the files in {table} exists, such as {str(next(iter(rows)))!r}; "
            "keep the CSV beside its pictures, or give their full paths."
        )
    return [(path, row["species"], row["specimen"] or None) for path, row in rows.items()]


class _Finder:
    """People type names in another case, without the extension, or without the folders above."""

    def __init__(self, table: Path) -> None:
        self._table = table

    def find(self, row: Row) -> Path:
        typed = PurePosixPath(row["file"].replace("\\", "/"))
        exact = self._table.parent / typed
        if os.path.isfile(exact):  # noqa: PTH113 - unlike Path's, it never raises
            return exact
        found = self._by_ending.get(_folded(str(typed)), [exact])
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
                    endings[_folded("/".join([*folders[start:], name]))].append(path)
        return endings


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()

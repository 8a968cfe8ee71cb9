"""Copies or moves each picture into a folder named after its species or status."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from edgeid.files.atomic import SameFiles, sha256_of
from edgeid.names import plain
from edgeid.plugin.sink import Entry, Record, Sink

log = logging.getLogger(__name__)


class Sort(Sink):
    """The `sort` sink: files each picture under its species or status.

    A picture keeps its path below the watched folder, so subfolders stay specimens.
    """

    batch = 100

    def __init__(self, folder: Path, move: bool = False) -> None:
        self._folder, self.moves = folder, move
        self.outputs = (folder,)
        # The pages of a file come one after another, and share what is known of it.
        self._below, self._content = Path(), SameFiles("")
        self._last_copy: Path | None = None

    def write(self, entries: Sequence[Entry]) -> dict[int, Path]:
        moved = {}
        for entry in entries:
            record, place = entry.record, entry.place
            if place is None:
                continue
            target = self._sort(entry, place)
            if target is None:
                log.warning("%r is gone, changed or unreadable, so it is not sorted.", str(place))
            elif self._moves(record) and record.seq:
                moved[record.seq] = target
            if not entry.more:
                self._content = SameFiles("")
        return moved

    def _moves(self, record: Record) -> bool:
        # With no path, it is a frame or an upload that the daemon keeps for review.
        return self.moves and record.watched_path is not None

    def _sort(self, entry: Entry, place: Path) -> Path | None:
        record, below = entry.record, entry.below
        if not (sha256 := record.sha256 or sha256_of(place)):
            return None
        if (below, sha256) != (self._below, self._content.sha256):
            self._below, self._content, self._last_copy = below, SameFiles(sha256), None
        earlier = self._copies() if entry.correction or record.supersedes else {}
        own = next(filter(Path.exists, earlier.values()), self._last_copy)
        wanted = self._folder / _folder_name(entry.found) / below
        if not (target := self._content.copy(own or place, wanted, link=own is not None)):
            return None
        self._last_copy = target
        spare = _no_longer_wanted(entry, earlier)
        is_original = not (entry.correction or place.is_relative_to(self._folder))
        if self._moves(record) and is_original and not entry.more:
            spare.append(place)
        for path in spare:
            if path.parent.is_dir() and not path.parent.samefile(target.parent):
                self._content.remove(path, target)
        return target

    def _copies(self) -> dict[str, Path]:
        """Return the sorted copies of the file in hand, by the name of their folder.

        One whose removal a crash cut short is among them, so that it is finished.
        """
        folders = os.listdir(self._folder) if self._folder.is_dir() else []  # noqa: PTH208
        places = (self._content.place_for(self._folder / name / self._below) for name in folders)
        return {
            name: place
            for name, place in zip(folders, places, strict=True)
            if place.exists() or self._content.held(place).exists()
        }


def _no_longer_wanted(entry: Entry, copies: dict[str, Path]) -> list[Path]:
    """Another page or leaf of the same file may still belong in an old folder."""
    record = entry.record
    if record.path and (record.page or record.box) and not entry.parts:
        return []
    wanted = {plain(_folder_name(found)) for found in entry.parts}
    return [path for folder, path in copies.items() if plain(folder) not in wanted]


def _folder_name(species: str) -> str:
    """Return a name that stays one visible folder on any file system."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[. ]', "_", species)
    return name.encode()[:200].decode(errors="ignore").rstrip(". ")

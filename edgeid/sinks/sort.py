"""Copies or moves each picture into a folder named after its species or status."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from edgeid.files.atomic import copy_checked, place_for, remove_checked, sha256_of
from edgeid.plugin.sink import Entry, Record, Sink

log = logging.getLogger(__name__)


class Sort(Sink):
    """A picture keeps its path below the watched folder, so subfolders stay specimens."""

    batch = 100

    def __init__(self, folder: Path, move: bool = False) -> None:
        self._folder, self.moves = folder, move
        self.outputs = (folder,)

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
        return moved

    def _moves(self, record: Record) -> bool:
        # With no path, it is a frame that the daemon keeps for review.
        return self.moves and record.path is not None

    def _sort(self, entry: Entry, place: Path) -> Path | None:
        record, correction = entry.record, entry.correction
        if not (sha256 := record.sha256 or sha256_of(place)):
            return None
        found = entry.news.species or ("unsure" if correction else record.status)
        below = Path(*place.parts[-1 - (record.path or "").count("/") :])
        earlier = self._copies(below, sha256) if correction else []
        wanted = self._folder / _folder_name(found) / below
        target = copy_checked(earlier[0] if earlier else place, wanted, sha256)
        if target is None:
            return None
        # Another leaf or page of the same file may still belong in the old folder.
        spare = earlier if record.page is None and record.box is None else []
        if self._moves(record) and not correction and not entry.more:
            spare = [place]
        for path in spare:
            if path.parent.is_dir() and not path.parent.samefile(target.parent):
                remove_checked(path, sha256)
        return target

    def _copies(self, below: Path, sha256: str) -> list[Path]:
        folders = self._folder.glob("*/")
        places = (place_for(folder / below, sha256) for folder in folders)
        return [place for place in places if place.exists()]


def _folder_name(species: str) -> str:
    """Return a name that stays one visible folder on any file system."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[. ]', "_", species)
    return name.encode()[:200].decode(errors="ignore").rstrip(". ")

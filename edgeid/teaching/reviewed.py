"""Copies the pictures that a person confirmed or corrected into the PHOTOS folder."""

import fnmatch
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.daemon import Daemon
from edgeid.errors import EdgeIdError
from edgeid.files.walk import walk
from edgeid.imaging.picture import Region
from edgeid.journal.read import Filter
from edgeid.plugin.sink import Correction, Entry
from edgeid.teaching.library import NOT_IN_A_NAME, REMOVED, Library

STEM = "reviewed"

# Returns the file of a record or, if only a page, a leaf or a region was judged, that part.
JudgedPart = Callable[[Entry, Region | None], bytes]


class Lesson(NamedTuple):
    """A person's latest correction of a record, which the folder does not show yet."""

    entry: Entry
    correction: Correction
    outdated: list[Path]  # copies made for an earlier correction

    @property
    def stem(self) -> str:
        """The start of the copy's name, which shows later that it has been copied."""
        return f"{STEM}-{self.entry.record.id[:12]}-{self.correction.seq}"


def lessons(daemon: Daemon, library: Library) -> Iterator[Lesson]:
    """Yield the corrections that the taught pictures do not show yet."""
    if not daemon.journal.page(Filter(reviewed=True), limit=1):
        return
    copies: dict[str, list[Path]] = defaultdict(list)
    for _, file in chain(walk(library.folder), walk(library.folder / REMOVED)):
        if fnmatch.fnmatch(file.name, f"{STEM}-*-*-*") and file.is_file():
            copies[file.name.split("-")[1]].append(Path(file.path))
    for entry in daemon.journal.every(Filter(reviewed=True)):
        correction = entry.correction
        assert correction
        made = copies[entry.record.id[:12]]
        in_use = [path for path in made if REMOVED not in path.relative_to(library.folder).parts]
        lesson = Lesson(entry, correction, in_use)
        if any(path.name.startswith(f"{lesson.stem}-") for path in made):
            continue
        place = entry.place if correction.species and entry.record.status != "error" else None
        if in_use or (place and library.sha256(place) == entry.record.sha256):
            yield lesson


def learn(daemon: Daemon, library: Library, judged_part: JudgedPart) -> tuple[int, list[str]]:
    """Return how many pictures were added, and why any others were not."""
    added, faults = 0, []
    due = list(lessons(daemon, library))
    leaving = {path for lesson in due for path in lesson.outdated}
    for lesson in due:
        record, species = lesson.entry.record, lesson.correction.species
        # One object is often shown several times in a row, so a day counts as one specimen.
        specimen = f"sample {record.sample}" if record.sample else f"{STEM} {record.time[:10]}"
        try:
            if species:
                copy = next(iter(lesson.outdated), None)
                data = copy.read_bytes() if copy else _picture(daemon, lesson.entry, judged_part)
                library.refuse_twins(data, but_in=species, leaving=leaving)
                library.store(species, NOT_IN_A_NAME.sub("_", specimen)[:48], data, lesson.stem)
                added += 1
            for path in lesson.outdated:
                library.set_aside(path)
        except EdgeIdError as error:
            faults.append(f"Record {record.seq}: {error}")
    return added, faults


def _picture(daemon: Daemon, entry: Entry, judged_part: JudgedPart) -> bytes:
    station = daemon.stations.get(entry.record.source or "")
    is_file = entry.record.path  # a camera's frames are cut already
    region = station.config.region if station and is_file else None
    return judged_part(entry, region)

"""Copies the pictures that a person confirmed or corrected into the PHOTOS folder."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.daemon import Daemon
from edgeid.errors import EdgeIdError
from edgeid.files.walk import walk
from edgeid.journal.read import Filter
from edgeid.plugin.sink import Correction, Entry
from edgeid.teaching.library import NOT_IN_A_NAME, REMOVED, Library
from edgeid.web.decoding import judged_part
from edgeid.web.pictures import Pictures

STEM = "reviewed"


class Lesson(NamedTuple):
    """A person's last word on a picture, which the folder does not show yet."""

    entry: Entry
    word: Correction
    outdated: list[Path]  # copies made for an earlier word

    @property
    def stem(self) -> str:
        """The folder itself remembers what was copied, by the names of the files."""
        return f"{STEM}-{self.entry.record.id[:12]}-{self.word.seq}"


def lessons(daemon: Daemon, library: Library) -> Iterator[Lesson]:
    if not daemon.journal.page(Filter(reviewed=True), limit=1):
        return
    copies: dict[str, list[Path]] = defaultdict(list)
    for _, file in chain(walk(library.folder), walk(library.folder / REMOVED)):
        if fnmatch.fnmatch(file.name, f"{STEM}-*-*-*") and file.is_file():
            copies[file.name.split("-")[1]].append(Path(file.path))
    for entry in daemon.journal.every(Filter(reviewed=True)):
        word = entry.correction
        assert word
        made = copies[entry.record.id[:12]]
        in_use = [it for it in made if REMOVED not in it.relative_to(library.folder).parts]
        lesson = Lesson(entry, word, in_use)
        if any(it.name.startswith(f"{lesson.stem}-") for it in made):
            continue
        place = entry.place if word.species and entry.record.status != "error" else None
        if in_use or (place and library.sha256(place) == entry.record.sha256):
            yield lesson


def learn(daemon: Daemon, library: Library, pictures: Pictures) -> tuple[int, list[str]]:
    """Return how many pictures were added, and why any others were not."""
    added, faults = 0, []
    due = list(lessons(daemon, library))
    leaving = {path for it in due for path in it.outdated}
    for lesson in due:
        record, species = lesson.entry.record, lesson.word.species
        # One object is often shown several times in a row, so a day counts as one specimen.
        specimen = f"sample {record.sample}" if record.sample else f"{STEM} {record.time[:10]}"
        try:
            if species:
                copy = next(iter(lesson.outdated), None)
                data = copy.read_bytes() if copy else _picture(daemon, lesson.entry, pictures)
                library.refuse_twins(data, but_in=species, leaving=leaving)
                library.store(species, NOT_IN_A_NAME.sub("_", specimen)[:48], data, lesson.stem)
                added += 1
            for path in lesson.outdated:
                library.set_aside(path)
        except EdgeIdError as error:
            faults.append(f"Record {record.seq}: {error}")
    return added, faults


def _picture(daemon: Daemon, entry: Entry, pictures: Pictures) -> bytes:
    station = daemon.stations.get(entry.record.source or "")
    is_file = entry.record.path  # a camera's frames are cut already
    region = station.config.region if station and is_file else None
    return pictures.run(partial(judged_part, entry, region))

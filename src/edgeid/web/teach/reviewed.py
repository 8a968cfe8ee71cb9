"""Copies the pictures that a person confirmed or corrected into the PHOTOS folder."""

import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from edgeid.daemon.daemon import Daemon
from edgeid.daemon.history import Filter
from edgeid.errors import EdgeIdError
from edgeid.plugin.sink import Correction, Entry
from edgeid.web.pictures import file_of, subject_of
from edgeid.web.teach.library import NOT_IN_A_NAME, REMOVED, Library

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
    copies: dict[str, list[Path]] = defaultdict(list)
    for path in library.folder.rglob(f"{STEM}-*-*-*"):
        copies[path.name.split("-")[1]].append(path)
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


def learn(daemon: Daemon, library: Library) -> tuple[int, list[str]]:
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
                data = copy.read_bytes() if copy else _picture(daemon, lesson.entry)
                library.refuse_twins(data, but_in=species, leaving=leaving)
                library.store(species, NOT_IN_A_NAME.sub("_", specimen)[:48], data, lesson.stem)
                added += 1
            for path in lesson.outdated:
                library.set_aside(path)
        except EdgeIdError as error:
            faults.append(f"Record {record.seq}: {error}")
    return added, faults


def _picture(daemon: Daemon, entry: Entry) -> bytes:
    """Return the file or, if only a part of it was judged, that part."""
    record, data = entry.record, file_of(entry)
    station = daemon.stations.get(record.source or "")
    region = station.config.region if station and record.path else None  # frames are cut already
    if not (record.box or record.page or region):
        return data
    picture = subject_of(data, record)
    if region and not record.box:
        picture = picture.cropped(region)
    stream = io.BytesIO()
    Image.fromarray(picture.pixels()).save(stream, "PNG", compress_level=1)
    return stream.getvalue()

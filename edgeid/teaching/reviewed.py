"""Copies the pictures that a person confirmed or corrected into the PHOTOS folder."""

import fnmatch
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from edgeid.daemon.daemon import Daemon
from edgeid.errors import EdgeIdError
from edgeid.files.walk import read_file, walk
from edgeid.imaging.picture import Region
from edgeid.plugin.sink import Entry
from edgeid.teaching.library import NOT_IN_A_NAME, REMOVED, Library, is_same_name

STEM = "reviewed"

# Returns the file of a record or, if only a page, a leaf or a region was judged, that part.
JudgedPart = Callable[[Entry, Region | None], bytes]


class Lesson(NamedTuple):
    """A person's latest word on a record, which the folder does not show yet."""

    entry: Entry
    seq: int  # of the correction, or 0 if that was undone
    species: str | None  # as it is called now; None if the picture belongs in no species
    copies: list[Path]  # made for an earlier correction


def lessons(daemon: Daemon, library: Library) -> list[Lesson]:
    """Return the corrections that the taught pictures do not show yet, the latest last.

    A lesson follows a species that was renamed, and does not bring back one that was removed.
    """
    entries = list(daemon.journal.at(sorted(daemon.journal.reviewed_seqs())))
    if not entries:
        return []
    copies: dict[str, list[Path]] = defaultdict(list)
    for _, file in chain(walk(library.folder), walk(library.folder / REMOVED)):
        if fnmatch.fnmatch(file.name, f"{STEM}-*-*-*") and file.is_file():
            copies[file.name.split("-")[1]].append(Path(file.path))
    said = {entry.correction.species for entry in entries if entry.correction}
    names, learnt, due = library.present_names(filter(None, said)), library.edits().learnt, []
    for entry in entries:
        record, correction = entry.record, entry.correction
        seq, made = correction.seq if correction else 0, copies[record.id[:12]]
        copied = any(path.name.startswith(f"{_stem(entry, seq)}-") for path in made)
        if copied or learnt.get(record.id) == seq:
            continue
        species = names[correction.species] if correction and correction.species else None
        in_use = [path for path in made if not library.is_removed(path)]
        place = entry.place if species and record.status != "error" else None
        if in_use or (place and library.sha256(place) == record.sha256):
            due.append(Lesson(entry, seq, species, in_use))
    return sorted(due, key=lambda lesson: lesson.seq)


def learn(daemon: Daemon, library: Library, judged_part: JudgedPart) -> tuple[int, list[str]]:
    """Return how many pictures were added or moved, and why any others were not."""
    added, faults, learnt = 0, [], {}
    for lesson in lessons(daemon, library):
        record = lesson.entry.record
        copies = [path for path in lesson.copies if path.exists()]  # another lesson may move one
        try:
            if lesson.species:
                data = (
                    read_file(copies[0]) if copies else _picture(daemon, lesson.entry, judged_part)
                )
                added += _file_under(lesson.species, lesson, data, library)
            else:
                for path in copies:
                    library.set_aside(path)
            learnt[record.id] = lesson.seq
        except EdgeIdError as error:
            faults.append(f"Record {record.seq}: {error}")
    if learnt:
        library.note_learnt(learnt)
    return added, faults


def _file_under(species: str, lesson: Lesson, data: bytes, library: Library) -> bool:
    """Have a picture once, in this species, and say whether that changed anything."""
    record, twins = lesson.entry.record, library.twins(data)
    if not twins:
        # One object is often shown several times in a row, so a day counts as one specimen.
        specimen = f"sample {record.sample}" if record.sample else f"{STEM} {record.time[:10]}"
        stem = _stem(lesson.entry, lesson.seq)
        library.store(species, NOT_IN_A_NAME.sub("_", specimen)[:48], data, stem)
        return True
    misfiled = [twin for twin in twins if not is_same_name(twin.species, species)]
    if misfiled == twins:
        library.move(twins[0].path, species)
    for twin in misfiled:
        if twin.path.exists():
            library.set_aside(twin.path)
    return bool(misfiled)


def _stem(entry: Entry, correction_seq: int) -> str:
    """Return the start of a copy's name, by which a later correction finds it."""
    return f"{STEM}-{entry.record.id[:12]}-{correction_seq}"


def _picture(daemon: Daemon, entry: Entry, judged_part: JudgedPart) -> bytes:
    context = daemon.contexts.get(entry.record.source or "")
    is_file = entry.record.path  # a camera's frames are cut already
    region = context.config.region if context and is_file else None
    return judged_part(entry, region)

"""Which of one source's files already have records. A file is known by its name and content."""

import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edgeid.daemon.folders.reader import Done, Job
from edgeid.daemon.sources import SourceContext
from edgeid.journal.files import HandledFile
from edgeid.journal.reruns import Reruns
from edgeid.journal.write import Result


class HandledFiles:
    """Decides which files need records, and commits each file's records exactly once."""

    def __init__(self, context: SourceContext) -> None:
        self._journal, self._files = context.journal, context.files
        self._files_stay = not context.files_are_moved
        self._seen = array("q")  # hashes of the names seen in this scan: 8 bytes a file

    def changed(self, root: Path, stamps: Mapping[str, str]) -> list[Job]:
        """Return a job for each file that is new, or may have changed."""
        names = [os.fsencode(name) for name in stamps]
        self._seen.extend(map(hash, names))
        known = self._files.find(names)
        folder, jobs = os.fsencode(root).rstrip(b"/") + b"/", []
        for name, (text, stamp) in zip(names, stamps.items(), strict=True):
            old = known.get(name)
            if not old:
                jobs.append(Job(folder + name, text))
            elif old.stamp != stamp:
                jobs.append(Job(folder + name, text, old.sha256, old.pages))
        return jobs

    def commit(self, finished: Sequence[tuple[Job, Done]]) -> None:
        """Add files' records and mark the files as handled, all in one transaction."""
        names = [os.fsencode(job.name) for job, _ in finished]
        with self._journal.transaction():
            # This check is the one that counts: any made earlier may have been overtaken.
            known = self._files.find(names)
            results: list[Result] = []
            handled = []
            for name, (job, done) in zip(names, finished, strict=True):
                old = known.get(name)
                new = HandledFile(done.stamp, done.sha256, done.device, done.pages)
                if not old or old.sha256 != new.sha256:
                    if not done.records:  # forgotten meanwhile, so the next look finds it new
                        continue
                    # Where a sink moves the files away, a name that comes again is a new picture.
                    replaces = old.sha256 if old and self._files_stay else None
                    own = [
                        Result(record, job.path, record is not done.records[-1], replaces=replaces)
                        for record in done.records
                    ]
                    if old and (same := _same_pages(old, new)):
                        self._store_grown(own, old, same)
                    else:
                        results += own
                    handled.append((name, new))
                elif old.stamp != new.stamp:
                    handled.append((name, new._replace(pages=old.pages)))
            if results:
                self._journal.insert(results)
            self._files.remember(handled)

    def _store_grown(self, results: list[Result], old: HandledFile, same: set[int]) -> None:
        """Store a TIFF that has grown. A page that is the `same` supersedes its earlier record."""
        journal, (first, place, *_) = self._journal, results[0]
        entries = journal.of_file(first, place, old.sha256)
        earlier = {(entry.record.page or 1, entry.record.box): entry for entry in entries}
        for result in results:
            page = result.record.page or 1
            if page not in same or not (entry := earlier.get((page, result.record.box))):
                journal.insert([result])
                continue
            successor = result._replace(record=replace(result.record, supersedes=entry.record.id))
            [stored] = Reruns(journal).supersede([(entry.seq, successor)])
            if review := entry.correction:
                journal.add_correction(stored, review.species, review.note)

    def forget(self, root: Path, names: Sequence[bytes]) -> None:
        """Forget those of these files that were removed, but none that an unmount has hidden."""
        known = self._files.find(names).items()
        self._files.forget(
            (name, file.sha256) for name, file in known if _removed(root, name, file.device)
        )

    def unseen(self) -> Iterator[list[bytes]]:
        """End a scan: yield the known names that it did not see."""
        self._seen.append(-1)  # so that it is not empty; nothing hashes to -1
        seen, self._seen = np.frombuffer(self._seen, np.int64), array("q")
        seen.sort()
        for names in self._files.names():
            hashes = np.fromiter(map(hash, names), np.int64)
            nearest = seen.take(seen.searchsorted(hashes), mode="clip")
            yield [names[index] for index in np.flatnonzero(nearest != hashes)]


def _same_pages(old: HandledFile, new: HandledFile) -> set[int]:
    """Return the numbers of the pages that a file of several still has."""
    before, now = array("I", old.pages), array("I", new.pages)
    pairs = enumerate(zip(before, now, strict=False), 1) if len(now) > 1 else ()
    return {number for number, (one, other) in pairs if one and one == other}


def _removed(root: Path, name: bytes, device: str) -> bool:
    """Say if a file is missing while the disk that held it is still there."""
    below = Path(os.fsdecode(name))
    for place in (below, *below.parents):
        try:
            status = (root / place).stat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return False
        return place != below and device in (str(status.st_dev), "")
    return False

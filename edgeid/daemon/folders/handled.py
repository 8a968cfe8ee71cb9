"""Which of one source's files already have records. A file is known by its name and content."""

import os
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgeid.journal.write import Journal, Result, insert
from edgeid.workers.jobs import Done, Job

CHUNK = 500


class Ledger:
    def __init__(self, journal: Journal, source: str) -> None:
        self._journal, self._source = journal, source
        self._seen = array("q")  # hashes of the names seen in this scan: 8 bytes a file

    def changed(self, root: Path, stamps: Mapping[str, str]) -> list[Job]:
        """Return a job for each file that is new, or may have changed."""
        names = [os.fsencode(name) for name in stamps]
        self._seen.extend(map(hash, names))
        known = {name: (stamp, sha) for name, stamp, sha in self._rows("stamp, sha256", names)}
        folder, jobs = os.fsencode(root).rstrip(b"/") + b"/", []
        for name, (text, stamp) in zip(names, stamps.items(), strict=True):
            known_stamp, sha256 = known.get(name, (None, None))
            if stamp != known_stamp:
                jobs.append(Job(folder + name, text, sha256))
        return jobs

    def commit(self, finished: Sequence[tuple[Job, Done]]) -> None:
        """Add files' records and mark the files as handled, all in one transaction."""
        names = [os.fsencode(job.name) for job, _ in finished]
        with self._journal.growing() as connection:
            # This check is the one that counts: any made earlier may have been overtaken.
            known = {name: (stamp, sha) for name, stamp, sha in self._rows("stamp, sha256", names)}
            results: list[Result] = []
            rows = []
            for name, (job, done) in zip(names, finished, strict=True):
                stamp, sha256 = known.get(name, (None, None))
                if done.sha256 != sha256:
                    if not done.records:  # forgotten meanwhile, so the next look finds it new
                        continue
                    last = done.records[-1]
                    results += [Result(it, job.path, it is not last) for it in done.records]
                if (done.stamp, done.sha256) != (stamp, sha256):
                    rows.append((self._source, name, done.stamp, done.sha256, done.device))
            if results:
                insert(connection, results)
                samples = {(it.source, it.sample) for it, *_ in results if it.sample}
                connection.executemany("REPLACE INTO open_samples VALUES (?, ?)", samples)
            connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", rows)

    def forget(self, root: Path, names: Sequence[bytes]) -> None:
        """Forget those of these files that were removed, but none that an unmount has hidden."""
        rows = self._rows("device", names)
        gone = [(self._source, name) for name, device in rows if _removed(root, name, device)]
        if gone:
            with self._journal.database.transaction() as connection:
                connection.executemany("DELETE FROM files WHERE source = ? AND name = ?", gone)

    def unseen(self) -> Iterator[list[bytes]]:
        """End a scan: yield the known names that it did not see."""
        self._seen.append(-1)  # so that it is not empty; nothing hashes to -1
        seen, self._seen, last = np.sort(self._seen), array("q"), b""
        query = "SELECT name FROM files WHERE source = ? AND name > ? ORDER BY name LIMIT 5000"
        while names := [row[0] for row in self._journal.database.read(query, (self._source, last))]:
            last, hashes = names[-1], np.fromiter(map(hash, names), np.int64)
            nearest = seen.take(seen.searchsorted(hashes), mode="clip")
            yield [names[index] for index in np.flatnonzero(nearest != hashes)]

    def _rows(self, columns: str, names: Sequence[bytes]) -> Iterator[Any]:
        for start in range(0, len(names), CHUNK):
            chunk = list(names[start : start + CHUNK])
            # Few lengths, since SQLite keeps a large compiled statement for each.
            chunk += [b""] * (min(it for it in (8, 64, CHUNK) if it >= len(chunk)) - len(chunk))
            yield from self._journal.database.read(
                f"SELECT name, {columns} FROM files "
                f"WHERE source = ? AND name IN ({','.join('?' * len(chunk))})",
                (self._source, *chunk),
            )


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
